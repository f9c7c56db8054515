"""Parse Excel workbooks and Parquet files into records."""

import datetime
import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from decoding.errors import InputError
from decoding.limits import MAX_FILE_BYTES
from decoding.prompts.formats.sheets import choose_sheet
from decoding.prompts.formats.tables import Row, parse_table
from decoding.prompts.source import File, ParsedFile, Unusable, numbered

MAX_UNPACKED_UPLOAD_BYTES = 10 * 2**20
"""An upload has this limit because all of a workbook's text is read before its first row, which no deadline stops."""
BYTES_PER_VALUE = 8
_PLAIN_NUMBER = re.compile(r"(?P<grouped>#,##)?(?P<digits>0+)(\.(?P<decimals>0+))?(?P<percent>%)?")
"""This matches the number formats of Excel that are reproduced here, such as 000, 0.0% and #,##0.00."""


@contextmanager
def _refused_if_broken(message: str) -> Iterator[None]:
    try:
        yield
    except (InputError, TimeoutError):
        raise
    except Exception:  # Each way in which such a file can be broken has a class of its own.
        raise InputError(message) from None


def _require_size(file: File, unpacked_bytes: float) -> None:
    is_upload = file.deadline != math.inf
    limit = MAX_UNPACKED_UPLOAD_BYTES if is_upload else MAX_FILE_BYTES
    if unpacked_bytes > limit:
        raise InputError(f"{file.name} unpacks to over {limit // 2**20} MB. Use a smaller one, or save it as CSV.")


def parse_workbook(file: File) -> ParsedFile:
    """Parse one sheet of an .xlsx workbook, with each cell as Excel shows it."""
    import openpyxl

    broken = f"{file.name} is an archive, but no readable .xlsx workbook. Save it as CSV or .xlsx."
    # The warnings are about styles and extensions, which do not concern the text.
    with _refused_if_broken(broken), warnings.catch_warnings(action="ignore"):
        _require_size(file, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(file.data)).infolist()))
        # Only the second reading can tell an empty cell from a formula that has no stored value.
        values = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=False)
        visible_first = sorted(values.worksheets, key=lambda sheet: sheet.sheet_state != "visible")

    def rows(title: str) -> Iterator[Row]:
        with _refused_if_broken(broken):
            for sheet in (values[title], formulas[title]):
                sheet.reset_dimensions()  # Some programs state too few rows, and the rest would go unread.
            both = zip(values[title].iter_rows(), formulas[title].iter_rows(), strict=True)
            shown = (list(map(_as_shown, value_row, formula_row)) for value_row, formula_row in file.in_time(both))
            yield from numbered(shown, "row")

    def parse_sheet(title: str) -> ParsedFile:
        return parse_table(rows(title), f"Sheet '{title}' of {file.name}", file.reading, ragged=True)

    return choose_sheet([sheet.title for sheet in visible_first], parse_sheet, file.reading.sheet, file.name)


def _as_shown(cell: Any, formula_cell: Any) -> str | Unusable:
    """Return the text that Excel shows in a cell. `formula_cell` is the same cell, read with its formula."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:
        is_formula = formula_cell.data_type == "f"
        gave_empty_text = cell.data_type == "str"
        if is_formula and not gave_empty_text:
            return Unusable("Its formula has no stored value. Open the workbook and save it again.")
        return ""
    if cell.data_type == "e":
        return Unusable(f"Its cell shows the error {value}.")
    if isinstance(value, str):
        return str(unescape(value))
    if isinstance(value, bool):
        return str(value).upper()
    style = cell.number_format
    if isinstance(value, int | float) and style in ("General", "@"):
        return f"{value:.15g}"  # Excel keeps 15 significant digits.
    if isinstance(value, int | float) and (form := _PLAIN_NUMBER.fullmatch(style)):
        grouping = "," if form["grouped"] else ""
        decimals = len(form["decimals"] or "")
        notation = "%" if form["percent"] else "f"
        return format(value, f"{grouping}.{decimals}{notation}").zfill(len(form["digits"]))
    if isinstance(value, datetime.date) and style.lower().replace("\\", "") == "yyyy-mm-dd":
        return f"{value:%Y-%m-%d}"
    return Unusable(f"Its cell is a date or a number in the format {style[:30]}, and not text. Format it as text.")


def parse_parquet(file: File) -> ParsedFile:
    """Parse a Parquet file a row at a time, so that the limit on size applies to a row and not to the file."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"{file.name} is Parquet, which needs pyarrow. Install that, or save it as CSV.") from None

    def rows() -> Iterator[dict[str, Any]]:
        with _refused_if_broken(f"{file.name} is a damaged Parquet file. Save it again."):
            table = pyarrow.parquet.ParquetFile(io.BytesIO(file.data))
            for index in range(table.num_row_groups):
                group = table.metadata.row_group(index)
                # A list of a million equal numbers takes a few bytes in the file, and eight a number in memory.
                values = sum(group.column(column).num_values for column in range(group.num_columns))
                _require_size(file, (group.total_byte_size + BYTES_PER_VALUE * values) / max(1, group.num_rows))
                for batch in table.iter_batches(1, [index], use_threads=False):
                    yield from batch.to_pylist()

    return ParsedFile(numbered(rows(), "row"), "Parquet")
