"""Plan and run the paper's protocol: every prompt goes through every lane, warmed up, and lanes rotate their turns."""

import hashlib
import os
import platform
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from typing import cast

import torch

from decoding import limits
from decoding.bench.provenance import code_versions, made_with
from decoding.bench.schema import BENCHMARK_FORMAT, Response, ResponseKey, RunNotes, Skipped
from decoding.bench.tasks import Item
from decoding.core.conversation import TODAY, last_turn
from decoding.core.profile import Profile
from decoding.core.schedule import Schedule
from decoding.core.settings import LaneSettings
from decoding.engines.hardware import processor_name
from decoding.errors import InputError
from decoding.files import Json
from decoding.models.drafters import prompt_mark
from decoding.models.model import Encoded, Model
from decoding.prompts.wording import WORDING, without_maths_instruction
from decoding.races.runner import Run, cache_capacity, lane_calls
from decoding.races.settings import RaceOptions, shared_settings
from decoding.schedules import SCHEDULES

Baseline = Callable[[list[int], LaneSettings], Run]
"""A baseline is another library's decoder, timed beside ours. It is given a prompt's ids and the settings."""

MAX_REPEATS = 1000


@dataclass(frozen=True)
class Experiment:
    """This is a checked benchmark. It is plain data, so that it can cross to a GPU worker process."""

    task: str
    items: dict[int, Item]
    """These are the items to run, by their index in the task or file. Skipped prompts leave gaps."""
    prompt_ids: dict[int, list[int]]
    """This holds each item's prompt as the model gets it, under the same index."""
    lanes: list[LaneSettings]
    repeats: int
    run_code: bool
    skipped: list[Skipped]
    baselines: tuple[str, ...]
    asked: RaceOptions
    template_options: Json
    """These are the options that were asked for, with the date if the template reads one."""
    left_out: list[str]
    """These sentences tell the user about prompts, or parts of them, that the model does not get."""

    @property
    def total(self) -> int:
        """The finished run has this many responses."""
        return len(self.items) * self.repeats * (len(self.lanes) + len(self.baselines))


def sweep_widths(profile: Profile, schedule: Schedule) -> list[int]:
    """Return the usual widths of a sweep.

    They are the paper's Table 3 (B = 8, 16, 32; Quadratic-SS from 4), with narrower ones for machines where rows cost
    more. A schedule whose rows grow with the square of the width stops sooner.
    """
    if profile.masks:  # One of our drafters has only a few masks.
        widths, widest_if_quadratic = [1, 2, 3, 4, 5, 6, 7, 8], 4
    elif profile.any_order:
        widths, widest_if_quadratic = [2, 4, 8, 16], 16
    else:
        widths, widest_if_quadratic = [3, 7, 15, 31], 16
    widest = schedule.max_width(profile)
    if schedule.drafts_past_width and schedule.max_rows is None:
        widest = min(widest, widest_if_quadratic)
    return [width for width in widths if width <= widest]


def _lanes(profile: Profile, options: RaceOptions, sweep: Sequence[int] | None) -> list[LaneSettings]:
    lanes = options.lanes(profile)
    if sweep is None:
        return lanes
    swept = []
    for lane in lanes:
        for width in sweep or sweep_widths(profile, SCHEDULES[lane.schedule]):
            swept.append(replace(options, schedules=[lane.schedule], width=width).lanes(profile)[0])
    return list(dict.fromkeys(swept))  # A schedule that has no width runs once.


def plan_experiment(
    model: Model,
    task: str,
    items: Sequence[Item],
    options: RaceOptions,
    *,
    repeats: int = 1,
    sweep: Sequence[int] | None = None,
    run_code: bool = False,
    baselines: Sequence[str] = (),
    today: str | None = None,
) -> Experiment:
    """Settle the lanes, and make ids of each prompt. A prompt that cannot or should not be run is left out.

    `sweep` runs each schedule at those widths, or at the usual ones if it is empty. `today` is the date for a chat
    template that reads one: a resumed run passes the date on which it began, so that its prompts stay the same.
    """
    lanes = _lanes(model.profile, options, sweep)
    asked_options = options.template_options()
    template_options = {} if options.raw else model.tokenizer.pinned(asked_options)
    if today is not None:
        template_options = template_options | {TODAY: today}
    uses_the_drafter = any(SCHEDULES[lane.schedule].needs_drafter for lane in lanes)

    kept: dict[int, Item] = {}
    encodings: dict[int, Encoded] = {}
    skipped: list[Skipped] = []
    trained_on = 0
    for index, item in enumerate(items):
        prompt = item.prompt
        if model.profile.any_order and isinstance(prompt, str) and not options.raw:
            prompt = without_maths_instruction(prompt)  # SetDLM's tokenizer adds the one that it was tuned on.
        try:
            encoded = model.encoded(prompt, lanes[0].max_new_tokens, options.raw, template_options)
        except InputError as error:
            skipped.append({"prompt_index": index, "reason": str(error)})
            continue
        if uses_the_drafter and not model.trained_on.isdisjoint([prompt_mark(encoded.ids), item.label]):
            trained_on += 1
            continue
        kept[index] = replace(item, prompt=prompt)
        encodings[index] = encoded
    if not kept:
        raise _nothing_to_run(skipped, trained_on)

    return Experiment(
        task=task,
        items=kept,
        prompt_ids={index: encoded.ids for index, encoded in encodings.items()},
        lanes=lanes,
        repeats=limits.whole_number("repeats", repeats, 1, MAX_REPEATS),
        run_code=run_code,
        skipped=skipped,
        baselines=tuple(baselines),
        asked=options,
        template_options=template_options,
        left_out=_left_out(list(encodings.values()), trained_on, len(items)),
    )


def _nothing_to_run(skipped: list[Skipped], trained_on: int) -> InputError:
    if trained_on:
        return InputError(
            f"The drafter was trained on all {trained_on:,} of the prompts that can be run, which would flatter it. "
            "Measure on prompts that it has not seen."
        )
    reason = skipped[0]["reason"] if skipped else "there is none."
    return InputError(f"No prompt can be run. The first: {reason}")


def _left_out(kept: list[Encoded], trained_on: int, given: int) -> list[str]:
    """Word what the model does not get. Of the `given` prompts, the drafter was trained on `trained_on`."""
    sentences = {sentence for encoded in kept for sentence in encoded.left_out}
    if with_unknown_words := sum(bool(encoded.unknown_words) for encoded in kept):
        sentences.add(
            f"Warning: {with_unknown_words} of these {len(kept)} prompts have words that this model does not know, "
            "so its answers to them may be nonsense."
        )
    if trained_on:
        sentences.add(
            f"The drafter was trained on {trained_on:,} of these {given:,} prompts. They are left out, because it "
            "does better on them than it would on new ones."
        )
    return sorted(sentences)


def describe_experiment(model: Model, experiment: Experiment, row_costs: Sequence[object] = ()) -> RunNotes:
    """Return the contents of run.json. A folder is resumed only under equal `settings`.

    `row_costs` are the points of the model's cost curve, for a caller that has no device on which to measure them.
    """
    model_notes = model.describe()
    settings = {
        "model": model_notes["name"],
        "weights": model.weights_id,
        "revision": model_notes["revision"],
        "adapter": model_notes["adapter"],
        "hardware": model_notes["hardware"],
        "dtype": model_notes["dtype"],
        "engine": type(model.engine).__name__,
        "task": experiment.task,
        "prompts": len(experiment.items),
        "prompts_sha256": hashlib.sha256(repr(sorted(experiment.items.items())).encode()).hexdigest(),
        "lanes": [[lane.schedule, lane.width or None, lane.max_rows] for lane in experiment.lanes],
        "baselines": list(experiment.baselines),
        **shared_settings(experiment.lanes),
        "repeats": experiment.repeats,
        "run_code": experiment.run_code,
        # These two are None when unused, so that they equal those of a run that was stored without them.
        "raw": experiment.asked.raw or None,
        "chat_template_kwargs": experiment.asked.template_options() or None,
    }
    run: RunNotes = {
        "format": BENCHMARK_FORMAT,
        "settings": settings,
        "wording": WORDING,
        "made_with": made_with(model, experiment.lanes),
        "code": code_versions(model, experiment.lanes),
        "row_costs": list(row_costs or model.cost_curve.points),
        "model": dict(model_notes),
        "environment": _environment(model),
        "skipped": experiment.skipped,
        "left_out": experiment.left_out,
        "total": experiment.total,
    }
    if TODAY in experiment.template_options:
        run["today"] = experiment.template_options[TODAY]
    return run


def _environment(model: Model) -> Json:
    return {
        **{name: _version(name) for name in ("packed-ss-explorer", "torch", "transformers", "numba")},
        "system": platform.platform(terse=True),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "processor": processor_name(model.engine.device),
        "python": platform.python_version(),
    }


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def run_experiment(
    model: Model,
    experiment: Experiment,
    done: Container[ResponseKey] = (),
    rank: int = 0,
    ranks: int = 1,
    baselines: dict[str, Baseline] | None = None,
) -> Iterator[Response | None]:
    """Yield each response that is not yet `done`. Yield None after each model call, so that the caller can stop.

    This process is number `rank` of `ranks`. It takes whole prompts, so that comparisons stay on one device.
    """
    baselines = baselines or {}
    first = experiment.lanes[0]
    plain = replace(first, schedule="ar", width=0, max_rows=None)
    entrants = [(lane.schedule, lane) for lane in experiment.lanes] + [(name, plain) for name in experiment.baselines]
    for prompts_before, index in enumerate(list(experiment.items)[rank::ranks]):
        ids = experiment.prompt_ids[index]
        for repeat in range(experiment.repeats):
            # Each answer has its own seed, so a run gives the same answers however it is split or resumed.
            seed = zlib.crc32(f"{first.sampling.seed}/{index}/{repeat}".encode())
            goes_first = (prompts_before + repeat) % len(entrants)
            for name, lane in entrants[goes_first:] + entrants[:goes_first]:
                key = ResponseKey(index, name, lane.width or None, repeat)
                if key in done:
                    continue
                settings = replace(lane, sampling=replace(lane.sampling, seed=seed))
                if name in baselines:
                    yield _response(model, experiment, key, rank, settings, baselines[name](ids, settings))
                    continue
                capacity = cache_capacity(model, ids, experiment.lanes)
                for run in lane_calls(model, ids, settings, capacity):
                    yield _response(model, experiment, key, rank, settings, run) if run else None


def _response(
    model: Model, experiment: Experiment, key: ResponseKey, rank: int, lane: LaneSettings, run: Run
) -> Response:
    item = experiment.items[key.prompt_index]
    is_ours = key.schedule == lane.schedule  # A baseline has its own name, and the settings of plain decoding.
    response: Json = {
        "format": BENCHMARK_FORMAT,
        "model": model.name,
        "adapter": model.adapter,
        "task": experiment.task,
        "prompt_index": key.prompt_index,
        "schedule": key.schedule,
        "repeat": key.repeat,
        "rank": rank,
        "title": SCHEDULES[lane.schedule].title if is_ours else key.schedule.replace("-int8", " int8 (lossy)"),
        "engine": model.engine.mode if is_ours else None,
        "dtype": model.engine.dtype if is_ours else None,
        "prompt": last_turn(item.prompt),
    }
    if not isinstance(item.prompt, str):
        response["messages"] = item.prompt
    if experiment.asked.raw:
        response["raw"] = True
    if experiment.template_options:
        response["chat_template_kwargs"] = experiment.template_options
    response |= {"width": key.width, "max_rows": lane.max_rows, **shared_settings([lane]), **asdict(run)}
    rows_of_each_call = response.pop("rows")
    response["rows_per_call"] = max(rows_of_each_call[1:], default=0)
    response["correct"] = item.is_correct(run.text, experiment.run_code)
    return cast(Response, response)
