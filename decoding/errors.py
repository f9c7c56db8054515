"""These are the errors that users meet. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class ExplorerError(ValueError):
    """This is the base of every error whose message is fit to show as it is.

    Where the remedy is a flag or a command, `in_page` is the same message for somebody who has only the page.
    """

    def __init__(self, *message: object, in_page: str | None = None) -> None:
        super().__init__(*message)
        self.in_page = in_page or str(self)


class InputError(ExplorerError):
    """A prompt, a setting or a file cannot be used."""


class EmptyPromptError(InputError):
    """The prompt has no text."""


class LoadError(ExplorerError):
    """A model or a drafter cannot be fetched or read."""


class NotEnoughMemoryError(LoadError):
    """A model does not fit in the memory that is free."""


class Int8Error(LoadError):
    """A model cannot run in int8 here, though it may in another dtype."""


class UnsupportedError(LoadError):
    """Our own engines cannot run these files as they are, though transformers may."""


class RunError(ExplorerError):
    """Decoding met a fault, such as exhausted memory or NaN logits."""


class DeviceError(RunError):
    """The GPU had a fault that the process cannot recover from."""


def first_line(error: BaseException) -> str:
    """Return the first line of another library's error, or its class's name if it has no message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a name outside a fixed set. It suggests the nearest match."""
    choices = list(known)
    shown = str(name)[:80]
    nearest = difflib.get_close_matches(shown.lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {kind} '{shown}'.{hint} Choose from: {', '.join(choices)}.")
