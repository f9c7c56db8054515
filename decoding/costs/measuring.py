"""Times calls of a model's shape on this machine, with random weights, and fits the model of cost to them."""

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
ANCHOR_ROWS = (1, 8, 32)
ANCHOR_CONTEXTS = (16, 1024)
"""These calls are always timed, so that every rate can be told from the others."""
FITTING_STEPS = 100


class Point(NamedTuple):
    size: ModelSize
    batch: int
    context: int
    rows: int
    seconds: float = 0.0
    busy: bool = False


def random_engine(arch: Architecture, device: str, dtype: torch.dtype, engine: str) -> Engine:
    """Drawing random numbers is slow, so the layers are copies of one. Each still has memory of its own."""
    one = Network.random(replace(arch, layers=1), 0, device, torch.bfloat16 if device == "cpu" else dtype)
    # On a CPU, the engine's own conversion makes the copies.
    converts = device == "cpu" and dtype in (torch.float32, torch.int8)
    layers = [
        {name: part if converts else part.clone() for name, part in one.layers[0].items()} for _ in range(arch.layers)
    ]
    return build_engine(replace(one, arch=arch, layers=layers), None, device, dtype, engine)


def usual_rates(on_cpu: bool) -> Json:
    """Of a laptop or a middling GPU, for want of any timing."""
    scale = 1 if on_cpu else 50
    reading = {"weight_bytes": 2, "cache_bytes": 2, "bandwidth": 3e10 * scale, "cache_bandwidth": 3e10 * scale}
    computing = {"flops": 3e11 * scale**1.7, "attention_flops": 1e11 * scale**1.7}
    return reading | computing | {"layer_seconds": 3e-5, "overlap": 2.5}


def unfitted(engine: Engine) -> Machine:
    """A starting point, with the facts that need no timing."""
    itemsize = 4 if engine.on_cpu_kernels else hardware.DTYPES[engine.dtype].itemsize
    on_card = engine.device.startswith("cuda")
    facts = {
        "name": f"{hardware.hardware_name(engine.device)} ({engine.mode})",
        "precision": engine.dtype,
        "memory_bytes": torch.cuda.mem_get_info(engine.device)[1] if on_card else psutil.virtual_memory().total,
        "weight_bytes": 17 / 16 if engine.dtype == "int8" else 2 if engine.on_cpu_kernels else itemsize,
        "cache_bytes": itemsize,
        "accuracy": "",
    }
    return cast(Machine, usual_rates(engine.device == "cpu") | facts)


def timed(engine: Engine, arch: Architecture, points: Sequence[Point], repeats: int) -> list[Point]:
    """The calls take turns, so that a slow spell hits them all. Their caches must fit in memory together."""
    calls = [engine.batched_call(causal_rows(p.context, p.rows, arch.vocab), p.context, p.batch) for p in points]
    timings = settled_timings(calls, engine.device, repeats, engine.working_clock)
    return [point._replace(seconds=ms / 1000, busy=busy) for point, (ms, busy) in zip(points, timings, strict=True)]


def errors(machine: Machine, points: Sequence[Point]) -> list[float]:
    return [abs(call_seconds(machine, p.size, p.batch, p.context, p.rows) / p.seconds - 1) for p in points]


def fit(start: Machine, points: Sequence[Point]) -> Machine:
    """Arithmetic that starts out hidden behind reading shows no slope to follow, so a slow start is tried too."""
    slow: Machine = {**start, "flops": start["flops"] / 30, "attention_flops": start["attention_flops"] / 30}
    return min((_descend(each, points) for each in (start, slow)), key=lambda found: sum(errors(found, points)))


def _descend(start: Machine, points: Sequence[Point]) -> Machine:
    """It works in logarithms, so that a short call's error counts as much as a long one's."""
    first = torch.tensor([cast(Json, start)[name] for name in FITTED], dtype=torch.float64).log()
    shifts = torch.zeros_like(first, requires_grad=True)
    by_size = {size: [point for point in points if point.size == size] for size in {point.size for point in points}}
    columns = {size: torch.tensor([p[1:5] for p in own], dtype=torch.float64).T for size, own in by_size.items()}

    def rates() -> Json:
        found = dict(zip(FITTED, (first + shifts.clamp(-12, 12)).exp(), strict=True))
        return found | {"overlap": found["overlap"].clamp(1, 8)}

    def loss() -> Any:
        shifts.grad, machine = None, {**start, **rates()}
        ratios = [call_seconds(machine, size, *call) / seconds for size, (*call, seconds) in columns.items()]
        # A stray timing counts for little, and a rate that no call depends on stays near its start.
        total = (torch.cat(ratios).log().square() + 0.05**2).sqrt().mean() + 1e-4 * shifts.square().mean()
        total.backward()
        return total.detach()

    torch.optim.LBFGS([shifts], max_iter=FITTING_STEPS, line_search_fn="strong_wolfe").step(loss)
    return cast(Machine, {**start, **{name: rate.item() for name, rate in rates().items()}})


def _in_groups(points: Sequence[Point], machine: Machine, room: float) -> list[list[Point]]:
    """As many at a time as have room for their caches."""
    groups: list[list[Point]] = [[]]
    used = 0.0
    for point in points:
        needed = bytes_needed(machine, point.size._replace(parameters=0), point.batch, point.context + point.rows)
        if needed > room:
            raise NotEnoughMemoryError(
                f"A batch of {point.batch} with {point.context:,} tokens each needs {needed / 1e9:.1f} GB for its "
                f"cache, and {room / 1e9:.1f} GB can be spared. Lower --batch or --context."
            )
        if used + needed > room:
            groups.append([])
            used = 0
        groups[-1].append(point)
        used += needed
    return groups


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
    """A file of costs. `grid` is the batches, the contexts and the rows."""
    packed = device == "cpu" and dtype == torch.float32 and engine in ("auto", "tuned")
    memory.require_memory(name, arch.size.parameters, torch.bfloat16 if packed else dtype, device)
    report(f"Making random weights of {name}'s shape", None)
    running = random_engine(arch, device, dtype, engine)
    start, anchors = unfitted(running), product([1], ANCHOR_CONTEXTS, ANCHOR_ROWS)
    wanted = [Point(arch.size, *call) for call in sorted({*product(*grid[:2], grid[2] or ANCHOR_ROWS), *anchors})]
    points: list[Point] = []
    for group in _in_groups(wanted, start, memory.free_bytes(device) / 2):
        report(f"Timing {len(wanted)} sizes of call", len(points) / len(wanted))
        points += timed(running, arch, group, repeats)
    # A model as deep but with almost no weights shows the fixed cost, which one shape alone cannot.
    thin = replace(arch, hidden=64, intermediate=64, heads=1, kv_heads=1, head_dim=64, vocab=64)
    alike = "tuned" if running.on_cpu_kernels else engine
    fixed = timed(random_engine(thin, device, dtype, alike), thin, [Point(thin.size, 1, 16, 1)], repeats)
    halves = points[::2], points[1::2]
    tested = [(fit(start, half + fixed), other) for half, other in (halves, halves[::-1])]
    unseen = [error for fitted, other in tested for error in errors(fitted, other)]
    shares = [call_seconds(fitted, *point[:4]) / point.seconds for fitted, other in tested for point in other]
    machine, busy = fit(start, points + fixed), any(point.busy for point in points)
    machine["accuracy"] = (
        f"Fitted to half of {len(points)} calls of {name}'s shape, it missed the other half by "
        f"{statistics.median(unseen):.0%} at the median, and {max(unseen):.0%} at worst.{f' {BUSY}' * busy}"
    )
    machine["range"] = [min(*shares, 1), max(*shares, 1)]
    calls = [
        {"batch": p.batch, "context": p.context, "rows": p.rows, "ms": 1000 * p.seconds, "busy": p.busy}
        | {"fitted_ms": 1000 * call_seconds(machine, p.size, p.batch, p.context, p.rows)}
        for p in points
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
        **beside_baselines(running, arch, grid[2] or ROW_COUNTS, repeats),
    }
