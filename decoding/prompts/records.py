"""Text files as people really save them: any common encoding, and JSON, JSON Lines or delimited rows."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable
from typing import Any

from decoding.errors import InputError
from decoding.files import parse_json
from decoding.limits import MAX_FILE_BYTES

MAIN_KEYS = ("prompt", "prompts", "question", "questions")
OTHER_KEYS = ("query", "instruction", "problem", "text")
DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"
HEADER_SEARCH_ROWS = 30
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
csv.field_size_limit(MAX_FILE_BYTES)


def decode_text(data: bytes, name: str) -> str:
    """The file's text, unzipped, with Unix line ends."""
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise InputError(f"{name} is a damaged gzip file. Download or compress it again.") from None
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"{name} unpacks to more than {MAX_FILE_BYTES >> 20} MB. Use a smaller file.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF")):
        raise InputError(f"{name} is a workbook, archive or other binary file. Save it as CSV, JSON Lines or text.")
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data:
        encoding = "utf-16-le" if data[1::2].count(0) >= data[::2].count(0) else "utf-16-be"
        if data.count(0) < len(data) // 8:
            raise InputError(f"{name} contains NUL bytes, so it is binary or damaged. Save it as UTF-8.")
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        text = "" if encoding else data.decode("cp1252", errors="replace")
        # Western text has few accents in a row; Cyrillic, CJK or damaged UTF-8 read as Windows-1252 has many.
        if encoding or "\ufffd" in text or re.search(r"[^\x00-\x7f]{4}|[ÂÃ][\xa0-\xbf]|â€", text):
            line = data[: error.start].count(b"\n") + 1
            raise InputError(f"The encoding of {name} is unclear from line {line} on. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{name} contains NUL characters, so it is binary or damaged. Save it as UTF-8.")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def json_records(text: str, name: str) -> list[tuple[str, Any]]:
    """(where, record) for JSON Lines, a JSON list, or an object that wraps one list."""
    try:
        content = parse_json(text)
    except ValueError as whole_file_error:
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        records = []
        for number, line in lines:
            try:
                records.append((f"line {number}", parse_json(line)))
            except ValueError as error:
                fault = f"line {number}: {getattr(error, 'msg', error)}" if records else whole_file_error
                raise InputError(f"{name} is not valid JSON or JSON Lines ({fault}). Fix it there.") from None
        return records
    if isinstance(content, dict) and not any(is_prompt_key(k) and isinstance(v, str) for k, v in content.items()):
        lists = [key for key, value in content.items() if isinstance(value, list)]
        if len(lists) > 1:
            raise InputError(f"{name} holds several lists ({', '.join(lists)[:100]}). Keep only the one of prompts.")
        content = content[lists[0]] if lists else content
    items = content if isinstance(content, list) else [content]
    return [(f"item {number}", record) for number, record in enumerate(items, 1)]


def normal_key(key: str) -> str:
    return key.strip().strip("\ufeff\"'").strip().casefold()


def is_prompt_key(key: str) -> bool:
    return normal_key(key) in MAIN_KEYS + OTHER_KEYS


def table_records(text: str, name: str, pick: Callable[[list[str], str], int]) -> list[tuple[str, Any]]:
    """(where, record) for each row under the header, which may sit below a title. `pick` names the prompt column."""
    lines = text.split("\n")
    for start, line in enumerate(lines[:HEADER_SEARCH_ROWS]):
        headers = [(next(csv.reader([line], delimiter=d, skipinitialspace=True), []), d) for d in DELIMITERS]
        found = [(cells, delimiter) for cells, delimiter in headers if any(map(is_prompt_key, cells))]
        following = next((later for later in lines[start + 1 :] if later.strip(DELIMITERS + " ")), "")
        # A title such as "Prompts" looks like a header, until the real one follows it.
        is_title = any(map(is_prompt_key, re.split(f"[{DELIMITERS}]", following)))
        if found and not (is_title and sum(bool(cell.strip()) for cell in found[0][0]) == 1):
            header, delimiter = max(found, key=lambda candidate: len(candidate[0]))
            pick(header, f"line {start + 1}")
            # With one column there is no delimiter to go by, and a comma is part of the prompt.
            return _rows(lines, start, header, delimiter if len(header) > 1 else NO_DELIMITER, name)
    first = next((line for line in lines if line.strip()), "")[:60]
    raise InputError(
        f"{name} has no column named prompt or question; its first row is '{first}'. "
        "Add that header, or save one prompt a line as .txt."
    )


def _rows(lines: list[str], start: int, header: list[str], delimiter: str, name: str) -> list[tuple[str, Any]]:
    body = (line + "\n" for line in lines[start + 1 :])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    named = max(index for index, cell in enumerate(header) if cell.strip()) + 1
    records, number = [], start + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[named:]):
                raise InputError(
                    f"Line {number} of {name} has more cells than the header. "
                    f"Put double quotes around any text that contains '{delimiter}'."
                )
            if [*map(normal_key, cells)] != [*map(normal_key, header)]:  # joined files repeat their header
                records.append((f"line {number}", dict(zip(header, cells + [""] * len(header), strict=False))))
            number = start + 2 + reader.line_num
    except csv.Error:
        raise InputError(
            f"The quotes from line {number} of {name} on are unbalanced. Close them, and double any inside a cell."
        ) from None
    return records
