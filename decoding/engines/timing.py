"""This module times calls, and tells whether other programs spoiled a timing."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from decoding.core.cache import CallSize
from decoding.core.rows import Rows
from decoding.engines import hardware
from decoding.engines.engine import Engine

Clock = Callable[[], float]
CONTEXT = 256
"""Calls are timed after this many cached tokens, unless the caller says otherwise."""
ROW_COUNTS = (1, 2, 4, 8, 16, 32, 64)
SETTLED = 0.9  # Warming up ends when a round is no longer faster than this share of the one before.
MOST_WARM_UP_ROUNDS = 20
MOST_TRIES = 3  # While the machine is busy, a call is tried this many times for each timing that is wanted.
LEAST_WORKING_SHARE = 0.8
SHORTEST_WAIT = 0.002  # An idle machine takes this many seconds over its own chores now and then.
BUSY = "Other programs were using the processor, so these times are not to be trusted. Close them, and measure again."


def was_kept_waiting(seconds: float, seconds_working: float) -> bool:
    """Tell whether other programs held up a call. On a quiet machine, the calling thread works all through it.

    A program that only takes a share of the memory's bandwidth, such as another virtual machine, is not seen.
    """
    return seconds_working < LEAST_WORKING_SHARE * seconds - SHORTEST_WAIT


class Timing(NamedTuple):
    ms: float
    busy: bool
    """This is true if other programs spoiled the timing, however often it was tried."""


def settled_timings(
    calls: Sequence[Callable[[], object]],
    device: str,
    repeats: int,
    working_clock: Clock = time.perf_counter,
    most_seconds: float = float("inf"),
) -> list[Timing]:
    """Return each call's median time, once timings have settled. Calls take turns, so a slow spell hits them all.

    After `most_seconds` no further round begins, as long as each call has been timed twice.
    """
    deadline = time.perf_counter() + most_seconds

    def timed(call: Callable[[], object]) -> Timing:
        started, worked = time.perf_counter(), working_clock()
        call()
        hardware.synchronize(device)
        seconds = time.perf_counter() - started
        return Timing(1000 * seconds, was_kept_waiting(seconds, working_clock() - worked))

    before = float("inf")
    for _ in range(MOST_WARM_UP_ROUNDS):
        now = sum(timed(call).ms for call in calls)
        if now > SETTLED * before or now / 1000 > most_seconds / 5:
            break
        before = now
    tries: list[list[Timing]] = [[] for _ in calls]
    shuffler = random.Random(0)
    for rounds in range(MOST_TRIES * repeats):
        if rounds >= 2 and time.perf_counter() > deadline:
            break
        # Each round is shuffled, because a call is slowed by some of those that may come before it.
        for call, timings in shuffler.sample(list(zip(calls, tries, strict=True)), len(calls)):
            if sum(not timing.busy for timing in timings) < repeats:
                timings.append(timed(call))
    return [_median(timings, repeats) for timings in tries]


def _median(timings: list[Timing], wanted: int) -> Timing:
    """Return the median of the quiet timings, or of all if none was. It counts as busy if too few were quiet."""
    quiet = [ms for ms, busy in timings if not busy]
    usable = quiet or [ms for ms, _ in timings]
    return Timing(statistics.median(usable), busy=len(quiet) < min(wanted, len(timings) / 2))


def probe_text(positions: range, vocab: int) -> list[int]:
    """Return an arbitrary but fixed token for each position, for checks and timings on any vocabulary."""
    return [(1009 + 37 * position) % vocab for position in positions]


def causal_rows(first: int, count: int, vocab: int) -> Rows:
    """Return `count` causal rows of probe text, from position `first` on. All of them are read."""
    rows, positions = Rows(), range(first, first + count)
    rows.read += rows.add("draft", probe_text(positions, vocab), positions, sees=0, within="causal")
    return rows


def engine_costs(
    engine: Engine,
    vocab: int,
    row_counts: Sequence[int],
    repeats: int,
    context: int = CONTEXT,
    most_seconds: float = float("inf"),
) -> list[Timing]:
    """Time a call of each size after `context` cached tokens, with the logits of every row."""
    with engine.own_cache(context + max(row_counts), [CallSize(count, count, 0) for count in row_counts]) as cache:
        engine.forward(replace(causal_rows(0, context, vocab), read=[]), cache)
        cache.length, cache.calls = context, 1
        calls = [partial(engine.forward, causal_rows(context, count, vocab), cache) for count in row_counts]
        return settled_timings(calls, engine.device, repeats, engine.working_clock, most_seconds)
