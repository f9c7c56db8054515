"""A file's bytes as text, and text as JSON records."""

import math
from typing import Any

import charset_normalizer

from decoding.errors import InputError
from decoding.files import parse_json

# Left to choose among every code page, the library misreads most short Western files. It also takes some for UTF-16,
# unless that is only on offer for bytes with a NUL among them.
WITHOUT_NULS = ["utf_8", "utf_16", "cp1252"]
WITH_NULS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
Record = tuple[str, Any]
"""(where it is in its file, what it holds)."""


def decode_text(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """The text, with Unix line ends, and the encoding that it was read in."""
    if not encoding:
        likely = WITH_NULS if b"\0" in data else WITHOUT_NULS
        matches = charset_normalizer.from_bytes(
            data, cp_isolation=likely, preemptive_behaviour=False, threshold=math.inf
        )
        # Bytes are hardly ever valid UTF-8 by accident, however odd their text looks.
        found = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if found is None:
            cause = ", and it has NUL bytes, as binary or damaged files do" * (likely is WITH_NULS)
            raise InputError(f"The encoding of {name} is unclear{cause}. Use --encoding, or save it as UTF-8.")
        encoding = found.encoding.replace("_", "-")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding '{encoding[:40]}'. Use a name such as utf-8 or cp1250.") from None
    except UnicodeError:
        raise InputError(f"{name} is not in the encoding {encoding}. Name another, or save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{name} contains NUL characters, so it is binary or damaged. Save it as UTF-8.")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n"), encoding


def json_records(text: str, name: str) -> list[Record]:
    """The lines of JSON Lines, the items of a JSON list, or else the one value."""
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
    return numbered(content if isinstance(content, list) else [content])


def numbered(items: list[Any]) -> list[Record]:
    return [(f"item {number}", item) for number, item in enumerate(items, 1)]
