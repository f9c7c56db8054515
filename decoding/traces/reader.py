"""Reading a saved trace, of this release or any earlier one."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from decoding.errors import InputError
from decoding.files import first_fault, parse_saved, read_own, unpacked
from decoding.traces.lanes import FORMAT_1_SCHEDULES, describe_lanes
from decoding.traces.schema import NEWEST_FORMAT, TRACE_SCHEMA, Trace
from decoding.traces.verdict import verdict


def read_trace(path: str | os.PathLike[str]) -> Trace:
    """Open a saved race. A damaged, foreign or newer file raises `InputError`."""
    return parse_trace(read_own(path), Path(path).name)


def parse_trace(data: bytes, name: str = "The file") -> Trace:
    content = parse_saved(unpacked(data, name), name, "Open a race saved as JSON.")
    if not isinstance(content, dict) or type(content.get("format")) is not int or "lanes" not in content:
        raise InputError(f"{name} is JSON, but not a race saved by Packed-SS Explorer. Open a race saved as JSON.")
    if content["format"] > NEWEST_FORMAT:
        raise InputError(
            f"{name} was saved by a newer release (format {content['format']}; this one reads {NEWEST_FORMAT}). "
            "Upgrade Packed-SS Explorer to open it."
        )
    if content["format"] == 1 and isinstance(content["lanes"], list):
        content["lanes"] = [_described(lane) for lane in content["lanes"]]
    try:
        trace = TRACE_SCHEMA.validate_python(content | {"verdict": None})
    except ValidationError as error:
        raise InputError(f"{name} is damaged at {first_fault(error)}. Save the race again.") from None
    # A verdict is derived, so a file cannot claim one that its figures do not give.
    trace["verdict"] = verdict(trace)
    return trace


def _described(lane: Any) -> Any:
    """The first release stored only a schedule's name. Anything malformed is left for the schema to refuse."""
    if isinstance(lane, dict) and str(lane.get("schedule")) in FORMAT_1_SCHEDULES:
        return {**describe_lanes([(lane["schedule"], None)])[0], **lane}
    return lane
