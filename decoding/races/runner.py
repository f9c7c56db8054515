"""Drives one lane's schedule, call by call, under the lane's own clock."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

import torch

from decoding.core.lane import Call, Lane
from decoding.errors import RunError
from decoding.models.model import Model
from decoding.races.settings import LaneSettings
from decoding.schedules import SCHEDULES
from decoding.schedules.shapes import largest_shapes

WARM_UP_CALLS = 4
WARM_UP_PROMPT = 8


@dataclass(frozen=True)
class Run:
    tokens: list[int]
    """The new token ids, the stop token included."""
    text: str
    nfe: int
    seconds: float
    """Prefill, model calls and token selection, device-synchronised."""
    model_seconds: float
    """The part of `seconds` spent inside forward passes."""
    rows: list[int]
    """Rows evaluated by each call, prefill first."""
    stop_reason: str
    """Either "eos" or "length"."""


@contextmanager
def clear_memory_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate memory" not in str(error):
            raise
        raise RunError(
            "Out of memory. Use a shorter prompt, fewer new tokens, fewer lanes or a smaller width."
        ) from None


class Runner:
    """A context manager: it holds the lane's cache."""

    def __init__(self, model: Model, prompt: Sequence[int], settings: LaneSettings, room: int | None = None) -> None:
        shapes = largest_shapes(model.layout, settings)
        # The spare width holds tokens that an out-of-order stop marker sends through again.
        room = (
            (room or len(prompt) + settings.max_new_tokens) + max(shape.rows for shape in shapes) + settings.width + 2
        )
        with clear_memory_errors():
            self.cache = model.engine.new_cache(room, shapes)
        self.lane = Lane(model, prompt, settings, self.cache)
        self.seconds = 0.0
        self.rows: list[int] = []
        self._model = model
        self._calls = SCHEDULES[settings.schedule](self.lane)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self._model.engine.release(self.cache)

    def __iter__(self) -> Iterator[Call]:
        while not self.lane.finished:
            yield self.advance()

    def advance(self) -> Call:
        """Make one model call."""
        with clear_memory_errors():
            started = time.perf_counter()
            call = next(self._calls)
            self._model.engine.settle(self.cache)
            self.seconds += time.perf_counter() - started
        self.rows.append(len(call.plan.rows))
        return call

    def result(self) -> Run:
        output = self.lane.output
        tokens = output.in_order()
        text = self._model.tokenizer.decode(tokens[: len(tokens) - output.marker_length])
        reason = "eos" if output.marker_length else "length"
        return Run(tokens, text, len(self.rows), self.seconds, self.cache.model_seconds, self.rows, reason)


def warm_up(model: Model, prompt: Sequence[int], lanes: Sequence[LaneSettings]) -> Iterator[Call]:
    """Run each kind of lane briefly, off the clock, so that whichever goes first pays for nothing."""
    on_gpu = model.engine.device != "cpu"
    for index, settings in enumerate(lanes):
        kind = (settings.schedule, settings.width, settings.order, settings.sampling.greedy, model.adapter)
        whole_prompt = on_gpu and index == 0  # a GPU also picks kernels and grows its pool for each prompt length
        if kind not in model.warmed or whole_prompt:
            brief, room = replace(settings, max_new_tokens=64), len(prompt) + max(64, settings.max_new_tokens)
            with Runner(model, prompt if whole_prompt else prompt[:WARM_UP_PROMPT], brief, room) as runner:
                yield from islice(runner, WARM_UP_CALLS)
            model.warmed.add(kind)


def lane_calls(model: Model, prompt: Sequence[int], settings: LaneSettings) -> Iterator[Run | None]:
    """Yields None after each call, which is a chance to stop, and then the result."""
    yield from (None for _ in warm_up(model, prompt, [settings]))
    with Runner(model, prompt, settings) as runner:
        yield from (None for _ in runner)
        result = runner.result()
    yield result


def run_lane(model: Model, prompt: Sequence[int], settings: LaneSettings) -> Run:
    return next(filter(None, lane_calls(model, prompt, settings)))
