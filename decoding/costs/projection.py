"""Replay a lane's calls on the model of cost. The times that were measured in the race play no part.

assets/js/trace/projection.js is the browser's copy, and tests/data/shared-costs.json tests both.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from decoding.core.cost import ModelSize
from decoding.costs.pricing import USABLE_MEMORY, Machine, bytes_needed, call_seconds
from decoding.costs.workloads import Workload

PLANNING_MS = 0.1
PLANNING_SOURCE = "about what the paper's schedules take in our code; Packed-Tree takes ten times that"
SCALED = ("layers", "parameters", "weights_read", "query_width", "key_width")
"""A draft model keeps its proportion to the main model in these fields of `ModelSize`."""


@dataclass(frozen=True)
class Setup:
    """A setup is the machine and the models that a lane is projected on."""

    machine: Machine
    size: ModelSize
    draft_size: ModelSize | None = None
    planning_ms: float = PLANNING_MS
    """A lane that drafts spends this long on the host between two calls, once for the whole batch."""


class TimeSpent(NamedTuple):
    """These are the seconds that a workload takes, with those of one plain call to compare them with."""

    plain_call: float
    calls: float
    """This is the time in the main model's calls."""
    drafting: float
    """This is the time in planning, and in any draft model."""


class Projection(TypedDict):
    """This is one lane's speed at one batch and context. `packed-ss project --json` prints a list of them."""

    schedule: str
    width: float | None
    batch: int
    context: int
    tokens_per_s: float
    tokens_per_s_low: float
    tokens_per_s_high: float
    speed_over_plain: float
    fits: bool


def in_proportion(draft: ModelSize, raced: ModelSize, wanted: ModelSize) -> ModelSize:
    """Return the size of a dense draft model that is to `wanted` what `draft` was to the model that was raced."""
    scaled = {}
    for name in SCALED:
        share = getattr(draft, name) / (getattr(raced, name) or 1)
        scaled[name] = max(1, round(getattr(wanted, name) * share))
    return ModelSize(**scaled, weight_bits=wanted.weight_bits)


def time_spent(work: Workload, setup: Setup, batch: int, context: int) -> TimeSpent:
    def seconds(size: ModelSize, calls: Counter[int]) -> float:
        return sum(count * call_seconds(setup.machine, size, batch, context, rows) for rows, count in calls.items())

    plain_call = call_seconds(setup.machine, setup.size, batch, context, 1)
    draft_model = 0.0
    if work.draft_calls:
        assert setup.draft_size is not None
        draft_model = seconds(setup.draft_size, work.draft_calls)
    planning = 0 if work.is_plain else work.calls.total() * setup.planning_ms / 1000
    return TimeSpent(plain_call, seconds(setup.size, work.calls), draft_model + work.draft_cost * plain_call + planning)


def _fits(work: Workload, setup: Setup, batch: int, context: int) -> bool:
    """Return whether the machine has the memory for a lane's models during their largest calls."""
    needed = bytes_needed(setup.machine, setup.size, batch, context + max(work.calls))
    if work.draft_calls:
        assert setup.draft_size is not None
        needed += bytes_needed(setup.machine, setup.draft_size, batch, context + max(work.draft_calls))
    return needed <= USABLE_MEMORY * setup.machine["memory_bytes"]


def project(lanes: Sequence[Workload], setup: Setup, batch: int, context: int) -> list[Projection]:
    """Return each lane's speed on `setup`, supposing that every sequence of the batch does as the lane did."""
    points: list[Projection] = []
    low, high = setup.machine.get("range", (1, 1))
    for work in lanes:
        spent = time_spent(work, setup, batch, context)
        speed = batch * work.tokens / (spent.calls + spent.drafting)
        points.append(
            {
                "schedule": work.schedule,
                "width": work.width,
                "batch": batch,
                "context": context,
                "tokens_per_s": speed,
                "tokens_per_s_low": low * speed,
                "tokens_per_s_high": high * speed,
                "speed_over_plain": 1.0 if work.is_plain else speed * spent.plain_call / batch,
                "fits": _fits(work, setup, batch, context),
            }
        )
    return points


def pricing_notes(setup: Setup) -> list[str]:
    """Return a sentence for each assumption about planning, quantisation and experts that applies."""
    source = f", which is {PLANNING_SOURCE}" if setup.planning_ms == PLANNING_MS else ""
    notes = [f"A lane that drafts pays {setup.planning_ms:g} ms a call for planning{source}."]
    if setup.size.weight_bits:
        notes.append(f"Its weights are priced at {setup.size.weight_bits} bits, as its quantization_config says.")
    if setup.size.experts:
        notes.append("Each row is taken to choose its experts evenly.")
    return notes


def caveats(setup: Setup, longest_context: int) -> list[str]:
    """Return sentences that say what a projection rests on, apart from the acceptance."""
    notes = [setup.machine["accuracy"], *pricing_notes(setup)]
    made_for = setup.size.context
    if 0 < made_for < longest_context:
        notes.append(f"This model was made for at most {made_for:,} tokens of context, not {longest_context:,}.")
    return notes
