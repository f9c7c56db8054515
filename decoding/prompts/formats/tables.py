"""Turn rows of cells into records: find the header, and the column that holds the prompts."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from decoding.errors import InputError
from decoding.prompts.columns import ColumnError, prompt_column
from decoding.prompts.keys import CONTENT_KEYS, MAIN_KEYS, PROMPT_KEYS, USUAL_ROLE_KEYS, normal_key, prompt_keys
from decoding.prompts.source import ChoiceError, Omissions, ParsedFile, Reading, Record, Unusable

HEADER_SEARCH_ROWS = 30
_COLUMN_NAME = re.compile(r"(?!\d+$)[^\s?!:]*(\s+[^\s?!:]+){0,2}")
"""A column's name has at most three words and none of ?!: and is not a number."""
_MENTIONS_A_PROMPT = re.compile(r"prompt|question|problem|query|instruction", re.IGNORECASE)
_TOO_MANY_CELLS = Unusable("It has more cells than the header. Put double quotes around text with a delimiter.")

Cells = Sequence[str | Unusable]
Row = tuple[str, Cells | Unusable]
"""A row is its place in the file, such as "line 3", and its cells."""


def count_filled(cells: Cells | Unusable) -> int:
    """Count the cells that are not blank. What could not be read is not blank."""
    if isinstance(cells, Unusable):
        return 1
    return sum(isinstance(cell, Unusable) or bool(cell.strip()) for cell in cells)


def _texts(cells: Cells | Unusable) -> list[str]:
    if isinstance(cells, Unusable):
        return []
    return [cell if isinstance(cell, str) else "" for cell in cells]


def _has_any(cells: Sequence[str], keys: Sequence[str]) -> bool:
    return any(normal_key(cell) in keys for cell in cells)


def _look_like_names(cells: Sequence[str]) -> bool:
    """Columns have short names, whereas a prompt that happens to mention one has a sentence around it."""
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def is_plain_header(cells: Sequence[str]) -> bool:
    """Return whether the row is beyond doubt a header: it has only names, and "prompt" or "question" is one."""
    return _has_any(cells, MAIN_KEYS) and _look_like_names(cells)


def _lists_turns(header: Sequence[str]) -> bool:
    """Return whether each row under this header is one turn of a conversation, and not a whole prompt."""
    return _has_any(header, USUAL_ROLE_KEYS) and _has_any(header, CONTENT_KEYS) and not _has_any(header, MAIN_KEYS)


def find_header(rows: Sequence[Sequence[str]], column: str | None) -> int | None:
    """Return the index of the first row that names a prompt column. That row may sit below a title."""
    for index, cells in enumerate(rows):
        following = rows[index + 1] if index + 1 < len(rows) else []
        is_title = count_filled(cells) == 1 and is_plain_header(following)
        only_titles_above = all(count_filled(above) < max(2, count_filled(cells)) for above in rows[:index])
        names_the_column = _has_any(cells, [*prompt_keys(column), "custom_id"]) or _lists_turns(cells)
        is_sure = is_plain_header(cells) or (bool(column) and _look_like_names(cells))
        if names_the_column and not is_title and (only_titles_above or is_sure):
            return index
    return None


def may_be_a_title(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the first row could be a title, and the second the header.

    That is so when the second row has only short names, while every later one has a sentence.
    """
    if len(rows) < 3:
        return False
    first, second, *later = rows
    if count_filled(second) < max(2, count_filled(first)):
        return False
    if count_filled(first) > 1 and _look_like_names(first) and (_has_any(first, PROMPT_KEYS) or _lists_turns(first)):
        return False
    return _look_like_names(second) and not any(_look_like_names(cells) for cells in later)


def parse_table(rows: Iterator[Row], name: str, reading: Reading, ragged: bool = False) -> ParsedFile:
    """Return a record for each row below the header, with the columns' names as its keys.

    In a `ragged` table, cells beyond the header are unnamed columns. In any other they mean a stray delimiter.
    """
    filled_rows = ((number, place, cells) for number, (place, cells) in enumerate(rows, 1) if count_filled(cells))
    top = list(islice(filled_rows, HEADER_SEARCH_ROWS + (reading.header_row or 0)))
    if not top:
        return ParsedFile(iter(()))
    row_numbers = [number for number, _, _ in top]
    sample = [_texts(cells) for _, _, cells in top]
    start, has_header = _table_start(row_numbers, sample, name, reading)
    body_start = start + 1 if has_header else start

    omissions = Omissions()
    for _, place, _ in top[:start]:
        omissions.add(place, "It is above the header")
    header = sample[start] if has_header else []
    allows_extra_cells = ragged or not has_header
    width = max(map(len, sample[start:])) if allows_extra_cells else len(header)
    columns = _column_names(header, width)
    column = _choose_column(columns, sample[body_start:], name, reading)
    headings = [normal_key(heading) for heading in header]

    def record_of(cells: Cells) -> dict[str, str | Unusable]:
        trimmed = [reading.trimmed(cell) if isinstance(cell, str) else cell for cell in cells]
        keys = columns if len(trimmed) <= len(columns) else _column_names(header, len(trimmed))
        named = zip_longest(keys, trimmed, headings, fillvalue="")
        # An empty cell under no heading is only padding.
        return {key: cell for key, cell, heading in named if cell or heading or key == column}

    def records() -> Iterator[Record]:
        for _, place, cells in chain(top[body_start:], filled_rows):
            if isinstance(cells, Unusable):
                yield place, cells
            elif header and list(map(normal_key, _texts(cells))) == headings:
                omissions.add(place, "It repeats the header")
            elif not allows_extra_cells and count_filled(cells[len(columns) :]):
                yield place, _TOO_MANY_CELLS
            else:
                yield place, record_of(cells)

    return ParsedFile(records(), omissions=omissions, column=column, has_header=has_header)


def _table_start(row_numbers: list[int], rows: list[list[str]], name: str, reading: Reading) -> tuple[int, bool]:
    """Return the index in `rows` of the table's first row, and whether that row is a header.

    `rows` holds no empty rows. `row_numbers` gives the number of each in the file, where empty rows count.
    """
    if reading.header_row:
        if reading.header_row not in row_numbers:
            raise InputError(f"Row {reading.header_row} of {name} is empty, so it is not the header. Choose another.")
        return row_numbers.index(reading.header_row), True
    if reading.header is False:
        return 0, False
    named_column = None if reading.column and reading.column.isdecimal() else reading.column
    start = find_header(rows, named_column)
    is_settled = reading.header or (named_column and start is not None)
    if start is None:
        start = next((index for index, cells in enumerate(rows) if count_filled(cells) > 1), None)
    if start is not None:
        if not is_settled and may_be_a_title(rows[start:]):
            first, second = (f"row {row_numbers[at]} ({', '.join(rows[at])[:60]})" for at in (start, start + 1))
            doubt = f"The header of {name} may be {first}, or that is a title and the header is {second}."
            raise _header_error(doubt, "--header-row N")
        return start, True

    # The table has one column, under no name that is known.
    if reading.header or named_column:
        return 0, True
    first = "".join(rows[0]).strip()
    if len(rows) > 1 and _look_like_names([first]) and not first.endswith(".") and not _look_like_names(rows[1]):
        doubt = f"The first row of {name}, '{first[:60]}', may be a header or a prompt."
        raise _header_error(doubt, "--header or --no-header")
    return 0, False


def _header_error(doubt: str, flags: str) -> InputError:
    return InputError(f"{doubt} Say which, with {flags}.", in_page=f"{doubt} Say which under Header.")


def _column_names(header: list[str], width: int) -> list[str]:
    """Name `width` columns. A blank heading becomes "column 3", and a repeated one "prompt (3)"."""
    padded = header + [""] * (width - len(header))
    names: dict[str, None] = {}  # This is a set that keeps its order.
    for number, heading in enumerate(padded, 1):
        name = " ".join(heading.split()) or f"column {number}"
        if name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def _choose_column(columns: list[str], sample: list[list[str]], name: str, reading: Reading) -> str | None:
    """Return the prompt column, or None where the rows are turns or batch requests, which have no such column."""
    if not reading.column and (_lists_turns(columns) or {"custom_id", "body"} <= set(columns)):
        return None
    try:
        chosen = prompt_column(columns, reading.column, name)
    except ColumnError:
        may_guess = not reading.column and not _has_any(columns, MAIN_KEYS)
        guess = _guess_column(columns, sample) if may_guess else None
        if guess is None:
            raise
        return guess
    if not reading.column and any(re.fullmatch(rf"{re.escape(chosen)} \(\d+\)", key) for key in columns):
        raise ChoiceError(f"{name} has both '{chosen}' and another column of that name.", columns)
    return chosen


def _guess_column(columns: list[str], sample: list[list[str]]) -> str | None:
    """Return the only column that looks as if it held prompts, or else the only one that holds anything."""
    in_use, likely = [], []
    for index, heading in enumerate(columns):
        cells = [row[index] for row in sample if index < len(row) and row[index].strip()]
        if not cells:
            continue
        in_use.append(heading)
        # A form puts its whole question in the header. Ids and names are told from prompts by having no sentence.
        if _MENTIONS_A_PROMPT.search(heading) and not heading.endswith("?") and not _look_like_names(cells):
            likely.append(heading)
    if len(likely) == 1:
        return likely[0]
    return in_use[0] if len(in_use) == 1 else None
