"""Parse CSV and TSV into rows of cells."""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from decoding.errors import InputError
from decoding.limits import MAX_PROMPT_CHARACTERS
from decoding.prompts.formats.tables import (
    HEADER_SEARCH_ROWS,
    Row,
    count_filled,
    find_header,
    is_plain_header,
    may_be_a_title,
    parse_table,
)
from decoding.prompts.source import File, ParsedFile, Reading, Unusable
from decoding.prompts.text import lines_of

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"
"""The csv module needs a delimiter even for a table of one column, so it is given one that text does not hold."""
MAX_ROW_CHARACTERS = 10 * MAX_PROMPT_CHARACTERS
MAX_COLUMNS = 16_384  # This is Excel's limit.
csv.field_size_limit(MAX_ROW_CHARACTERS)


def starts_with_header(start: str) -> bool:
    """Return whether the first line of the text `start` is plainly a header, with any of the delimiters."""
    line = start.lstrip().partition("\n")[0]
    return any(is_plain_header(next(_sampled_rows(line, delimiter), [])) for delimiter in DELIMITERS)


def parse_delimited(file: File, start: str) -> ParsedFile:
    """Parse a table. `start` is the beginning of its text, from which the delimiter is guessed."""
    return parse_table(_rows(file, _guess_delimiter(start, file.reading)), file.name, file.reading)


def _sampled_rows(start: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True)


class _Evidence(NamedTuple):
    """This is what speaks for one delimiter. The fields are compared in order."""

    shows_a_header: bool
    columns: int


def _guess_delimiter(start: str, reading: Reading) -> str:
    """Return the delimiter that shows a header, or else the one that splits most rows into the most columns."""
    evidence = {delimiter: _evidence_for(delimiter, start, reading) for delimiter in DELIMITERS}
    best = max(DELIMITERS, key=lambda delimiter: evidence[delimiter])
    return best if evidence[best].columns > 1 else NO_DELIMITER


def _evidence_for(delimiter: str, start: str, reading: Reading) -> _Evidence:
    below_titles = islice(_sampled_rows(start, delimiter), (reading.header_row or 1) - 1, None)
    rows = list(islice(filter(count_filled, below_titles), HEADER_SEARCH_ROWS))
    if not rows:
        return _Evidence(shows_a_header=False, columns=1)
    # Within a sentence a space follows a comma, and between cells none does.
    is_prose = delimiter != "\t" and start.count(delimiter) == start.count(f"{delimiter} ")
    header = None if reading.header is False else find_header(rows, reading.column)
    if header is not None:
        if not (reading.header or reading.header_row or is_prose) and may_be_a_title(rows[header:]):
            header += 1
        return _Evidence(shows_a_header=True, columns=len(rows[header]))
    usual_width, rows_of_that_width = Counter(map(len, rows)).most_common(1)[0]
    is_regular = rows_of_that_width > len(rows) / 2 and not is_prose
    return _Evidence(shows_a_header=False, columns=usual_width if is_regular else 1)


class _Lines:
    """This feeds a file's lines to the csv module a row at a time, and can take back the lines of a bad row."""

    def __init__(self, file: File) -> None:
        self._unread = lines_of(file)
        self._taken_back: deque[str] = deque()
        self.taken: list[str] = []
        """These are the lines that the current row has used so far."""
        self.ran_out = False
        """This says whether the current row asked for a line past the file's end, or past the limit on a row."""

    def for_next_row(self) -> Iterator[str]:
        self.taken = []
        self.ran_out = False
        length = 0
        while line := self._next_line():
            self.taken.append(line)
            length += len(line)
            if length > MAX_ROW_CHARACTERS:
                self.ran_out = True
                raise csv.Error("The row is too long.")
            yield line
        self.ran_out = True

    def _next_line(self) -> str:
        return self._taken_back.popleft() if self._taken_back else next(self._unread, "")

    def keep_only_the_first(self) -> None:
        """End the current row after its first line, so that its other lines are read again."""
        self._taken_back.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _rows(file: File, delimiter: str) -> Iterator[Row]:
    """Yield the rows. One whose quotes cannot be right is taken for one line, and the lines after it are read again."""
    lines = _Lines(file)
    line_number = 1
    while True:
        reader = csv.reader(
            lines.for_next_row(), delimiter=delimiter, skipinitialspace=not file.reading.raw, strict=True
        )
        cells: list[str] | Unusable | None
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = _first_line_of_bad_row(lines, delimiter)
            if cells is None:
                raise _quote_error(file, line_number, "are unbalanced") from None
            lines.keep_only_the_first()
        if cells is None:
            return
        if isinstance(cells, list) and len(cells) > MAX_COLUMNS:
            cells = Unusable(f"It has over {MAX_COLUMNS:,} cells.")
        elif isinstance(cells, list) and delimiter == "\t" and _each_could_be_a_row(lines.taken, len(cells)):
            fault = f"are an open quote that joins {len(lines.taken)} lines, or else plain text"
            raise _quote_error(file, line_number, fault)
        yield f"line {line_number}", cells
        line_number += len(lines.taken)


def _first_line_of_bad_row(lines: _Lines, delimiter: str) -> list[str] | Unusable | None:
    """Read the first line of a row that the csv module refused. Return None if the later rows cannot be trusted."""
    first_line = lines.taken[0]
    if len(first_line) > MAX_ROW_CHARACTERS:
        return Unusable(f"It has over {MAX_ROW_CHARACTERS:,} characters.")
    if delimiter != "\t":
        if len(lines.taken) > 1:
            return None
        if lines.ran_out:
            return Unusable("It opens a quote that is never closed, as if the file were cut short.")
    # Many programs write TSV, or one column, with no quoting at all.
    cells = _split(first_line, delimiter)
    if delimiter not in ("\t", NO_DELIMITER) and any(cell.count('"') % 2 for cell in cells):
        return Unusable("Its quotes are unbalanced.")
    return cells


def _each_could_be_a_row(lines: list[str], width: int) -> bool:
    """Return whether the several lines of one TSV row would, if quotes meant nothing, each be a full row."""
    if len(lines) < 2 or width < 2:
        return False
    rows = (_split(line, "\t") for line in lines)
    return all(len(row) == count_filled(row) == width for row in rows)


def _split(line: str, delimiter: str) -> list[str]:
    return line.rstrip("\r\n").split(delimiter)


def _quote_error(file: File, line_number: int, fault: str) -> InputError:
    return InputError(
        f"The quotes from line {line_number} of {file.name} on {fault}. "
        "Close them and double any inside a cell, or save the file as .xlsx."
    )
