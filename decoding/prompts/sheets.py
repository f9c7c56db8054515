"""Choosing among a workbook's sheets, or a JSON file's lists."""

from collections.abc import Callable, Sequence

from decoding.errors import InputError
from decoding.prompts.columns import normal_key
from decoding.prompts.source import ChoiceError, ParsedFile

WITH_PROMPTS, IN_DOUBT, WITHOUT_HEADER, EMPTY_OR_REFUSED = range(4)
"""In the order in which they are chosen. A sheet of notes can be read as a list with no header."""


def first_with_prompts(
    sheets: Sequence[str], read: Callable[[str], ParsedFile], wanted: str | None, name: str, unit: str = "sheet"
) -> ParsedFile:
    """The `wanted` sheet, or the first that has prompts. Every other is named among its omissions."""

    def kind(sheet: str) -> int:
        try:
            source = read(sheet)
            if source.first() is None:
                return EMPTY_OR_REFUSED
        except InputError as error:
            return IN_DOUBT if isinstance(error, ChoiceError) else EMPTY_OR_REFUSED
        return WITHOUT_HEADER if source.has_header is False else WITH_PROMPTS

    kinds = {sheet: kind(sheet) for sheet in sheets}
    named = [sheet for sheet in sheets if not wanted or normal_key(sheet) == normal_key(wanted)]
    if not named:
        raise InputError(f"{name} has no {unit} '{str(wanted)[:40]}'. It has: {', '.join(sheets)[:300]}.")
    chosen = min(named, key=kinds.__getitem__)
    try:
        source = read(chosen)
    except ChoiceError as error:
        error.sheets = list(sheets)
        raise
    source.sheets, source.form = list(sheets), f"{unit} '{chosen}' of {len(sheets)}"
    for sheet in sheets:
        if sheet != chosen:
            reason = "It also holds prompts, and was not read" if kinds[sheet] == WITH_PROMPTS else "It was not read"
            source.omissions.add(f"{unit} '{sheet[:40]}'", f"{reason}. One {unit} is read at a time")
    return source
