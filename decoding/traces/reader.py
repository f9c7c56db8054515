"""Traces: gathering one from a race's events, and reading one back from a file."""

import gzip
import io
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from decoding.errors import InputError
from decoding.files import parse_json, read_limited
from decoding.limits import MAX_FILE_BYTES
from decoding.traces.schema import Trace
from decoding.traces.verdict import verdict

Json = dict[str, Any]
TRACE_FORMAT = 1


def apply_event(trace: Json, event: Json) -> None:
    """Bring `trace` up to date. assets/js/trace.js does the same in the browser."""
    match event["event"]:
        case "start":
            trace.update(event["trace"])
        case "step":
            lane, step = trace["lanes"][event["lane"]], event["step"]
            lane["steps"].append(step)
            lane["nfe"] += len(step["calls"])
            lane["seconds"] = step["calls"][-1]["seconds"]
            trace["vocabulary"].update(event["vocabulary"])
        case "finish":
            trace["lanes"][event["lane"]].update(event["result"])
        case "verdict":
            trace["verdict"] = event["verdict"]


def collect(events: Iterable[Json]) -> Json:
    """Run a race to its end and return its trace."""
    trace: Json = {}
    for event in events:
        apply_event(trace, event)
    return trace


def read_trace(path: str | os.PathLike[str]) -> Json:
    """Open a saved race. A damaged, foreign or newer file raises `InputError`."""
    return parse_trace(read_limited(path), Path(path).name)


def parse_trace(data: bytes, name: str = "The file") -> Json:
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES)
        content = parse_json(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is damaged or is not JSON ({error}). Open a race saved as JSON.") from None
    if not isinstance(content, dict) or type(content.get("format")) is not int or "lanes" not in content:
        raise InputError(f"{name} is JSON, but not a race saved by Packed-SS Explorer. Open a race saved as JSON.")
    if content["format"] > TRACE_FORMAT:
        raise InputError(
            f"{name} was saved by a newer release (format {content['format']}; this one reads {TRACE_FORMAT}). "
            "Upgrade Packed-SS Explorer to open it."
        )
    try:
        trace = Trace.validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part)[:30] for part in first["loc"]) or "its contents"
        raise InputError(f"{name} is damaged at {where}: {first['msg']}. Save the race again.") from None
    # A verdict is derived, so a file cannot claim one that its figures do not give.
    return dict(trace) | {"verdict": verdict(dict(trace))}
