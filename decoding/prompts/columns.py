"""Choose the column of a table, or the key of an object, that holds the prompt."""

from collections.abc import Sequence

from decoding.prompts.keys import FALLBACK_KEYS, MAIN_KEYS, normal_key, prompt_keys
from decoding.prompts.source import ChoiceError

MAX_COLUMN_DIGITS = 5


class ColumnError(ChoiceError):
    """No column holds the prompt, or two do. `fault` ends a sentence whose subject is the table or the record."""

    def __init__(self, subject: str, fault: str, columns: Sequence[str]) -> None:
        super().__init__(f"{subject} {fault}", columns)
        self.fault = fault


def prompt_column(columns: Sequence[str], chosen: str | None, subject: str) -> str:
    """Return the one of `columns` that holds the prompt.

    `chosen` is the user's choice, if any: a name, or failing that a number that counts from 1. `subject` is what an
    error calls the table or the record.
    """
    if chosen in columns:
        return str(chosen)
    # The main keys are equally good, so two of them are ambiguous. Each fallback outranks the next.
    ranks = [prompt_keys(chosen)] if chosen else [MAIN_KEYS, *((key,) for key in FALLBACK_KEYS)]
    for keys in ranks:
        found = [name for name in columns if normal_key(name) in keys]
        if len(found) > 1:
            raise ColumnError(subject, f"has both '{found[0].strip()}' and '{found[1].strip()}'.", columns)
        if found:
            return found[0]
    if chosen and chosen.isdecimal() and len(chosen) <= MAX_COLUMN_DIGITS and 1 <= int(chosen) <= len(columns):
        return columns[int(chosen) - 1]
    wanted = chosen[:80] if chosen else "prompt or question"
    raise ColumnError(subject, f"has no column named {wanted}.", columns)
