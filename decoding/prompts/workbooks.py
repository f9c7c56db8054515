"""Excel workbooks and Parquet files as records."""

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
from decoding.prompts.sheets import first_with_prompts
from decoding.prompts.source import File, ParsedFile, Unusable, numbered
from decoding.prompts.tables import Row, table_source

LARGEST_UPLOADED = 10 * 2**20
"""Unpacked. All of a workbook's text is read before its first row, and that cannot be stopped at a deadline."""
_PLAIN_NUMBER = re.compile(r"(?P<grouped>#,##)?(?P<digits>0+)(\.(?P<decimals>0+))?(?P<percent>%)?")


@contextmanager
def _refused_if_broken(message: str) -> Iterator[None]:
    try:
        yield
    except (InputError, TimeoutError):
        raise
    except Exception:  # each way in which such a file can be broken has a class of its own
        raise InputError(message) from None


def _require_size(file: File, unpacked: float) -> None:
    most = MAX_FILE_BYTES if file.deadline == math.inf else LARGEST_UPLOADED
    if unpacked > most:
        raise InputError(f"{file.name} unpacks to over {most >> 20} MB. Use a smaller one, or save it as CSV.")


def workbook_source(file: File) -> ParsedFile:
    import openpyxl

    broken = f"{file.name} is an archive, but no readable .xlsx workbook. Save it as CSV or .xlsx."
    # The warnings are about styles and extensions, which do not concern the text.
    with _refused_if_broken(broken), warnings.catch_warnings(action="ignore"):
        _require_size(file, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(file.data)).infolist()))
        values, formulas = (openpyxl.load_workbook(io.BytesIO(file.data), True, data_only=b) for b in (True, False))
        visible_first = sorted(values.worksheets, key=lambda sheet: sheet.sheet_state != "visible")

    def rows(title: str) -> Iterator[Row]:
        with _refused_if_broken(broken):
            for sheet in (values[title], formulas[title]):
                sheet.reset_dimensions()  # some programs state too few rows, and the rest would go unread
            both = zip(values[title].iter_rows(), formulas[title].iter_rows(), strict=True)
            yield from numbered((list(map(_as_shown, *pair)) for pair in file.in_time(both)), "row")

    def read(title: str) -> ParsedFile:
        return table_source(rows(title), f"Sheet '{title}' of {file.name}", file.reading, ragged=True)

    return first_with_prompts([sheet.title for sheet in visible_first], read, file.reading.sheet, file.name)


def _as_shown(cell: Any, written: Any) -> str | Unusable:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:
        is_unworked = written.data_type == "f" and cell.data_type != "str"
        return Unusable("Its formula has no stored value. Open the workbook and save it again.") if is_unworked else ""
    if cell.data_type == "e":
        return Unusable(f"Its cell shows the error {value}.")
    if isinstance(value, str):
        return str(unescape(value))
    if isinstance(value, bool):
        return str(value).upper()
    style = cell.number_format
    if isinstance(value, int | float) and style in ("General", "@"):
        return f"{value:.15g}"
    if isinstance(value, int | float) and (form := _PLAIN_NUMBER.fullmatch(style)):
        decimals, kind = len(form["decimals"] or ""), "%" if form["percent"] else "f"
        return f"{value:{',' * bool(form['grouped'])}.{decimals}{kind}}".zfill(len(form["digits"]))
    if isinstance(value, datetime.date) and style.lower().replace("\\", "") == "yyyy-mm-dd":
        return f"{value:%Y-%m-%d}"
    return Unusable(f"Its cell is a date or a number in the format {style[:30]}, and not text. Format it as text.")


def parquet_source(file: File) -> ParsedFile:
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
                _require_size(file, (group.total_byte_size + 8 * values) / max(1, group.num_rows))
                for batch in table.iter_batches(1, [index], use_threads=False):
                    yield from batch.to_pylist()

    return ParsedFile(numbered(rows(), "row"), "Parquet")
