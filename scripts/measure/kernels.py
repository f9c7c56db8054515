"""A call of the CPU kernels against its rows, in float32 and in int8: a table of docs/performance.md.

    python -m scripts.measure.kernels [SHAPE ...]

All calls take turns, because a shared machine's bandwidth drifts from minute to minute. To time another path of the
kernels, name its features, as in NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma.
"""

import sys
from itertools import product

import torch

from decoding.costs.measuring import random_engine
from decoding.engines.timing import causal_rows, settled_timings
from decoding.network.shapes import shape_named

ROWS, CONTEXT, REPEATS = (1, 4, 9, 16, 32), 128, 25


def main(shape: str) -> None:
    arch = shape_named(shape)
    engines = [random_engine(arch, "cpu", dtype, "tuned") for dtype in (torch.float32, torch.int8)]
    cases = list(product(ROWS, engines))
    calls = [engine.batched_call(causal_rows(CONTEXT, rows, arch.vocab), CONTEXT, 1) for rows, engine in cases]
    timings = settled_timings(calls, "cpu", REPEATS, engines[0].working_clock)
    for first, engine in enumerate(engines):
        own = timings[first :: len(engines)]
        cells = (f"{rows}: {ms:.1f}{' (busy)' * busy}" for rows, (ms, busy) in zip(ROWS, own, strict=True))
        print(f"{shape}, {engine.dtype}, {engine.mode}. Rows and ms: {', '.join(cells)}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["smollm2-135m", "smollm2-1.7b"]:
        main(name)
