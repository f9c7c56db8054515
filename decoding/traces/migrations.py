"""Bring what earlier releases stored about a lane up to today's schema.

assets/js/trace/migrations.js does the same for the races that the static site opens.
"""

from typing import Any

from decoding.files import Json
from decoding.traces.lanes import FORMAT_1_SCHEDULES, describe_lanes


def upgrade_trace(saved: Json) -> Json:
    """Return a saved trace with the keys that its format lacks. Anything malformed is left for the schema to refuse."""
    if saved["format"] == 1 and isinstance(saved["lanes"], list):
        return saved | {"lanes": [_with_description(lane) for lane in saved["lanes"]]}
    return saved


def _with_description(lane: Any) -> Any:
    """Add a lane's key, label and colour, because the first release stored only the name of its schedule."""
    if isinstance(lane, dict) and str(lane.get("schedule")) in FORMAT_1_SCHEDULES:
        (description,) = describe_lanes([(lane["schedule"], None)])
        return {**description, **lane}
    return lane
