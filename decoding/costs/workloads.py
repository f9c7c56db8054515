"""Count what each lane of a race or a benchmark did after its prompt's call. A projection needs no more than that."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from decoding.bench.migrations import estimate_after_prompt
from decoding.bench.schema import Response
from decoding.bench.statistics import by_lane
from decoding.schedules import SCHEDULES
from decoding.schedules.registry import OTHER_LIBRARIES
from decoding.traces.schema import Trace


@dataclass
class Workload:
    """A workload is the calls that one lane made, and the tokens that they won."""

    schedule: str
    width: float | None
    """It is a whole number, except for the mean depth of a user's own engine."""
    label: str
    tokens: float = 0
    calls: Counter[int] = field(default_factory=Counter)
    """This counts the main model's calls by their number of rows."""
    draft_calls: Counter[int] = field(default_factory=Counter)
    """This counts the draft model's calls in the same way."""
    draft_cost: float = 0.0
    """Where a user states it in place of `draft_calls`, all drafts cost this many one-row calls of the main model."""
    is_plain: bool = False
    """Plain decoding pays nothing for planning, and it is what the other lanes are compared with."""


def of_race(trace: Trace) -> list[Workload]:
    workloads = []
    for lane in trace["lanes"]:
        work = Workload(lane["schedule"], lane["width"], lane["label"], is_plain=lane["kind"] == "plain")
        calls = [call for step in lane["steps"] for call in step["calls"]]
        for call in calls[1:]:
            work.calls[call["rows"]] += 1
            work.draft_calls.update(draft_call["rows"] for draft_call in call.get("draft_calls", []))
        for number, step in enumerate(lane["steps"]):
            is_only_the_prompts_call = number == 0 and len(step["calls"]) == 1
            if not is_only_the_prompts_call:
                work.tokens += len(step["emitted"])
        workloads.append(work)
    return workloads


def of_benchmark(responses: Sequence[Response]) -> list[Workload]:
    """Return a workload for each of our own lanes, summed over the prompts."""
    workloads = []
    for lane in by_lane([response for response in responses if response["schedule"] not in OTHER_LIBRARIES]):
        first = lane[0]
        name = first["schedule"]
        is_plain = name in SCHEDULES and SCHEDULES[name].kind == "plain"
        work = Workload(name, first["width"], str(first.get("title", name)), is_plain=is_plain)
        for response in lane:
            after_prompt = response.get("after_prompt") or estimate_after_prompt(response)
            work.tokens += after_prompt["tokens"]
            for rows, count in after_prompt["calls"]:
                work.calls[rows] += count
            for rows, count in after_prompt["draft_calls"]:
                work.draft_calls[rows] += count
        workloads.append(work)
    return workloads
