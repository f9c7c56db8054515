"""Choose among a workbook's sheets, or among a JSON file's lists."""

from collections.abc import Callable, Sequence
from enum import IntEnum, auto

from decoding.errors import InputError
from decoding.prompts.keys import normal_key
from decoding.prompts.source import ChoiceError, ParsedFile


class _Rank(IntEnum):
    """The lowest rank is chosen. Having no header ranks late, because a sheet of notes reads as such a list too."""

    WITH_PROMPTS = auto()
    IN_DOUBT = auto()
    WITHOUT_HEADER = auto()
    EMPTY_OR_REFUSED = auto()


def choose_sheet(
    sheets: Sequence[str], parse: Callable[[str], ParsedFile], wanted: str | None, name: str, unit: str = "sheet"
) -> ParsedFile:
    """Parse the `wanted` sheet, or else the first that has prompts. Every other is named among its omissions.

    `parse` parses a sheet, given its title. Messages call the file `name`, and a sheet `unit`.
    """
    ranks = {sheet: _rank(sheet, parse) for sheet in sheets}
    candidates = [sheet for sheet in sheets if not wanted or normal_key(sheet) == normal_key(wanted)]
    if not candidates:
        raise InputError(f"{name} has no {unit} '{str(wanted)[:40]}'. It has: {', '.join(sheets)[:300]}.")
    chosen = min(candidates, key=lambda sheet: ranks[sheet])
    try:
        parsed = parse(chosen)
    except ChoiceError as error:
        error.sheets = list(sheets)
        raise
    parsed.sheets = list(sheets)
    parsed.form = f"{unit} '{chosen}' of {len(sheets)}"
    for sheet in sheets:
        if sheet != chosen:
            has_prompts = ranks[sheet] is _Rank.WITH_PROMPTS
            reason = "It also holds prompts, and was not read" if has_prompts else "It was not read"
            parsed.omissions.add(f"{unit} '{sheet[:40]}'", f"{reason}. One {unit} is read at a time")
    return parsed


def _rank(sheet: str, parse: Callable[[str], ParsedFile]) -> _Rank:
    try:
        parsed = parse(sheet)
        if parsed.peek() is None:
            return _Rank.EMPTY_OR_REFUSED
    except ChoiceError:
        return _Rank.IN_DOUBT
    except InputError:
        return _Rank.EMPTY_OR_REFUSED
    return _Rank.WITHOUT_HEADER if parsed.has_header is False else _Rank.WITH_PROMPTS
