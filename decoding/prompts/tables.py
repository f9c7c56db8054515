"""Tables as records: delimited text, Excel workbooks and Parquet."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence

from decoding.errors import InputError
from decoding.limits import MAX_FILE_BYTES
from decoding.prompts.fields import MAIN_KEYS, ColumnError, normal_key, prompt_column, prompt_keys
from decoding.prompts.text import Record, numbered

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"
HEADER_SEARCH_ROWS = 30
_COLUMN_NAME = re.compile(r"(?!\d+$)[^\s?!:]*( [^\s?!:]+){0,2}")
csv.field_size_limit(MAX_FILE_BYTES)

Cells = Sequence[str]


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _names(cells: Cells, keys: Sequence[str]) -> bool:
    return any(normal_key(cell) in keys for cell in cells)


def _only_names(cells: Cells) -> bool:
    """Columns have short names, where a prompt that happens to mention one has a sentence around it."""
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells)


def _split(line: str, keys: Sequence[str]) -> tuple[list[str], str]:
    """A line's cells and its delimiter: the one that shows a prompt column, and then the most cells."""
    splits = [(next(csv.reader([line], delimiter=d, skipinitialspace=True), []), d) for d in DELIMITERS]
    return max(splits, key=lambda split: (_names(split[0], keys), len(split[0])))


def starts_with_header(text: str) -> bool:
    cells, _ = _split(text.lstrip().partition("\n")[0], MAIN_KEYS)
    return _names(cells, MAIN_KEYS) and _only_names(cells)


def _header_index(rows: Sequence[Cells], name: str, column: str | None) -> int:
    """The header may sit below a title."""
    keys, filled = prompt_keys(column), [(index, cells) for index, cells in enumerate(rows) if _filled(cells)]
    for place, (index, cells) in enumerate(filled):
        following = filled[place + 1][1] if place + 1 < len(filled) else []
        is_title = _filled(cells) == 1 and _names(following, MAIN_KEYS) and _only_names(following)
        under_titles = all(_filled(above) < max(2, _filled(cells)) for _, above in filled[:place])
        if _names(cells, keys) and not is_title and (under_titles or (_names(cells, MAIN_KEYS) and _only_names(cells))):
            prompt_column(cells, column, name)
            return index
    widest = max((cells for _, cells in filled), key=_filled, default=[])
    raise ColumnError(f"{name} has no column named {column or 'prompt or question'}.", widest)


def _records(header: Cells, rows: Iterable[tuple[str, Cells]], name: str) -> Iterator[Record]:
    names = [normal_key(cell) for cell in header]
    named = max(index for index, cell in enumerate(names) if cell) + 1
    for where, cells in rows:
        if _filled(cells[named:]):
            raise InputError(
                f"{where.capitalize()} of {name} has more cells than the header. "
                "Name every column, and put double quotes around any text that contains the delimiter."
            )
        if _filled(cells) and [normal_key(cell) for cell in cells] != names:  # joined files repeat their header
            yield where, dict(zip(header[:named], [*cells, *[""] * (named - len(cells))], strict=False))


def delimited_records(text: str, name: str, column: str | None) -> list[Record]:
    lines = text.split("\n")
    splits = [_split(line, prompt_keys(column)) for line in lines[:HEADER_SEARCH_ROWS]]
    start = _header_index([cells for cells, _ in splits], name, column)
    header, delimiter = splits[start]

    def rows(quoted: bool) -> list[tuple[str, Cells]]:
        reader = csv.reader(
            (line + "\n" for line in lines[start + 1 :]),
            delimiter=delimiter if len(header) > 1 else NO_DELIMITER,  # in a single column, a comma is text
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        found: list[tuple[str, Cells]] = []
        number = start + 2
        try:
            for cells in reader:
                found.append((f"line {number}", cells))
                number = start + 2 + reader.line_num
        except csv.Error:
            if quoted and delimiter == "\t":  # many programs write TSV with no quoting at all
                return rows(quoted=False)
            raise InputError(
                f"The quotes from line {number} of {name} on are unbalanced. Close them, and double any inside a cell."
            ) from None
        return found

    return list(_records(header, rows(quoted=True), name))


def workbook_records(data: bytes, name: str, column: str | None) -> tuple[list[Record], str]:
    """The records of the first sheet that has a prompt column, and that sheet's name."""
    import pandas

    try:
        too_big = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_FILE_BYTES
        sheets = {} if too_big else pandas.read_excel(
            io.BytesIO(data), sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )  # fmt: skip
    except Exception:  # each way in which a workbook can be broken has a class of its own
        raise InputError(f"{name} is an archive, but no readable .xlsx workbook. Save it as CSV or .xlsx.") from None
    refusals = []
    for sheet, frame in sheets.items():
        rows = frame.to_numpy().tolist()
        try:
            start = _header_index(rows[:HEADER_SEARCH_ROWS], name, column)
        except ColumnError as refusal:
            refusals.append(refusal)
            continue
        body = ((f"row {number}", cells) for number, cells in enumerate(rows[start + 1 :], start + 2))
        return list(_records(rows[start], body, name)), f"sheet '{sheet}' of {len(sheets)}"
    raise (
        refusals[0] if refusals else InputError(f"{name} unpacks to over {MAX_FILE_BYTES >> 20} MB. Use a smaller one.")
    )


def parquet_records(data: bytes, name: str) -> list[Record]:
    import pandas

    try:
        return numbered(json.loads(pandas.read_parquet(io.BytesIO(data)).to_json(orient="records")))
    except ImportError:
        raise InputError(f"{name} is Parquet, which needs pyarrow. Install that, or save the file as CSV.") from None
    except (OSError, ValueError, OverflowError):
        raise InputError(f"{name} is a damaged Parquet file, or holds binary columns. Save it again.") from None
