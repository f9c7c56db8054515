"""Drive one lane's schedule, call by call, under the lane's own clock."""

import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice

from decoding.core.cache import Cache, CallSize
from decoding.core.draft_model import DraftModel
from decoding.core.lane import Call, Lane
from decoding.core.settings import LaneSettings
from decoding.engines.hardware import explain_device_errors
from decoding.engines.timing import was_kept_waiting
from decoding.errors import RunError
from decoding.limits import MAX_IDLE_CALLS
from decoding.models.model import Model
from decoding.races.tally import Tally
from decoding.schedules import schedule_named
from decoding.traces.schema import AfterPrompt, StopReason

WARM_UP_CALLS = 4
WARM_UP_PROMPT = 8
WARM_UP_TOKENS = 64
SHORTEST_JUDGED = 0.1
"""A run of fewer seconds is never called busy, because Windows counts a thread's time in steps of 16 ms."""
WORTH_A_SHAPE = 0.93
"""A smaller call gets its own padded shape if it costs less than this share of the lane's largest call."""
DRAFT_CALL = CallSize(rows=2, base=2, drafting=0)
"""A draft model's largest call follows a draft that passed whole, and holds its last token and the bonus."""


@dataclass(frozen=True)
class Run:
    """A run is the result of one lane: its answer, and the calls and time that it took."""

    tokens: list[int]
    """These are the new token ids, the stop token included."""
    text: str
    nfe: int
    """This is the number of calls of the main model, the prompt's included."""
    seconds: float
    """This time covers prefill, model calls and token selection, and is synchronised with the device."""
    model_seconds: float
    """This part of `seconds` was spent inside forward passes."""
    rows: list[int]
    """This lists the number of rows in each call, the prompt's first."""
    stop_reason: StopReason
    tuned_calls: int = 0
    """This many calls took the engine's fast path: a replayed graph, or the compiled CPU kernels."""
    draft_calls: int = 0
    """A draft model made this many calls, which `nfe` does not count."""
    draft_seconds: float = 0.0
    """This part of `seconds` was spent inside the draft model's calls."""
    first_token_seconds: float | None = None
    planning_seconds: float = 0.0
    """The schedule's own code took this part of `seconds`, apart from calling, verifying and committing."""
    drafted: int = 0
    accepted: int = 0
    reached: list[int] = field(default_factory=list)
    """Entry i counts the drafts whose token i was tested. So the first counts the calls that had a draft."""
    passed: list[int] = field(default_factory=list)
    """Entry i counts the drafts whose token i was accepted."""
    busy: bool = False
    """True means that other programs kept the lane waiting, so that its times are too long."""
    after_prompt: AfterPrompt | None = field(default=None, repr=False)


def call_sizes(model: Model, settings: LaneSettings) -> list[CallSize]:
    """Return the sizes of call that the engine will get. With the LoRA off, all rows use the base weights."""
    sizes = schedule_named(settings.schedule).largest_calls(model.layout, settings)
    if not model.adapter:
        sizes = [CallSize(size.rows, size.rows, 0) for size in sizes]
    if not model.engine.pads_calls:
        return sizes
    # Where rows are dear, as on a small GPU, a small call must not be padded to the lane's largest.
    costs = model.cost_curve.up_to(max(size.rows for size in sizes))
    return sizes + [
        CallSize(rows, min(rows, size.base), min(rows, size.drafting))
        for size in sizes
        for rows, _ in model.cost_curve.points
        if rows < size.rows and costs[rows] < WORTH_A_SHAPE * costs[size.rows]
    ]


def cache_capacity(model: Model, prompt: Sequence[int], lanes: Sequence[LaneSettings]) -> int:
    """Return one capacity for all the lanes that are compared, so that their graphs attend over the same spans."""
    # Beyond the text, a call writes its own rows. The prompt's call may add a draft's width and two more.
    spare = max(size.rows + lane.width + 2 for lane in lanes for size in call_sizes(model, lane))
    return len(prompt) + max(WARM_UP_TOKENS, *(lane.max_new_tokens for lane in lanes)) + spare


class Runner:
    """A runner advances one lane, and times it. Use it in a `with` block, which frees the lane's caches at the end."""

    def __init__(self, model: Model, prompt: Sequence[int], settings: LaneSettings, capacity: int = 0) -> None:
        self.schedule = schedule_named(settings.schedule)
        sizes = call_sizes(model, settings)
        capacity = capacity or cache_capacity(model, prompt, [settings])
        draft_model = model.draft_model if self.schedule.needs_draft_model else None
        with explain_device_errors(), ExitStack() as caches:
            self.cache = caches.enter_context(model.engine.own_cache(capacity, sizes))
            self._draft_cache = Cache(None)
            if draft_model:
                self._draft_cache = caches.enter_context(draft_model.engine.own_cache(capacity, [DRAFT_CALL]))
            self.lane = Lane(
                model,
                prompt,
                settings,
                self.cache,
                most_rows=max(size.rows for size in sizes),
                with_confidence=self.schedule.needs_confidence or settings.order == "confidence",
            )
            self._caches = caches.pop_all()
        if draft_model:
            self.lane.draft_model = DraftModel(
                draft_model, self._draft_cache, weakref.proxy(self.lane), model.draft_cost
            )
        self.seconds = 0.0
        """The lane has used this many seconds of its own so far."""
        self.planning = 0.0
        """The schedule's own code took this many seconds before the last call."""
        self._has_draft_model = draft_model is not None
        self._first_token_seconds = self._planning_seconds = self._working_seconds = 0.0
        self._tally = Tally()
        self.rows: list[int] = []
        self._model = model
        self._idle_calls = 0
        self._calls = self._all_calls()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self._caches.close()

    def __iter__(self) -> Iterator[Call]:
        while not self.lane.finished:
            yield self.advance()

    def _all_calls(self) -> Iterator[Call]:
        if self.lane.layout.any_order:  # In this layout the prompt's call predicts nothing, whatever the schedule.
            yield self.lane.step(None)
        yield from self.schedule.decode(self.lane) or ()

    def advance(self) -> Call:
        """Make one model call."""
        engine = self._model.engine
        accounted = self._accounted_seconds()
        with explain_device_errors():
            working = engine.working_clock()
            started = time.perf_counter()
            call = next(self._calls, None)
            planned = time.perf_counter()
            engine.settle(self.cache)
            self.seconds += time.perf_counter() - started
            self._working_seconds += engine.working_clock() - working
            draft_calls = self.lane.draft_model.take_calls() if self._has_draft_model else ()
        self.planning = max(0.0, planned - started - (self._accounted_seconds() - accounted))
        # These rules keep a plug-in's NFE true, and its race finite.
        if not isinstance(call, Call) or not call.verified or self.cache.calls != len(self.rows) + 1:
            raise RunError(
                f"The schedule '{self.schedule.name}' must yield every call, once, after verifying it, "
                "until lane.finished."
            )
        self._idle_calls = 0 if call.emitted else self._idle_calls + 1
        if self._idle_calls > MAX_IDLE_CALLS:
            raise RunError(
                f"The schedule '{self.schedule.name}' made {self._idle_calls} calls in a row that added no token."
            )
        call.draft_calls = draft_calls
        self._count(call)
        return call

    def _accounted_seconds(self) -> float:
        return self.lane.seconds_in_moves + self._draft_cache.model_seconds

    def _count(self, call: Call) -> None:
        self.rows.append(len(call.plan.rows))
        self._planning_seconds += self.planning
        self._tally.add(call, self.planning)
        if self.lane.output.tokens and not self._first_token_seconds:
            self._first_token_seconds = self.seconds

    def result(self) -> Run:
        output, cache = self.lane.output, self.cache
        tokens = output.in_order()
        text = self._model.tokenizer.decode(tokens[: len(tokens) - output.marker_length])
        reason: StopReason = "eos" if output.marker_length else "length"
        return Run(
            tokens=tokens,
            text=text,
            nfe=cache.calls,
            seconds=self.seconds,
            model_seconds=cache.model_seconds,
            rows=self.rows,
            stop_reason=reason,
            tuned_calls=cache.tuned_calls,
            draft_calls=self._draft_cache.calls,
            draft_seconds=self._draft_cache.model_seconds,
            first_token_seconds=self._first_token_seconds,
            planning_seconds=self._planning_seconds,
            drafted=self._tally.drafted,
            accepted=sum(self._tally.passed),
            reached=self._tally.reached,
            passed=self._tally.passed,
            after_prompt=self._tally.after_prompt(),
            busy=self.seconds > SHORTEST_JUDGED and was_kept_waiting(self.seconds, self._working_seconds),
        )


def warm_up(model: Model, prompt: Sequence[int], lanes: Sequence[LaneSettings], capacity: int) -> Iterator[Call]:
    """Run each kind of lane briefly, off the clock, so that whichever goes first pays for nothing."""
    on_gpu = model.engine.device != "cpu"
    for index, settings in enumerate(lanes):
        kind = (settings.schedule, settings.width, settings.order, settings.sampling.greedy, model.adapter)
        # A GPU also picks kernels and grows its pool of memory for each length of prompt.
        whole_prompt = on_gpu and index == 0
        if kind not in model.warmed or whole_prompt:
            text = prompt if whole_prompt else prompt[:WARM_UP_PROMPT]
            brief = replace(settings, max_new_tokens=min(WARM_UP_TOKENS, model.context - len(text)))
            with Runner(model, text, brief, capacity) as runner:
                yield from islice(runner, WARM_UP_CALLS)
            model.warmed.add(kind)


def lane_calls(model: Model, prompt: Sequence[int], settings: LaneSettings, capacity: int) -> Iterator[Run | None]:
    """Run one lane. Yield None after each call, which gives the caller a chance to stop, and then the result."""
    yield from (None for _ in warm_up(model, prompt, [settings], capacity))
    with Runner(model, prompt, settings, capacity) as runner:
        yield from (None for _ in runner)
        result = runner.result()
    yield result


def run_lane(model: Model, prompt: Sequence[int], settings: LaneSettings) -> Run:
    """Warm a lane up, and run it to its end."""
    calls = lane_calls(model, prompt, settings, cache_capacity(model, prompt, [settings]))
    return next(run for run in calls if run is not None)


def tokens_per_call(runs: Sequence[Run]) -> float:
    return sum(len(run.tokens) for run in runs) / sum(run.nfe for run in runs)
