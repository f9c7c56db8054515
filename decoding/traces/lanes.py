"""Name and colour the lanes of a race. A trace carries the result, so no view needs to know a schedule by name."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Literal, get_args

from decoding.core.conversation import Message
from decoding.core.schedule import Colour
from decoding.schedules import SCHEDULES
from decoding.traces.schema import LaneDescription

Entrant = tuple[str, int | None]
"""An entrant is the name of a lane's schedule, and its width."""

FORMAT_1_SCHEDULES = {"ar", "linear", "quadratic", "packed", "branched", "native"}


def describe_lanes(entrants: Sequence[Entrant]) -> list[LaneDescription]:
    """Return each lane's key, label and colour.

    A schedule that runs at several widths gets the width in each lane's key and label, and a colour for each.
    """
    counts = Counter(name for name, _ in entrants)
    preferred = {SCHEDULES[name].colour for name in counts}
    spare = [colour for colour in get_args(Colour) if colour not in preferred]
    descriptions: list[LaneDescription] = []
    for name, width in entrants:
        schedule = SCHEDULES[name]
        is_repeated = counts[name] > 1
        taken = [description["colour"] for description in descriptions]
        descriptions.append(
            {
                "key": f"{name}:{width}" if is_repeated else name,
                "label": f"{schedule.title} (W = {width})" if is_repeated else schedule.title,
                "tagline": schedule.tagline,
                "colour": schedule.colour if schedule.colour and schedule.colour not in taken else spare.pop(0),
                "kind": schedule.kind,
            }
        )
    return descriptions


def schedule_colours(names: Sequence[str]) -> dict[str, Colour]:
    """Return a colour for each schedule in a table of results.

    There a schedule keeps one colour at every width, and it may no longer be registered.
    """
    preferred = {name: SCHEDULES[name].colour if name in SCHEDULES else None for name in names}
    unused: list[Colour] = [colour for colour in get_args(Colour) if colour not in preferred.values()]
    if not unused:
        unused = ["grey"]
    spare = cycle(unused)
    return {name: colour or next(spare) for name, colour in preferred.items()}


def oldest_format(entrants: Sequence[Entrant], messages: Sequence[Message]) -> Literal[1, 2, 3]:
    """Return the oldest trace format whose readers would read this race correctly.

    Readers of format 1 know six schedules, and one lane for each. Readers of format 2 know no tools, and would give a
    draft model's calls no time on a projected clock.
    """
    names = [name for name, _ in entrants]
    has_tools = any(message["role"] == "tool" or "tool_calls" in message for message in messages)
    if has_tools or any(SCHEDULES[name].needs_draft_model for name in names):
        return 3
    has_repeats = len(set(names)) < len(names)
    return 1 if FORMAT_1_SCHEDULES.issuperset(names) and not has_repeats else 2
