"""Decode a file's bytes. They must be Unicode, unless the user names another encoding."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager

from decoding.errors import InputError
from decoding.prompts.source import File

COMMON_ENCODINGS = (
    "cp1252 is what Excel writes in Western Europe and America, cp1250 in Central Europe, cp1251 in Cyrillic"
)


def encoding_of(file: File) -> str:
    return file.reading.encoding or json.detect_encoding(file.data[:4])


@contextmanager
def _opened(file: File) -> Iterator[io.TextIOWrapper]:
    encoding = encoding_of(file)
    try:
        yield io.TextIOWrapper(io.BytesIO(file.data), encoding, newline="")
    except LookupError:
        raise InputError(f"There is no encoding '{encoding[:40]}'. Use a name such as utf-8 or cp1250.") from None
    except UnicodeError:
        cause = f"{file.name} is not in the encoding {encoding}. Save it as UTF-8, or"
        raise InputError(
            f"{cause} name its own with --encoding: {COMMON_ENCODINGS}.",
            in_page=f"{cause} choose its Encoding below: {COMMON_ENCODINGS}.",
        ) from None


def _clean(text: str, file: File) -> str:
    """Strip the byte order marks that joined files keep, and the Ctrl-Z with which DOS ends a file."""
    if "\0" in text:
        raise InputError(f"{file.name} contains NUL characters, so it is binary or damaged. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").rstrip("\x1a")


def text_of(file: File, characters: int = -1) -> str:
    """Return the file's whole text, or only its first `characters`."""
    with _opened(file) as stream:
        return _clean(stream.read(characters), file)


def lines_of(file: File) -> Iterator[str]:
    """Yield the file's lines with their endings.

    Unlike `str.splitlines`, this leaves a form feed or U+2028 within its line, as editors do.
    """
    with _opened(file) as stream:
        for line in file.in_time(stream):
            yield _clean(line, file)
