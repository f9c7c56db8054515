"""Measure how well the model of cost predicts calls that it was not fitted on. docs/costs.md ends with the result.

    python -m scripts.measure.costs [float32 | int8]

It is fitted on one model's shape, and tested on a smaller and a larger one, at other rows, batches and contexts.
All calls take turns, because a shared machine's bandwidth drifts from minute to minute.
"""

import statistics
import sys
from dataclasses import replace
from itertools import product

from decoding.costs.measuring import Point, errors, fit, random_engine, unfitted
from decoding.engines.hardware import choose_dtype
from decoding.engines.timing import causal_rows, settled_timings
from decoding.network.shapes import SHAPES

SMALL = SHAPES["smollm2-135m"]
LARGE = SHAPES["smollm2-1.7b"]
MIDDLE = replace(SMALL, layers=32, hidden=960, intermediate=2560, heads=15, kv_heads=5)  # This is SmolLM2-360M.
# A model with almost no weights shows the fixed cost of a call.
THIN = replace(MIDDLE, hidden=64, intermediate=64, heads=1, kv_heads=1, vocab=64)
# Each call is (batch, context, rows).
FITTED_ON = list(product((1, 4), (16, 1024), (1, 8, 32)))
TESTED_ON = list(product((1, 2, 6), (200, 600), (2, 5, 12)))
PLAN = {
    "fixed": (THIN, [(1, 16, 1)]),
    "360M": (MIDDLE, FITTED_ON),
    "135M": (SMALL, TESTED_ON),
    "1.7B": (LARGE, TESTED_ON),
}
REPEATS = 5


def main(dtype: str) -> None:
    names, points, calls = [], [], []
    for name, (arch, grid) in PLAN.items():
        engine = random_engine(arch, "cpu", choose_dtype(dtype, "cpu"), "tuned")
        for batch, context, rows in grid:
            names.append(name)
            points.append(Point(arch.size, batch, context, rows))
            calls.append(engine.batched_call(causal_rows(context, rows, arch.vocab), context, batch))
    timings = settled_timings(calls, "cpu", REPEATS, engine.working_clock)
    timed: dict[str, list[Point]] = {name: [] for name in PLAN}
    for name, point, timing in zip(names, points, timings, strict=True):
        timed[name].append(point._replace(seconds=timing.ms / 1000))
    machine = fit(unfitted(engine), timed["fixed"] + timed["360M"])
    print(f"{sum(timing.busy for timing in timings)} of {len(timings)} timings were spoiled by other programs")
    for name, tested in (("135M", timed["135M"]), ("1.7B", timed["1.7B"]), ("Both", timed["135M"] + timed["1.7B"])):
        missed = errors(machine, tested)
        print(f"{name}: {len(missed)} calls, median error {statistics.median(missed):.1%}, worst {max(missed):.1%}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "float32")
