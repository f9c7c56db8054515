"""A race: lanes share one model and take turns, and every step is streamed as plain data."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from decoding.errors import InputError
from decoding.models.catalog import Profile, aligned_profile
from decoding.models.model import Model
from decoding.races.runner import Runner, clear_memory_errors, warm_up
from decoding.races.settings import (
    DEFAULT_NEW_TOKENS,
    DEFAULT_SCHEDULES,
    LaneSettings,
    check_sampling,
    check_schedule,
    lane_settings,
)
from decoding.traces.reader import TRACE_FORMAT
from decoding.traces.recorder import Json, Recorder, Vocabulary
from decoding.traces.verdict import verdict

Events = Generator[Json, None, None]


@dataclass(frozen=True)
class RaceOptions:
    """What a person may choose. Nothing here is checked until `lanes`."""

    schedules: Sequence[str] = DEFAULT_SCHEDULES
    width: int | Mapping[str, int | None] | None = None
    """One W for every lane, or one for each schedule named; the rest get the model's default."""
    max_new_tokens: int = DEFAULT_NEW_TOKENS
    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0
    order: str = "ltr"
    max_rows: int | None = None

    def check(self) -> None:
        """Refuse what no model could run. An any-order model can do everything, so it stands in for them all."""
        self.lanes(aligned_profile(1))

    def lanes(self, profile: Profile) -> list[LaneSettings]:
        if isinstance(self.schedules, str) or not isinstance(self.schedules, Sequence):
            raise InputError(f"schedules must be a list such as ['ar', 'packed'], not {type(self.schedules).__name__}.")
        if not self.schedules:
            raise InputError("Choose at least one lane, as a list of schedules such as ['ar', 'packed'].")
        names = dict.fromkeys(map(check_schedule, self.schedules))
        widths = self.width if isinstance(self.width, Mapping) else dict.fromkeys(names, self.width)
        for name in widths:
            check_schedule(name)
        sampling = check_sampling(self.temperature, self.top_k, self.top_p, self.seed)
        return [
            lane_settings(
                profile,
                name,
                width=widths.get(name),
                max_new_tokens=self.max_new_tokens,
                sampling=sampling,
                order=self.order,
                max_rows=self.max_rows,
            )
            for name in names
        ]


@dataclass(frozen=True)
class RacePlan:
    """A checked race. It is plain data, so it can cross to a GPU worker process."""

    prompt: str | list[int]
    prompt_ids: list[int]
    lanes: list[LaneSettings]
    unknown_words: list[str]


def plan_race(model: Model, prompt: str | Sequence[int], options: RaceOptions) -> RacePlan:
    if not isinstance(model, Model):
        raise InputError(f"model must come from decoding.load(), and this is {type(model).__name__}.")
    lanes = options.lanes(model.profile)
    ids = model.prompt_ids(prompt, lanes[0].max_new_tokens)
    if isinstance(prompt, str):
        return RacePlan(prompt, ids, lanes, model.tokenizer.unknown_words(prompt))
    return RacePlan(ids, ids, lanes, [])


def run_race(model: Model, plan: RacePlan) -> Events:
    """Yields at least once a model call, so closing the generator stops the race within one."""
    for _ in warm_up(model, plan.prompt_ids, plan.lanes):
        yield {"event": "call"}
    with clear_memory_errors(), ExitStack() as caches:
        runners = [caches.enter_context(Runner(model, plan.prompt_ids, settings)) for settings in plan.lanes]
        recorders, vocabulary = [Recorder(runner.lane) for runner in runners], Vocabulary(model)
        summary = _header(model, plan)
        yield {"event": "start", "trace": _header(model, plan)}
        running = list(range(len(runners)))
        while running:
            # The lane that has used the least time goes next, so the live order is the true order.
            index = min(running, key=lambda lane: runners[lane].seconds)
            runner = runners[index]
            step = recorders[index].record(runner.advance(), runner.seconds)
            if step is None:
                yield {"event": "call"}
                continue
            yield {"event": "step", "lane": index, "step": step, "vocabulary": vocabulary.new_entries(step)}
            if runner.lane.finished:
                running.remove(index)
                result = asdict(runner.result())
                summary["lanes"][index] |= result
                yield {"event": "finish", "lane": index, "result": result}
    yield {"event": "verdict", "verdict": verdict(summary)}


def _header(model: Model, plan: RacePlan) -> Json:
    first = plan.lanes[0]
    order = "confidence" if any(lane.order == "confidence" for lane in plan.lanes) else "ltr"
    empty: Json = {"tokens": [], "text": "", "nfe": 0, "seconds": 0.0, "stop_reason": None}
    return {
        "format": TRACE_FORMAT,
        "recorded": datetime.now(UTC).isoformat(timespec="seconds"),
        "prompt": plan.prompt,
        "prompt_length": len(plan.prompt_ids),
        "unknown_words": plan.unknown_words,
        "model": model.describe(),
        "settings": asdict(first.sampling) | {"max_new_tokens": first.max_new_tokens, "order": order},
        "vocabulary": {},
        "lanes": [
            {"schedule": lane.schedule, "width": lane.width or None, "max_rows": lane.max_rows, **empty, "steps": []}
            for lane in plan.lanes
        ],
        "verdict": None,
    }
