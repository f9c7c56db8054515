"""Rows of cells as records: where the header is, and which column holds the prompts."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from decoding.errors import InputError
from decoding.prompts.columns import MAIN_KEYS, mentions_a_prompt, normal_key, prompt_column, prompt_keys
from decoding.prompts.messages import CONTENT_KEYS, ROLE_KEYS
from decoding.prompts.source import ChoiceError, Omissions, ParsedFile, Reading, Record, Unusable

HEADER_SEARCH_ROWS = 30
_COLUMN_NAME = re.compile(r"(?!\d+$)[^\s?!:]*(\s+[^\s?!:]+){0,2}")

Cells = Sequence[str | Unusable]
Row = tuple[str, Cells | Unusable]
"""(where it is in its file, its cells)."""


def filled(cells: Cells | Unusable) -> int:
    return 1 if isinstance(cells, Unusable) else sum(isinstance(cell, Unusable) or bool(cell.strip()) for cell in cells)


def _texts(cells: Cells | Unusable) -> list[str]:
    return [] if isinstance(cells, Unusable) else [cell if isinstance(cell, str) else "" for cell in cells]


def _names(cells: Sequence[str], keys: Sequence[str]) -> bool:
    return any(normal_key(cell) in keys for cell in cells)


def _only_names(cells: Sequence[str]) -> bool:
    """Columns have short names, where a prompt that happens to mention one has a sentence around it."""
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def is_plain_header(cells: Sequence[str]) -> bool:
    return _names(cells, MAIN_KEYS) and _only_names(cells)


def lists_turns(header: Sequence[str]) -> bool:
    """Whether each row is one message, and not one prompt."""
    return _names(header, ROLE_KEYS[:2]) and _names(header, CONTENT_KEYS) and not _names(header, MAIN_KEYS)


def named_header(rows: Sequence[Sequence[str]], column: str | None) -> int | None:
    """The first row that names a prompt column. It may sit below a title."""
    for index, cells in enumerate(rows):
        following = rows[index + 1] if index + 1 < len(rows) else []
        is_title = filled(cells) == 1 and is_plain_header(following)
        under_titles = all(filled(above) < max(2, filled(cells)) for above in rows[:index])
        is_named = _names(cells, prompt_keys(column)) or lists_turns(cells) or _names(cells, ["custom_id"])
        is_sure = is_plain_header(cells) or (bool(column) and _only_names(cells))
        if is_named and not is_title and (under_titles or is_sure):
            return index
    return None


def may_be_a_title(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the second row, which has only short names where later ones have sentences, could be the header."""
    if len(rows) < 3 or filled(rows[1]) < max(2, filled(rows[0])) or (filled(rows[0]) > 1 and _names_a_prompt(rows[0])):
        return False
    return _only_names(rows[1]) and not any(_only_names(cells) for cells in rows[2:])


def _names_a_prompt(cells: Sequence[str]) -> bool:
    return _only_names(cells) and (_names(cells, prompt_keys(None)) or lists_turns(cells))


def table_source(rows: Iterator[Row], name: str, reading: Reading, ragged: bool = False) -> ParsedFile:
    """In a `ragged` table, cells beyond the header are unnamed columns. In any other they mean a stray delimiter."""
    omissions, counted = Omissions(), ((number, row) for number, row in enumerate(rows, 1) if filled(row[1]))
    top = list(islice(counted, HEADER_SEARCH_ROWS + (reading.header_row or 0)))
    if not top:
        return ParsedFile(iter(()))
    numbers, sample = [number for number, _ in top], [_texts(cells) for _, (_, cells) in top]
    start, has_header = _start(numbers, sample, name, reading)
    for _, (place, _) in top[:start]:
        omissions.add(place, "It is above the header")
    header = sample[start] if has_header else []
    is_open = ragged or not has_header
    columns = _column_names(header, max(map(len, sample[start:])) if is_open else len(header))
    column = _chosen_column(columns, sample[start + has_header :], name, reading)
    headings = list(map(normal_key, header))

    def records() -> Iterator[Record]:
        for _, (place, cells) in chain(top[start + has_header :], counted):
            if isinstance(cells, Unusable):
                yield place, cells
            elif header and list(map(normal_key, _texts(cells))) == headings:
                omissions.add(place, "It repeats the header")
            elif not is_open and filled(cells[len(columns) :]):
                yield (
                    place,
                    Unusable("It has more cells than the header. Put double quotes around text with a delimiter."),
                )
            else:
                seen = [reading.as_seen(cell) if isinstance(cell, str) else cell for cell in cells]
                keys = columns if len(seen) <= len(columns) else _column_names(header, len(seen))
                named = zip_longest(keys, seen, headings, fillvalue="")
                yield place, {key: cell for key, cell, heading in named if cell or heading or key == column}

    return ParsedFile(records(), omissions=omissions, column=column, has_header=has_header)


def _start(numbers: list[int], rows: list[list[str]], name: str, reading: Reading) -> tuple[int, bool]:
    """The index of the table's first row, and whether it is a header. `numbers` count the empty rows too."""
    if reading.header_row:
        if reading.header_row not in numbers:
            raise InputError(f"Row {reading.header_row} of {name} is empty, so it is not the header. Choose another.")
        return numbers.index(reading.header_row), True
    if reading.header is False:
        return 0, False
    named_column = None if reading.column and reading.column.isdecimal() else reading.column
    start = named_header(rows, named_column)
    is_settled = reading.header or (named_column and start is not None)
    if start is None:
        start = next((index for index, cells in enumerate(rows) if filled(cells) > 1), None)
    if start is not None:
        if not is_settled and may_be_a_title(rows[start:]):
            first, second = (f"row {numbers[at]} ({', '.join(rows[at])[:60]})" for at in (start, start + 1))
            doubt = f"The header of {name} may be {first}, or that is a title and the header is {second}."
            raise InputError(f"{doubt} Say which, with --header-row N.", in_page=f"{doubt} Say which under Header.")
        return start, True
    if reading.header or named_column:
        return 0, True
    first = "".join(rows[0]).strip()
    if len(rows) > 1 and _only_names([first]) and not first.endswith(".") and not _only_names(rows[1]):
        doubt = f"The first row of {name}, '{first[:60]}', may be a header or a prompt."
        raise InputError(
            f"{doubt} Say which, with --header or --no-header.", in_page=f"{doubt} Say which under Header."
        )
    return 0, False


def _column_names(header: list[str], width: int) -> list[str]:
    names: dict[str, None] = {}
    for number, heading in enumerate([*header, *[""] * (width - len(header))], 1):
        name = " ".join(heading.split()) or f"column {number}"
        names[f"{name} ({number})" if name in names else name] = None
    return list(names)


def _chosen_column(columns: list[str], sample: list[list[str]], name: str, reading: Reading) -> str | None:
    """None where the reader of records will find it."""
    if not reading.column and (lists_turns(columns) or {"custom_id", "body"} <= set(columns)):
        return None
    try:
        chosen = prompt_column(columns, reading.column, name)
    except ChoiceError:
        if reading.column or _names(columns, MAIN_KEYS):
            raise
        cells = {
            key: [row[at] for row in sample if "".join(row[at : at + 1]).strip()] for at, key in enumerate(columns)
        }
        in_use = [key for key in columns if cells[key]]
        # A form puts its whole question in the header. Ids and names are told from prompts by having no sentence.
        likely = [key for key in in_use if mentions_a_prompt(key) and not _only_names(cells[key]) and key[-1] != "?"]
        if len(likely) != 1 and len(in_use) != 1:
            raise
        return (likely or in_use)[0]
    if not reading.column and any(re.fullmatch(rf"{re.escape(chosen)} \(\d+\)", key) for key in columns):
        raise ChoiceError(f"{name} has both '{chosen}' and another column of that name.", columns)
    return chosen
