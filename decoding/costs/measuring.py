"""Time calls of a model's shape on this machine, with random weights, and fit the model of cost to them."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, cast

import psutil
import torch

from decoding.core.cost import ModelSize
from decoding.costs.comparing import beside_baselines
from decoding.costs.machines import COSTS_FORMAT
from decoding.costs.pricing import Machine, bytes_needed, call_seconds
from decoding.engines import hardware, memory
from decoding.engines.choice import build_engine
from decoding.engines.engine import Engine
from decoding.engines.row_costs import measure_for_planners
from decoding.engines.timing import BUSY, ROW_COUNTS, causal_rows, settled_timings
from decoding.errors import NotEnoughMemoryError
from decoding.files import Json
from decoding.models.hub import Progress
from decoding.network.architecture import Architecture
from decoding.network.transformer import Network

FITTED = ("bandwidth", "cache_bandwidth", "flops", "attention_flops", "layer_seconds", "overlap")
# Calls of these sizes are always timed, so that the fit can tell every rate from the others.
ANCHOR_ROWS = (1, 8, 32)
ANCHOR_CONTEXTS = (16, 1024)
FITTING_STEPS = 100
SLOW_START = 30
"""The second attempt at a fit starts with arithmetic that is this many times slower."""
LARGEST_SHIFT = 12
"""A fit may move the logarithm of a rate this far."""
SMALL_ERROR = 0.05
"""The loss is quadratic in errors below this and linear above it, so a stray timing counts for little."""
PULL_TO_START = 1e-4
"""This weight on the shifts keeps a rate that no call depends on near its start."""
INT8_WEIGHT_BYTES = 17 / 16
"""An int8 weight takes a byte, and its share of a scale."""


class Point(NamedTuple):
    """A point is one size of call and, once it has been timed, its time and whether other programs disturbed it."""

    size: ModelSize
    batch: int
    context: int
    rows: int
    seconds: float = 0.0
    busy: bool = False

    def priced_on(self, machine: Machine) -> float:
        return float(call_seconds(machine, self.size, self.batch, self.context, self.rows))


def random_engine(arch: Architecture, device: str, dtype: torch.dtype, engine: str) -> Engine:
    """Return an engine with random weights of this shape.

    Drawing random numbers is slow, so the layers are copies of one. Each still has memory of its own.
    """
    one = Network.random(replace(arch, layers=1), 0, device, torch.bfloat16 if device == "cpu" else dtype)
    # On a CPU, the engine's own conversion makes the copies.
    converts = device == "cpu" and dtype in (torch.float32, torch.int8)
    layers = [
        {name: part if converts else part.clone() for name, part in one.layers[0].items()} for _ in range(arch.layers)
    ]
    return build_engine(replace(one, arch=arch, layers=layers), None, device, dtype, engine)


def usual_rates(on_cpu: bool) -> Json:
    """Return rough rates for a laptop or a middling GPU, to use where nothing has been timed."""
    scale = 1 if on_cpu else 50
    reading = {"weight_bytes": 2, "cache_bytes": 2, "bandwidth": 3e10 * scale, "cache_bandwidth": 3e10 * scale}
    computing = {"flops": 3e11 * scale**1.7, "attention_flops": 1e11 * scale**1.7}
    return reading | computing | {"layer_seconds": 3e-5, "overlap": 2.5}


def unfitted(engine: Engine) -> Machine:
    """Return the machine that a fit starts from: the usual rates, and the facts that need no timing."""
    if engine.on_cpu_kernels:
        # Those kernels keep their cache in float32, and weights that are not int8 in 16 bits.
        cache_bytes, weight_bytes = 4, 2
    else:
        cache_bytes = weight_bytes = hardware.DTYPES[engine.dtype].itemsize
    on_card = engine.device.startswith("cuda")
    facts = {
        "name": f"{hardware.hardware_name(engine.device)} ({engine.mode})",
        "precision": engine.dtype,
        "memory_bytes": torch.cuda.mem_get_info(engine.device)[1] if on_card else psutil.virtual_memory().total,
        "weight_bytes": INT8_WEIGHT_BYTES if engine.dtype == "int8" else weight_bytes,
        "cache_bytes": cache_bytes,
        "accuracy": "",
    }
    return cast(Machine, usual_rates(engine.device == "cpu") | facts)


def timed(engine: Engine, arch: Architecture, points: Sequence[Point], repeats: int) -> list[Point]:
    """Return the points with their times. Their caches must fit in memory together.

    The calls take turns, so that a slow spell of the machine hits them all.
    """
    calls = [engine.batched_call(causal_rows(p.context, p.rows, arch.vocab), p.context, p.batch) for p in points]
    timings = settled_timings(calls, engine.device, repeats, engine.working_clock)
    return [point._replace(seconds=ms / 1000, busy=busy) for point, (ms, busy) in zip(points, timings, strict=True)]


def errors(machine: Machine, points: Sequence[Point]) -> list[float]:
    """Return how far the machine's price of each point is from its time, as a share of that time."""
    return [abs(point.priced_on(machine) / point.seconds - 1) for point in points]


def fit(start: Machine, points: Sequence[Point]) -> Machine:
    """Return the machine whose rates best explain the timed points.

    Arithmetic that starts out hidden behind reading shows no slope to follow, so a slow start is tried too.
    """
    slow = start.copy()
    slow["flops"] /= SLOW_START
    slow["attention_flops"] /= SLOW_START
    attempts = [_descend(start, points), _descend(slow, points)]
    return min(attempts, key=lambda machine: sum(errors(machine, points)))


def _descend(start: Machine, points: Sequence[Point]) -> Machine:
    """Fit the rates by L-BFGS. It works in logarithms, so that a short call's error counts as much as a long one's."""
    first = torch.tensor([cast(Json, start)[name] for name in FITTED], dtype=torch.float64).log()
    shifts = torch.zeros_like(first, requires_grad=True)
    columns = {}  # Each model's tensor is [4, calls].
    for size in {point.size for point in points}:
        calls = [(point.batch, point.context, point.rows, point.seconds) for point in points if point.size == size]
        columns[size] = torch.tensor(calls, dtype=torch.float64).T

    def rates() -> Json:
        found = dict(zip(FITTED, (first + shifts.clamp(-LARGEST_SHIFT, LARGEST_SHIFT)).exp(), strict=True))
        return found | {"overlap": found["overlap"].clamp(1, 8)}

    def loss() -> Any:
        shifts.grad = None
        machine = {**start, **rates()}
        ratios = [
            call_seconds(machine, size, batch, context, rows) / seconds
            for size, (batch, context, rows, seconds) in columns.items()
        ]
        misfit = (torch.cat(ratios).log().square() + SMALL_ERROR**2).sqrt().mean()
        total = misfit + PULL_TO_START * shifts.square().mean()
        total.backward()
        return total.detach()

    torch.optim.LBFGS([shifts], max_iter=FITTING_STEPS, line_search_fn="strong_wolfe").step(loss)
    return cast(Machine, {**start, **{name: rate.item() for name, rate in rates().items()}})


def _in_groups(points: Sequence[Point], machine: Machine, spare_bytes: float) -> list[list[Point]]:
    """Split the points into groups whose caches fit in `spare_bytes` together."""
    groups: list[list[Point]] = [[]]
    used = 0.0
    for point in points:
        needed = bytes_needed(machine, point.size._replace(parameters=0), point.batch, point.context + point.rows)
        if needed > spare_bytes:
            raise NotEnoughMemoryError(
                f"A batch of {point.batch} with {point.context:,} tokens each needs {needed / 1e9:.1f} GB for its "
                f"cache, and {spare_bytes / 1e9:.1f} GB can be spared. Lower --batch or --context."
            )
        if used + needed > spare_bytes:
            groups.append([])
            used = 0
        groups[-1].append(point)
        used += needed
    return groups


def _with_accuracy(machine: Machine, start: Machine, points: list[Point], fixed: list[Point], name: str) -> Machine:
    """Return `machine` with its accuracy and range, found by fitting each half of `points` and testing on the other."""
    even, odd = points[::2], points[1::2]
    shares = []
    for seen, unseen in ((even, odd), (odd, even)):
        fitted = fit(start, seen + fixed)
        shares += [point.priced_on(fitted) / point.seconds for point in unseen]
    misses = [abs(share - 1) for share in shares]
    accuracy = (
        f"Fitted to half of {len(points)} calls of {name}'s shape, it missed the other half by "
        f"{statistics.median(misses):.0%} at the median, and {max(misses):.0%} at worst."
    )
    if any(point.busy for point in points):
        accuracy += f" {BUSY}"
    return {**machine, "accuracy": accuracy, "range": [min(*shares, 1), max(*shares, 1)]}


def profile_machine(
    name: str,
    arch: Architecture,
    grid: tuple[Sequence[int], Sequence[int], Sequence[int] | None],
    device: str,
    dtype: torch.dtype,
    engine: str,
    repeats: int,
    report: Progress,
) -> Json:
    """Measure this machine, and return the contents of a file of costs. `grid` is the batches, contexts and rows."""
    batches, contexts, row_counts = grid
    keeps_16_bits = device == "cpu" and dtype == torch.float32 and engine in ("auto", "tuned")
    memory.require_memory(name, arch.size.parameters, torch.bfloat16 if keeps_16_bits else dtype, device)
    report(f"Making random weights of {name}'s shape", None)
    running = random_engine(arch, device, dtype, engine)
    start = unfitted(running)
    asked = set(product(batches, contexts, row_counts or ANCHOR_ROWS))
    anchors = set(product([1], ANCHOR_CONTEXTS, ANCHOR_ROWS))
    wanted = [Point(arch.size, *call) for call in sorted(asked | anchors)]
    points: list[Point] = []
    for group in _in_groups(wanted, start, memory.free_bytes(device) / 2):
        report(f"Timing {len(wanted)} sizes of call", len(points) / len(wanted))
        points += timed(running, arch, group, repeats)
    # A model as deep but with almost no weights shows the fixed cost, which one shape alone cannot.
    thin = replace(arch, hidden=64, intermediate=64, heads=1, kv_heads=1, head_dim=64, vocab=64)
    thin_engine = random_engine(thin, device, dtype, "tuned" if running.on_cpu_kernels else engine)
    fixed = timed(thin_engine, thin, [Point(thin.size, batch=1, context=16, rows=1)], repeats)
    machine = _with_accuracy(fit(start, points + fixed), start, points, fixed, name)
    calls = [
        {
            "batch": point.batch,
            "context": point.context,
            "rows": point.rows,
            "ms": 1000 * point.seconds,
            "busy": point.busy,
            "fitted_ms": 1000 * point.priced_on(machine),
        }
        for point in points
    ]
    report("Timing stock transformers", None)
    return {
        "format": COSTS_FORMAT,
        "machine": machine,
        "model": name,
        "shape": name,
        "size": arch.size._asdict(),
        "calls": calls,
        "planners_ms": measure_for_planners(running, arch),
        **beside_baselines(running, arch, row_counts or ROW_COUNTS, repeats),
    }
