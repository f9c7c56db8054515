"""What a lane did after the prompt's call, from a race or a benchmark: all that a projection needs of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from decoding import limits
from decoding.bench.statistics import by_lane
from decoding.errors import InputError
from decoding.files import Json
from decoding.schedules.registry import OTHER_LIBRARIES
from decoding.traces.schema import Trace


@dataclass
class Workload:
    schedule: str
    width: int | None
    label: str
    tokens: float = 0
    calls: Counter[int] = field(default_factory=Counter)
    """How many calls had each number of rows."""
    draft_calls: Counter[int] = field(default_factory=Counter)
    draft_cost: float = 0.0
    """Of all its drafts, in one-row calls of the main model, where that is stated in place of any calls."""


def of_acceptance(acceptance: Sequence[float], draft_cost: float) -> list[Workload]:
    """One average call at each width. `acceptance` is cumulative: entry n is the share of calls that accept n + 1."""
    if not acceptance:
        raise InputError("--acceptance needs a rate for each position of the draft, such as 0.6,0.3,0.1.")
    if wrong := [rate for rate in acceptance if not 0 <= rate <= 1]:
        raise InputError(f"An acceptance rate is a share from 0 to 1, such as 0.6 for 60%, and {wrong[0]:g} is not.")
    if rising := [(rate, later) for rate, later in pairwise(acceptance) if later > rate]:
        raise InputError(
            "Acceptance is cumulative, as vLLM prints it, so it cannot rise from one position to the next, as it does "
            f"from {rising[0][0]:g} to {rising[0][1]:g}. If each of your rates supposes that the guesses before it "
            "passed, multiply them up."
        )
    cost = limits.real_number("--draft-cost", draft_cost, 0, 100)
    return [
        Workload("draft", width, "Draft", 1 + accepted, Counter([1 + width]), draft_cost=width * cost)
        for width, accepted in enumerate(accumulate(acceptance), 1)
    ]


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
