"""Timing calls, and telling whether other programs spoiled a timing."""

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
ROW_COUNTS = (1, 2, 4, 8, 16, 32, 64)
SETTLED = 0.9  # warming up ends when a round is no longer faster than this share of the one before
MOST_WARM_UP_ROUNDS = 20
MOST_TRIES = 3  # for each timing that is wanted, while the machine is busy
LEAST_WORKING_SHARE = 0.8
SHORTEST_WAIT = 0.002  # seconds; an idle machine takes this long over its own chores now and then
BUSY = "Other programs were using the processor, so these times are not to be trusted. Close them, and measure again."


def was_kept_waiting(seconds: float, seconds_working: float) -> bool:
    """On a quiet machine the thread that makes a call works all through it.

    A program that only takes a share of the memory's bandwidth, such as another virtual machine, is not seen.
    """
    return seconds_working < LEAST_WORKING_SHARE * seconds - SHORTEST_WAIT


class Timing(NamedTuple):
    ms: float
    busy: bool
    """Whether other programs spoiled it, however often it was tried."""


def settled_timings(
    calls: Sequence[Callable[[], object]],
    device: str,
    repeats: int,
    working_clock: Clock = time.perf_counter,
    most_seconds: float = float("inf"),
) -> list[Timing]:
    """The median time of each call, once timings have settled. They take turns, so that a slow spell hits them all.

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
        # In a new order each round, because a call is slowed by some of those that may come before it.
        for call, timings in shuffler.sample(list(zip(calls, tries, strict=True)), len(calls)):
            if sum(not timing.busy for timing in timings) < repeats:
                timings.append(timed(call))
    return [_median(timings, repeats) for timings in tries]


def _median(timings: list[Timing], wanted: int) -> Timing:
    quiet = [ms for ms, busy in timings if not busy]
    return Timing(statistics.median(quiet or [ms for ms, _ in timings]), len(quiet) < min(wanted, len(timings) / 2))


def probe_text(positions: range, vocab: int) -> list[int]:
    """For checks and timings, which need some tokens of any vocabulary."""
    return [(1009 + 37 * position) % vocab for position in positions]


def causal_rows(first: int, count: int, vocab: int) -> Rows:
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
    """A call of each size after `context` cached tokens, with the logits of every row."""
    with engine.own_cache(context + max(row_counts), [CallSize(count, count, 0) for count in row_counts]) as cache:
        engine.forward(replace(causal_rows(0, context, vocab), read=[]), cache)
        cache.length, cache.calls = context, 1
        calls = [partial(engine.forward, causal_rows(context, count, vocab), cache) for count in row_counts]
        return settled_timings(calls, engine.device, repeats, engine.working_clock, most_seconds)
