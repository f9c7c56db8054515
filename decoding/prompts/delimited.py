"""CSV and TSV as rows of cells."""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice

from decoding.errors import InputError
from decoding.limits import MAX_PROMPT_CHARACTERS
from decoding.prompts.source import File, ParsedFile, Reading, Unusable
from decoding.prompts.tables import (
    HEADER_SEARCH_ROWS,
    Row,
    filled,
    is_plain_header,
    may_be_a_title,
    named_header,
    table_source,
)
from decoding.prompts.text import lines_of

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"
LONGEST_ROW = 10 * MAX_PROMPT_CHARACTERS
MOST_COLUMNS = 16_384  # as in Excel
csv.field_size_limit(LONGEST_ROW)


def _sample(start: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True)


def starts_with_header(start: str) -> bool:
    line = start.lstrip().partition("\n")[0]
    return any(is_plain_header(next(_sample(line, delimiter), [])) for delimiter in DELIMITERS)


def delimited_source(file: File, start: str) -> ParsedFile:
    """`start` is the beginning of its text."""
    return table_source(_rows(file, _delimiter(start, file.reading)), file.name, file.reading)


def _delimiter(start: str, reading: Reading) -> str:
    """The one that shows a header, or else that gives most rows as many cells. In one column there is none."""

    def evidence(delimiter: str) -> tuple[bool, int]:
        below_titles = islice(_sample(start, delimiter), (reading.header_row or 1) - 1, None)
        rows = list(islice(filter(filled, below_titles), HEADER_SEARCH_ROWS))
        # Within a sentence a space follows a comma, and between cells none does.
        is_prose = delimiter != "\t" and start.count(delimiter) == start.count(f"{delimiter} ")
        if reading.header is not False and (header := named_header(rows, reading.column)) is not None:
            in_doubt = not (reading.header or reading.header_row or is_prose) and may_be_a_title(rows[header:])
            return True, len(rows[header + 1 if in_doubt else header])
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (1, 0)
        return False, width if count > len(rows) / 2 and not is_prose else 1

    best = max(DELIMITERS, key=evidence)
    return best if evidence(best)[1] > 1 else NO_DELIMITER


def _rows(file: File, delimiter: str) -> Iterator[Row]:
    """A row whose quotes cannot be right is taken for one line, and the lines after it are read again."""
    unread, again, number = lines_of(file), deque[str](), 1
    taken: list[str] = []

    def lines() -> Iterator[str]:
        length = 0
        while line := again.popleft() if again else next(unread, ""):
            taken.append(line)
            if (length := length + len(line)) > LONGEST_ROW:
                raise csv.Error("unexpected end of data")
            yield line

    def refusal(fault: str) -> InputError:
        return InputError(
            f"The quotes from line {number} of {file.name} on {fault}. "
            "Close them and double any inside a cell, or save the file as .xlsx."
        )

    while True:
        taken.clear()
        cells: list[str] | Unusable | None
        try:
            cells = next(
                csv.reader(lines(), delimiter=delimiter, skipinitialspace=not file.reading.raw, strict=True), None
            )
        except csv.Error as error:
            if len(taken[0]) > LONGEST_ROW:
                cells = Unusable(f"It has over {LONGEST_ROW:,} characters.")
            elif delimiter == "\t" or not (len(taken) > 1 or "end of data" in str(error)):
                # Many programs write TSV, or one column, with no quoting at all.
                cells = taken[0].rstrip("\r\n").split(delimiter)
                if delimiter not in ("\t", NO_DELIMITER) and any(cell.count('"') % 2 for cell in cells):
                    cells = Unusable("Its quotes are unbalanced.")
            elif len(taken) == 1:
                cells = Unusable("It opens a quote that is never closed, as if the file were cut short.")
            else:
                raise refusal("are unbalanced") from None
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
        if cells is None:
            return
        if isinstance(cells, list) and len(cells) > MOST_COLUMNS:
            cells = Unusable(f"It has over {MOST_COLUMNS:,} cells.")
        elif isinstance(cells, list) and delimiter == "\t" and len(taken) > 1:
            physical = (line.rstrip("\r\n").split(delimiter) for line in taken)
            if all(len(row) == filled(row) == len(cells) > 1 for row in physical):
                raise refusal(f"are an open quote that joins {len(taken)} lines, or else plain text")
        yield f"line {number}", cells
        number += len(taken)
