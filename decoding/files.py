"""Reading users' files within the limits, and writing results without leaving half a file."""

import errno
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub.constants import HF_ASSETS_CACHE

from decoding.errors import InputError
from decoding.limits import MAX_FILE_BYTES, MAX_NESTING

Json = dict[str, Any]
"""For JSON whose shape is not ours to declare, or that only passes through. Traces have types of their own."""


def read_limited(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            too_big = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
            data = b"" if too_big else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {os.fspath(path)}: {error.strerror}. Check the path.") from None
    if too_big or len(data) > MAX_FILE_BYTES:
        raise InputError(f"{Path(path).name} is over the limit of {MAX_FILE_BYTES >> 20} MB. Use a smaller file.")
    return data


def unpacked(data: bytes, name: str) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged gzip file. Download or compress it again.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MB. Use a smaller file.")
    return data


def parse_json(text: str) -> Any:
    """`json.loads`, refusing deep nesting before it recurses. Raises `ValueError`."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        raw = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = np.frombuffer(raw.translate(None, bytes(set(range(256)) - set(b'"[]{}'))), np.uint8)
        outside_strings = np.cumsum(marks == ord('"'), dtype=np.uint8) % 2 == 0
        steps = (np.isin(marks, list(b"[{")).astype(np.int8) - np.isin(marks, list(b"]}"))) * outside_strings
        if np.cumsum(steps, dtype=np.int32).max(initial=0) > MAX_NESTING:
            raise InputError(f"it nests more than {MAX_NESTING} levels deep")
    return json.loads(text)


def remembered(*parts: str) -> Path:
    """For what is only quicker to keep than to work out again. It lies beside the downloaded models."""
    return Path(HF_ASSETS_CACHE, "packed-ss-explorer", *parts)


def require_writable(path: Path) -> None:
    """Asked before the work, so that no result is lost for want of a place to put it."""
    nearest = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path) or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: it is a folder, or its folder is not writable. Choose another place.")


@contextmanager
def clear_write_errors(path: Path) -> Iterator[None]:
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
    with clear_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def packed_json(content: object) -> bytes:
    """Gzipped, and the same bytes whenever the content is the same."""
    return gzip.compress(json.dumps(content, separators=(",", ":")).encode(), mtime=0)
