"""What a lane did after the prompt's call, from a race or a benchmark: all that a projection needs of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from decoding.bench.statistics import by_lane
from decoding.files import Json
from decoding.schedules.registry import OTHER_LIBRARIES
from decoding.traces.schema import Trace


@dataclass
class Workload:
    schedule: str
    width: float | None
    """Only the mean depth of someone's own engine may lie between two whole numbers."""
    label: str
    tokens: float = 0
    calls: Counter[int] = field(default_factory=Counter)
    """How many calls had each number of rows."""
    draft_calls: Counter[int] = field(default_factory=Counter)
    draft_cost: float = 0.0
    """Of all its drafts, in one-row calls of the main model, where that is stated in place of any calls."""


def of_race(trace: Trace) -> list[Workload]:
    workloads = []
    for lane in trace["lanes"]:
        work = Workload(lane["schedule"], lane["width"], lane["label"])
        for call in [call for step in lane["steps"] for call in step["calls"]][1:]:
            work.calls[call["rows"]] += 1
            work.draft_calls.update(small["rows"] for small in call.get("draft_calls", []))
        after_prompt = [step for number, step in enumerate(lane["steps"]) if number or len(step["calls"]) > 1]
        work.tokens = sum(len(step["emitted"]) for step in after_prompt)
        workloads.append(work)
    return workloads


def of_benchmark(responses: Sequence[Json]) -> list[Workload]:
    workloads = []
    for lane in by_lane([response for response in responses if response["schedule"] not in OTHER_LIBRARIES]):
        work = Workload(lane[0]["schedule"], lane[0]["width"], str(lane[0].get("title", lane[0]["schedule"])))
        for response in lane:
            if after := response.get("after_prompt"):
                work.tokens += after["tokens"]
                work.calls.update(dict(after["calls"]))
                work.draft_calls.update(dict(after["draft_calls"]))
            else:  # an earlier release kept only the rows of the largest call
                work.tokens += len(response["tokens"]) - 1
                work.calls += Counter({response["rows_per_call"]: response["nfe"] - 1})
        workloads.append(work)
    return workloads
