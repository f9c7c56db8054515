"""In a race, lanes share one model and take turns, and every step is streamed as plain data."""

from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import cast

from decoding.core.conversation import Prompt, as_messages, last_turn
from decoding.core.settings import LaneSettings
from decoding.engines.hardware import explain_device_errors
from decoding.errors import InputError
from decoding.files import Json
from decoding.models.model import Encoded, Model
from decoding.prompts.checking import checked_prompt, is_conversation
from decoding.races.runner import Runner, cache_capacity, warm_up
from decoding.races.settings import RaceOptions, shared_settings
from decoding.traces.events import Event, apply_event
from decoding.traces.lanes import describe_lanes, oldest_format
from decoding.traces.recorder import Recorder, Vocabulary
from decoding.traces.schema import LaneResult, LaneTrace, Trace
from decoding.traces.verdict import verdict

Events = Generator[Event, None, None]


@dataclass(frozen=True)
class RacePlan:
    """A plan is a race that has been checked. It is plain data, so it can cross to a GPU worker process."""

    prompt: Prompt | None
    """It is None if the prompt was given as token ids."""
    encoded: Encoded
    lanes: list[LaneSettings]
    raw: bool = False


def plan_race(model: Model, prompt: object, options: RaceOptions) -> RacePlan:
    """Check the prompt and the options, and have the model encode the prompt. Every race begins here."""
    if not isinstance(model, Model):
        raise InputError(f"model must come from decoding.load(), and this is {type(model).__name__}.")
    checked = None
    if isinstance(prompt, str) or is_conversation(prompt):
        checked = checked_prompt(prompt, options.raw is True)
    template_options = options.template_options()
    lanes = options.lanes(model.profile)
    if checked is None:  # The prompt should be a list of token ids.
        return RacePlan(None, Encoded(model.checked_ids(prompt, lanes[0].max_new_tokens)), lanes)
    encoded = model.encoded(checked, lanes[0].max_new_tokens, options.raw, template_options)
    return RacePlan(checked, encoded, lanes, options.raw)


def run_race(model: Model, plan: RacePlan) -> Events:
    """Run a race, and yield an event for every model call, so that closing the generator stops it within one."""
    capacity = cache_capacity(model, plan.encoded.ids, plan.lanes)
    for _ in warm_up(model, plan.encoded.ids, plan.lanes, capacity):
        yield {"event": "call"}
    with explain_device_errors(), ExitStack() as caches:
        runners = []
        for settings in plan.lanes:
            runners.append(caches.enter_context(Runner(model, plan.encoded.ids, settings, capacity)))
        recorders = [Recorder(runner.lane, runner.schedule.kind) for runner in runners]
        vocabulary = Vocabulary(model)
        summary = _empty_trace(model, plan)  # It gets each lane's result, which is all that the verdict needs.
        yield {"event": "start", "trace": _empty_trace(model, plan)}
        running = list(range(len(runners)))
        while running:
            # The lane that has used the least time goes next, so the live order is the true order.
            index = min(running, key=lambda lane: runners[lane].seconds)
            runner = runners[index]
            step = recorders[index].record(runner.advance(), runner.seconds, runner.planning)
            if step is None:
                yield {"event": "call"}
                continue
            yield {
                "event": "step",
                "lane": index,
                "step": step,
                "vocabulary": vocabulary.new_entries(step),
                "tuned_calls": runner.cache.tuned_calls,
            }
            if runner.lane.finished:
                running.remove(index)
                result = cast(LaneResult, asdict(runner.result()))
                finish: Event = {"event": "finish", "lane": index, "result": result}
                apply_event(summary, finish)
                yield finish
    yield {"event": "verdict", "verdict": verdict(summary)}


def _empty_trace(model: Model, plan: RacePlan) -> Trace:
    entrants = [(lane.schedule, lane.width or None) for lane in plan.lanes]
    lanes: list[LaneTrace] = [
        {
            **description,  # type: ignore[typeddict-item]
            "schedule": lane.schedule,
            "width": lane.width or None,
            "max_rows": lane.max_rows,
            "tokens": [],
            "text": "",
            "nfe": 0,
            "tuned_calls": 0,
            "seconds": 0.0,
            "model_seconds": 0.0,
            "rows": [],
            "stop_reason": None,
            "steps": [],
        }
        for lane, description in zip(plan.lanes, describe_lanes(entrants), strict=True)
    ]
    trace: Trace = {
        "format": oldest_format(entrants, as_messages(plan.prompt or "")),
        "recorded": datetime.now(UTC).isoformat(timespec="seconds"),
        "prompt": plan.encoded.ids if plan.prompt is None else last_turn(plan.prompt),
        "model_input": b"".join(map(model.tokenizer.token_bytes, plan.encoded.ids)).decode(errors="replace"),
        "prompt_length": len(plan.encoded.ids),
        "unknown_words": plan.encoded.unknown_words,
        "model": model.describe(),
        "settings": shared_settings(plan.lanes),
        "vocabulary": {},
        "lanes": lanes,
        "verdict": None,
    }
    messages = plan.prompt if isinstance(plan.prompt, list) else None
    optional: Json = {
        "messages": messages,
        "raw": plan.raw,
        "chat_template_kwargs": plan.encoded.options,
        "left_out": plan.encoded.left_out,
    }
    return cast(Trace, trace | {key: value for key, value in optional.items() if value})
