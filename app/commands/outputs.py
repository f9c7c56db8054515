"""Write commands' files. A command may replace only a file that is still as we wrote it, and never one of its inputs.

We know such a file by its digest, which a *ledger* keeps: a JSON object that lists the digests that are ours for each
file's name. A benchmark, a site and a drafter keep theirs in their own folder, so that it travels with them.
The ledgers of loose files lie in the cache, where they clutter nothing.
"""

import argparse
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from app.commands import say
from decoding.errors import InputError
from decoding.files import remembered, require_writable, write_atomically

INPUTS = ("prompts", "history", "data", "add", "plugin", "llama_log", "start_from", "adapter", "model", "draft_model")
"""These options may name a file or a folder to read."""
LEDGER = ".packed-ss-written.json"
_DIGESTS_BY_NAME = TypeAdapter(dict[str, list[str]])


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    about = "replace files that this command did not write, or that have changed since"
    parser.add_argument("--overwrite", action="store_true", help=about)


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class Outputs:
    """This writes a command's files in one folder. Their names are relative to it."""

    def __init__(self, options: argparse.Namespace, folder: Path, *, ledger_in_folder: bool) -> None:
        self._options = options
        self._folder = folder
        in_cache = remembered("written", f"{_digest(os.fsencode(folder.resolve()))}.json")
        self._ledger = folder / LEDGER if ledger_in_folder else in_cache
        self._latest: dict[str, list[str]] = {}
        """These are this command's own entries. They hold even if the ledger cannot be written."""

    def require_free(self, names: Iterable[str]) -> list[Path]:
        """Refuse, before any work, to write over the user's files. Return those that --overwrite gives up."""
        names = list(names)
        for name in names:
            require_writable(self._folder / name)
        users_files = [self._folder / name for name in self._not_ours(names)]
        self.require_no_input(names, users_files)
        if users_files and not self._options.overwrite:
            others = f" (and {len(users_files) - 1} more beside it)" if len(users_files) > 1 else ""
            raise InputError(
                f"{users_files[0]}{others} is not as this command left it, so it is taken to be yours. "
                "Choose another --out, or add --overwrite to replace it."
            )
        return users_files

    def require_no_input(self, names: Iterable[str], users_files: Iterable[Path] = ()) -> None:
        """Refuse a name that is one of the command's input files, or a user's file in one of its input folders."""
        inputs = self._inputs()

        def is_input(path: Path) -> bool:
            return any(path.samefile(each) for each in inputs)

        paths = [self._folder / name for name in names]
        refused = [path for path in paths if path.exists() and is_input(path)]
        refused += [path for path in users_files if is_input(path.parent)]
        if refused:
            raise InputError(
                f"{refused[0]} is one of this command's inputs, which not even --overwrite replaces. "
                "Choose another --out."
            )

    def _inputs(self) -> list[Path]:
        """Return the files and folders that the command's options name, and that exist."""
        values: list[object] = []
        for option in INPUTS:
            value = getattr(self._options, option, None)
            values += value if isinstance(value, list) else [value]
        return [Path(value).expanduser() for value in values if isinstance(value, str | Path) and os.path.exists(value)]

    def write(self, files: Mapping[str, str | bytes]) -> list[str]:
        """Write the files, except for any that the user has made their own. Return the names that were written."""
        contents = {name: _as_bytes(content) for name, content in files.items()}
        changing = self.changing(contents)
        if not self._options.overwrite:
            for name in self._not_ours(changing):
                say(f"{self._folder / name} has changed since it was written, so it is kept. --overwrite replaces it.")
                changing.remove(name)
                del contents[name]
        # The ledger goes first and accepts the old content too, so that an interruption leaves every file known.
        known = self._read_ledger()
        self._note({name: [*known.get(name, []), _digest(contents[name])] for name in contents})
        for name in changing:
            write_atomically(self._folder / name, contents[name])
        self._note({name: [_digest(content)] for name, content in contents.items()})
        return list(contents)

    def changing(self, files: Mapping[str, str | bytes]) -> list[str]:
        """Return the names whose files are absent, or hold something else than this."""

        def holds(path: Path, content: str | bytes) -> bool:
            return path.is_file() and path.read_bytes() == _as_bytes(content)

        return [name for name, content in files.items() if not holds(self._folder / name, content)]

    def is_noted(self, name: str) -> bool:
        """Return whether the ledger has a digest for this file."""
        return bool(self._read_ledger().get(name))

    @contextmanager
    def rewriting(self, patterns: Iterable[str]) -> Iterator[None]:
        """Let the library write the matching files again and again. They are noted once it stops."""

        def matching() -> list[Path]:
            return [path for pattern in patterns for path in self._folder.glob(pattern)]

        self._note({path.name: [] for path in matching()})
        try:
            yield
        finally:
            self._note({path.name: [_digest(path.read_bytes())] for path in matching()})

    def _not_ours(self, names: Iterable[str]) -> list[str]:
        """Return the names whose files exist and are not as we wrote them, and so are the user's."""
        known = self._read_ledger()
        existing = [name for name in names if (self._folder / name).is_file()]
        return [name for name in existing if _digest((self._folder / name).read_bytes()) not in known.get(name, [])]

    def _read_ledger(self) -> dict[str, list[str]]:
        """Return our digests by file name. A ledger that is lost or damaged only makes us ask for --overwrite."""
        try:
            return _DIGESTS_BY_NAME.validate_json(self._ledger.read_bytes()) | self._latest
        except (OSError, ValueError):
            return dict(self._latest)

    def _note(self, digests: dict[str, list[str]]) -> None:
        self._latest |= digests
        if digests:
            with suppress(InputError):  # A result must not be lost for want of a place for its ledger.
                write_atomically(self._ledger, json.dumps(self._read_ledger(), indent=1))


class OutputFile:
    """This is the one file that a command's --out names. Its constructor refuses a file of the user's."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._name = options.out.name
        self._outputs = Outputs(options, options.out.parent, ledger_in_folder=False)
        self._outputs.require_free([self._name])

    def write(self, content: str) -> None:
        self._outputs.write({self._name: content})
