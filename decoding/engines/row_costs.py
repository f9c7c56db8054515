"""What rows cost is measured briefly on this machine, and remembered for its processor and the model's shape.

Planners use the median of the last few measurements, so one that was taken at a bad moment is soon outvoted.
"""

import hashlib
import statistics
import time
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Annotated

import torch
from pydantic import BaseModel, Field, TypeAdapter

from decoding.core.cost import CostCurve
from decoding.engines import hardware
from decoding.engines.engine import Engine
from decoding.engines.timing import engine_costs
from decoding.errors import InputError
from decoding.files import remembered, write_atomically
from decoding.limits import MAX_ROWS
from decoding.network.architecture import Architecture

CPU_ROWS = (1, 4, 6, 8, 12, 16, 32)
GPU_ROWS = (1, 8, 16, 32, 64, 128)
CONTEXT = 96
"""Calls are timed after this many cached tokens, which is about the middle of an everyday answer."""
POSITIONS_TIMED = CONTEXT + max(GPU_ROWS)
REPEATS = 9
MOST_SECONDS = 2.0
ENOUGH, KEPT = 3, 5
"""Every start measures until `ENOUGH` measurements are remembered. Only the last `KEPT` stay."""
FRESH_SECONDS = 3600
PLANNING_MS = 0.1  # Packed-Tree's guide takes about this long to rate one position


class Measurement(BaseModel):
    taken: float
    """This is the Unix time of the measurement."""
    ms: dict[int, Annotated[float, Field(gt=0, allow_inf_nan=False)]]
    """These are the milliseconds of a call, by its number of rows."""


_MEASUREMENTS = TypeAdapter(list[Measurement])


def _row_counts(engine: Engine) -> tuple[int, ...]:
    return CPU_ROWS if engine.device == "cpu" else GPU_ROWS


def _file(engine: Engine, shape: object) -> Path:
    machine = hardware.processor_name(engine.device), hardware.model_threads(), torch.__version__
    setup = machine, engine.mode, engine.dtype, engine.version, shape, _row_counts(engine)
    return remembered("row-costs", f"{hashlib.sha256(repr(setup).encode()).hexdigest()[:16]}.json")


def _stored(engine: Engine, shape: object) -> list[Measurement]:
    try:
        found = _MEASUREMENTS.validate_json(_file(engine, shape).read_bytes())
    except (OSError, ValueError):
        return []
    return [each for each in found if tuple(each.ms) == _row_counts(engine)]


def measured_curve(engine: Engine, shape: object, vocab: int, *, again: bool = False) -> CostCurve:
    """Return the engine's cost curve, from what is remembered and perhaps a new measurement.

    It measures if asked `again`, if few measurements are remembered, or if the last is over an hour old. Models whose
    `shape` has the same repr share their measurements.
    """
    known = _stored(engine, shape)
    if again or len(known) < ENOUGH or abs(time.time() - known[-1].taken) > FRESH_SECONDS:
        counts = _row_counts(engine)
        timings = engine_costs(engine, vocab, counts, REPEATS, CONTEXT, MOST_SECONDS)
        new = Measurement(taken=time.time(), ms={rows: ms for rows, (ms, _) in zip(counts, timings, strict=True)})
        if any(timing.busy for timing in timings):
            return _curve(known or [new])
        known = [*known, new][-KEPT:]
        with suppress(InputError):  # Where nothing can be written, each start measures.
            write_atomically(_file(engine, shape), _MEASUREMENTS.dump_json(known))
    return _curve(known)


def measure_for_planners(engine: Engine, arch: Architecture) -> dict[int, float]:
    """Add a measurement, and return the milliseconds by rows that models of this shape will now plan with."""
    curve = measured_curve(engine, arch.size, arch.vocab, again=True)
    return {rows: 1000 * curve.seconds(rows) for rows in _row_counts(engine)}


def _curve(measurements: list[Measurement]) -> CostCurve:
    """Return the median curve, continued in a straight line up to `MAX_ROWS`."""
    counts = list(measurements[0].ms)
    ratios = (statistics.median(each.ms[rows] / each.ms[1] for each in measurements) for rows in counts)
    costs = list(accumulate(ratios, max))  # More rows cannot be quicker, whatever noise says.
    slope = (costs[-1] - costs[-2]) / (counts[-1] - counts[-2])
    points = [*zip(counts, costs, strict=True), (MAX_ROWS, costs[-1] + slope * (MAX_ROWS - counts[-1]))]
    one_row_ms = statistics.median(each.ms[1] for each in measurements)
    return CostCurve.of({rows: cost * one_row_ms for rows, cost in points}, PLANNING_MS)
