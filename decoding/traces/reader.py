"""Read a saved trace, from this release or any earlier one. assets/js/trace/reader.js does so on the static site."""

import os
from pathlib import Path

from pydantic import ValidationError

from decoding.errors import InputError
from decoding.files import first_fault, parse_saved, read_own, unpacked
from decoding.traces.migrations import upgrade_trace
from decoding.traces.schema import NEWEST_FORMAT, TRACE_SCHEMA, Trace
from decoding.traces.verdict import verdict


def read_trace(path: str | os.PathLike[str]) -> Trace:
    """Open a saved race. A damaged, foreign or newer file raises `InputError`."""
    return parse_trace(read_own(path), Path(path).name)


def parse_trace(data: bytes, name: str = "The file") -> Trace:
    """Return the trace that a file's bytes hold, gzipped or not. Error messages call the file `name`."""
    content = parse_saved(unpacked(data, name), name, "Open a race saved as JSON.")
    if not isinstance(content, dict) or type(content.get("format")) is not int or "lanes" not in content:
        raise InputError(f"{name} is JSON, but not a race saved by Packed-SS Explorer. Open a race saved as JSON.")
    if content["format"] > NEWEST_FORMAT:
        raise InputError(
            f"{name} was saved by a newer release (format {content['format']}; this one reads {NEWEST_FORMAT}). "
            "Upgrade Packed-SS Explorer to open it."
        )
    try:
        trace = TRACE_SCHEMA.validate_python(upgrade_trace(content) | {"verdict": None})
    except ValidationError as error:
        raise InputError(f"{name} is damaged at {first_fault(error)}. Save the race again.") from None
    # A verdict is derived, so a file cannot claim one that its figures do not give.
    trace["verdict"] = verdict(trace)
    return trace
