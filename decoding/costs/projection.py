"""A lane's calls, replayed on the model of cost. Nothing that was timed where they were made has any part in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from decoding.core.cost import ModelSize
from decoding.costs.pricing import USABLE_MEMORY, Machine, bytes_needed, priced_curve
from decoding.costs.workloads import Workload
from decoding.files import Json

PLANNING_MS = 0.1
PLANNING_SOURCE = "about what the paper's schedules take in our code; Packed-Tree takes ten times that"
SCALED = ("layers", "parameters", "weights_read", "query_width", "key_width")


@dataclass(frozen=True)
class Setup:
    machine: Machine
    size: ModelSize
    draft_size: ModelSize | None = None
    planning_ms: float = PLANNING_MS
    """The host's time between two calls of a lane that drafts, for the whole batch."""


def in_proportion(draft: ModelSize, raced: ModelSize, wanted: ModelSize) -> ModelSize:
    """A dense draft model that is to `wanted` what `draft` was to the model that was raced."""
    shares = {name: getattr(draft, name) / (getattr(raced, name) or 1) for name in SCALED}
    scaled = (max(1, round(getattr(wanted, name) * share)) for name, share in shares.items())
    return ModelSize(*scaled)._replace(weight_bits=wanted.weight_bits)


def _models(work: Workload, setup: Setup) -> list[tuple[ModelSize, Counter[int]]]:
    if not work.draft_calls:
        return [(setup.size, work.calls)]
    assert setup.draft_size is not None
    return [(setup.size, work.calls), (setup.draft_size, work.draft_calls)]


def time_spent(work: Workload, setup: Setup, batch: int, context: int) -> tuple[float, float, float]:
    """Seconds for one plain call, for the lane's own calls, and for making its drafts."""
    curves = [(priced_curve(setup.machine, size, batch, context, calls), calls) for size, calls in _models(work, setup)]
    own, *small = (sum(count * curve.seconds(rows) for rows, count in calls.items()) for curve, calls in curves)
    plain = curves[0][0].seconds(1)
    planning = 0 if work.schedule == "ar" else work.calls.total() * setup.planning_ms / 1000
    return plain, own, sum(small) + work.draft_cost * plain + planning


def project(lanes: Sequence[Workload], setup: Setup, batch: int, context: int) -> list[Json]:
    """Every sequence of the batch is taken to do as its lane did. assets/js/trace/projection.js does the same."""
    points = []
    low, high = setup.machine.get("range", (1, 1))
    for work in lanes:
        plain, own, drafting = time_spent(work, setup, batch, context)
        speed = batch * work.tokens / (own + drafting)
        needed = sum(
            bytes_needed(setup.machine, size, batch, context + max(calls)) for size, calls in _models(work, setup)
        )
        points.append(
            {
                "schedule": work.schedule,
                "width": work.width,
                "batch": batch,
                "context": context,
                "tokens_per_s": speed,
                "tokens_per_s_low": low * speed,
                "tokens_per_s_high": high * speed,
                "speed_over_plain": 1.0 if work.schedule == "ar" else speed * plain / batch,
                "fits": needed <= USABLE_MEMORY * setup.machine["memory_bytes"],
            }
        )
    return points


def caveats(setup: Setup, longest_context: int) -> list[str]:
    """What a figure rests on, beside the acceptance."""
    size, notes = setup.size, [setup.machine["accuracy"]]
    source = f", which is {PLANNING_SOURCE}" if setup.planning_ms == PLANNING_MS else ""
    notes.append(f"A lane that drafts pays {setup.planning_ms:g} ms a call for planning{source}.")
    if size.weight_bits:
        notes.append(f"Its weights are priced at {size.weight_bits} bits, as its quantization_config says.")
    if size.experts:
        notes.append("Each row is taken to choose its experts evenly.")
    if 0 < size.context < longest_context:
        notes.append(f"This model was made for at most {size.context:,} tokens of context, not {longest_context:,}.")
    return notes
