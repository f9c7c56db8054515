"""Read users' files within the limits, and write results without ever leaving half a file."""

import errno
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydantic_core
from huggingface_hub.constants import HF_ASSETS_CACHE

from decoding.errors import InputError
from decoding.limits import MAX_FILE_BYTES, MAX_JSON_VALUES

Json = dict[str, Any]
"""This type is for JSON whose shape is not ours to declare, or that only passes through. Traces have their own."""
GZIP_SIGNATURE = b"\x1f\x8b"
OUR_OPENING = re.compile(rb'(\xef\xbb\xbf)?\{\s*"format"')
"""Our JSON files begin with the key "format". An editor may have put a byte order mark before it."""


def read_limited(path: str | os.PathLike[str], most: int | None = None) -> bytes:
    """Read a file, and refuse one that is over the limit. With `most`, read about that many bytes instead."""
    try:
        with open(path, "rb") as file:
            data = file.read((most or MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise InputError(f"Cannot read {os.fspath(path)}: {error.strerror}. Check the path.") from None
    return data if most else within_limit(data, Path(path).name)


def read_own(path: str | os.PathLike[str]) -> bytes:
    """Read a file that one of our commands wrote, which may have any size. Any other file must keep to the limit."""
    is_ours = os.path.isfile(path) and OUR_OPENING.match(read_limited(path, 64))
    return read_limited(path, os.path.getsize(path) if is_ours else None)


def within_limit(data: bytes, name: str) -> bytes:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MB. Use a smaller one.")
    return data


def unpacked(data: bytes, name: str) -> bytes:
    """Decompress `data` within the limit if it is gzipped, and otherwise return it as it is."""
    if not data.startswith(GZIP_SIGNATURE):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged gzip file. Download or compress it again.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MB. Use a smaller file.")
    return data


def parse_json(text: str, partial: bool = False, most_values: float = MAX_JSON_VALUES) -> Any:
    """Parse JSON, or raise `ValueError`. With `partial`, the text may end anywhere.

    A value takes many times more memory than its text does, so their number has a limit of its own.
    """
    data = text.encode(errors="surrogatepass")
    # Every value but the first follows a comma or an opening bracket, so counting those gives an upper bound.
    if len(data) > most_values and sum(map(data.count, b",[{")) > most_values:
        raise ValueError(f"it has over {most_values:,} values in one piece, so save it as JSON Lines")
    return pydantic_core.from_json(data, allow_partial=partial)


def parse_saved(data: bytes, name: str, advice: str) -> Any:
    """Parse a JSON file that one of our commands wrote, and that an editor or a shell may have saved again."""
    try:
        return parse_json(data.decode(json.detect_encoding(data)), most_values=float("inf"))
    except ValueError as error:
        raise InputError(f"{name} is damaged or is not JSON ({error}). {advice}") from None


def is_newer(content: object, newest_format: int) -> bool:
    """Tell whether a stored file's format is later than the newest that this release reads."""
    return isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > newest_format


def first_fault(error: pydantic_core.ValidationError) -> str:
    """Describe the first fault that validation found, with its place in the file."""
    first = error.errors()[0]
    place = ".".join(str(part)[:30] for part in first["loc"]) or "its contents"
    return f"{place}: {first['msg']}"


def remembered(*parts: str) -> Path:
    """Return a path in our cache, beside the downloaded models. All that lies there can be worked out again."""
    return Path(HF_ASSETS_CACHE, "packed-ss-explorer", *parts)


def require_writable(path: Path) -> None:
    """Refuse a path that cannot be written. Call this before the work, so that its result is not lost."""
    nearest = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path) or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: it is a folder, or its folder is not writable. Choose another place.")


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"The disk is full, so {path} could not be written. What was saved before is whole: "
                "free some space, and repeat the command."
            ) from None
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def packed_json(content: object) -> bytes:
    """Return gzipped JSON. The same content always gives the same bytes."""
    return gzip.compress(json.dumps(content, separators=(",", ":")).encode(), mtime=0)
