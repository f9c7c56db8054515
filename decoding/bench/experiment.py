"""The paper's protocol: every prompt through every lane, warmed up, in rotating order."""

import hashlib
import os
import platform
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version

import torch

from decoding import limits
from decoding.bench.provenance import code_versions, made_with
from decoding.bench.tasks import Item
from decoding.core.conversation import TODAY, last_turn
from decoding.core.profile import Profile
from decoding.core.schedule import Schedule
from decoding.core.settings import LaneSettings
from decoding.engines.hardware import processor_name
from decoding.errors import InputError
from decoding.files import Json
from decoding.models.drafters import prompt_mark
from decoding.models.model import Model
from decoding.prompts.wording import WORDING, without_maths_instruction
from decoding.races.runner import Run, cache_capacity, lane_calls
from decoding.races.settings import RaceOptions, shared_settings
from decoding.schedules import SCHEDULES

Key = tuple[int, str, int | None, int]
"""(prompt index, schedule, width, repeat): what makes a response unique."""
Baseline = Callable[[list[int], LaneSettings], Run]
"""Another library's decoder, timed beside ours."""

BENCHMARK_FORMAT = 1
MAX_REPEATS = 1000


@dataclass(frozen=True)
class Experiment:
    """Plain data, so that it can cross to a GPU worker process."""

    task: str
    items: dict[int, Item]
    """By index in the task or file; skipped prompts leave gaps."""
    lanes: list[LaneSettings]
    repeats: int
    run_code: bool
    skipped: list[Json]
    baselines: tuple[str, ...]
    asked: RaceOptions
    template_options: Json
    """Those that were asked for, with the date if the template reads one."""
    left_out: list[str]

    @property
    def total(self) -> int:
        return len(self.items) * self.repeats * (len(self.lanes) + len(self.baselines))


def sweep_widths(profile: Profile, schedule: Schedule) -> list[int]:
    """The paper's Table 3 (B = 8, 16, 32; Quadratic-SS from 4), extended downward for machines where rows cost more."""
    widths = [1, 2, 3, 4, 5, 6, 7, 8] if profile.masks else [2, 4, 8, 16] if profile.any_order else [3, 7, 15, 31]
    rows_grow_fast = schedule.drafts_past_width and schedule.max_rows is None
    widest = min(schedule.max_width(profile), (4 if profile.masks else 16) if rows_grow_fast else 31)
    return [width for width in widths if width <= widest]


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
) -> Experiment:
    """`sweep` runs each schedule at those widths, or at the usual ones if it is empty."""
    lanes = options.lanes(model.profile)
    if sweep is not None:
        swept = [
            replace(options, schedules=[lane.schedule], width=width).lanes(model.profile)[0]
            for lane in lanes
            for width in sweep or sweep_widths(model.profile, SCHEDULES[lane.schedule])
        ]
        lanes = list(dict.fromkeys(swept))
    asked_options = options.template_options()
    template_options = {} if options.raw else model.tokenizer.pinned(asked_options)
    kept, skipped, left_out, trained_on, foreign = {}, [], set(), 0, 0
    uses_the_drafter = any(SCHEDULES[lane.schedule].needs_drafter for lane in lanes)
    for index, item in enumerate(items):
        prompt = item.prompt
        if model.profile.any_order and isinstance(prompt, str) and not options.raw:
            prompt = without_maths_instruction(prompt)  # SetDLM's tokenizer adds the one that it was tuned on
        try:
            encoded = model.encoded(prompt, lanes[0].max_new_tokens, options.raw, template_options)
            if uses_the_drafter and not model.trained_on.isdisjoint([prompt_mark(encoded.ids), item.label]):
                trained_on += 1
                continue
            foreign += bool(encoded.unknown_words)
            kept[index] = replace(item, prompt=prompt)
            left_out.update(encoded.left_out)
        except InputError as error:
            skipped.append({"prompt_index": index, "reason": str(error)})
    if trained_on and not kept:
        raise InputError(
            f"The drafter was trained on all {trained_on:,} of the prompts that can be run, which would flatter it. "
            "Measure on prompts that it has not seen."
        )
    if not kept:
        raise InputError(f"No prompt can be run. The first: {skipped[0]['reason'] if skipped else 'there is none.'}")
    if foreign:
        left_out.add(
            f"Warning: {foreign} of these {len(kept)} prompts have words that this model does not know, so its answers "
            "to them may be nonsense."
        )
    if trained_on:
        left_out.add(
            f"The drafter was trained on {trained_on:,} of these {len(items):,} prompts. They are left out, because it "
            "does better on them than it would on new ones."
        )
    count = limits.whole_number("repeats", repeats, 1, MAX_REPEATS)
    notes, peers = sorted(left_out), tuple(baselines)
    return Experiment(task, kept, lanes, count, run_code, skipped, peers, options, template_options, notes)


def describe_experiment(model: Model, experiment: Experiment, row_costs: object = None) -> Json:
    """Return the contents of run.json. A folder is resumed only under equal `settings`.

    `row_costs` are the points of the model's cost curve, for a caller that has no device on which to measure them.
    """
    notes = model.describe()
    settings = {
        "model": notes["name"],
        "weights": model.weights_id,
        **{key: notes[key] for key in ("revision", "adapter", "hardware", "dtype")},
        "engine": type(model.engine).__name__,
        "task": experiment.task,
        "prompts": len(experiment.items),
        "prompts_sha256": hashlib.sha256(repr(sorted(experiment.items.items())).encode()).hexdigest(),
        "lanes": [[lane.schedule, lane.width or None, lane.max_rows] for lane in experiment.lanes],
        "baselines": list(experiment.baselines),
        **shared_settings(experiment.lanes),
        "repeats": experiment.repeats,
        "run_code": experiment.run_code,
        "raw": experiment.asked.raw or None,  # as in runs that were stored without this key
        "chat_template_kwargs": experiment.asked.template_options() or None,
    }
    versions = {name: _version(name) for name in ("packed-ss-explorer", "torch", "transformers", "numba")}
    machine = {"system": platform.platform(terse=True), "cores": os.cpu_count(), "threads": torch.get_num_threads()}
    machine["processor"] = processor_name(model.engine.device)
    return {
        "format": BENCHMARK_FORMAT,
        "settings": settings,
        "wording": WORDING,
        "made_with": made_with(model, experiment.lanes),
        "code": code_versions(model, experiment.lanes),
        "row_costs": row_costs or model.cost_curve.points,
        "model": notes,
        "environment": versions | machine | {"python": platform.python_version()},
        "skipped": experiment.skipped,
        "left_out": experiment.left_out,
        "total": experiment.total,
        **({TODAY: experiment.template_options[TODAY]} if TODAY in experiment.template_options else {}),
    }


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def response_key(response: Json) -> Key:
    return response["prompt_index"], response["schedule"], response["width"], response["repeat"]


def run_experiment(
    model: Model,
    experiment: Experiment,
    done: Container[Key] = (),
    rank: int = 0,
    ranks: int = 1,
    baselines: dict[str, Baseline] | None = None,
) -> Iterator[Json | None]:
    """Yields each response that is not yet `done`, and None after each model call.

    A rank takes whole prompts, so that comparisons stay on one device.
    """
    first = experiment.lanes[0]
    entrants = [(lane.schedule, lane) for lane in experiment.lanes]
    entrants += [(name, replace(first, schedule="ar", width=0, max_rows=None)) for name in experiment.baselines]
    for number, (index, item) in list(enumerate(experiment.items.items()))[rank::ranks]:
        ids: list[int] = []
        for repeat in range(experiment.repeats):
            seed = zlib.crc32(f"{first.sampling.seed}/{index}/{repeat}".encode())
            turn = (number // ranks + repeat) % len(entrants)
            for name, lane in entrants[turn:] + entrants[:turn]:
                if (index, name, lane.width or None, repeat) in done:
                    continue
                ids = ids or model.prompt_ids(
                    item.prompt, lane.max_new_tokens, experiment.asked.raw, experiment.template_options
                )
                settings = replace(lane, sampling=replace(lane.sampling, seed=seed))
                other = (baselines or {}).get(name)
                capacity = cache_capacity(model, ids, experiment.lanes)
                for run in [other(ids, settings)] if other else lane_calls(model, ids, settings, capacity):
                    place = {"prompt_index": index, "schedule": name, "repeat": repeat, "rank": rank}
                    yield _response(model, experiment, item, place, settings, run) if run else None


def _response(model: Model, experiment: Experiment, item: Item, place: Json, lane: LaneSettings, run: Run) -> Json:
    ours = place["schedule"] == lane.schedule  # and not another library's decoder
    return {
        "format": BENCHMARK_FORMAT,
        "model": model.name,
        "adapter": model.adapter,
        "task": experiment.task,
        **place,
        "title": SCHEDULES[lane.schedule].title if ours else place["schedule"].replace("-int8", " int8 (lossy)"),
        "engine": model.engine.mode if ours else None,
        "dtype": model.engine.dtype if ours else None,
        "prompt": last_turn(item.prompt),
        **({} if isinstance(item.prompt, str) else {"messages": item.prompt}),
        **({"raw": True} if experiment.asked.raw else {}),
        **({"chat_template_kwargs": experiment.template_options} if experiment.template_options else {}),
        "width": lane.width or None,
        "max_rows": lane.max_rows,
        **shared_settings([lane]),
        **{key: value for key, value in asdict(run).items() if key != "rows"},
        "rows_per_call": max(run.rows[1:], default=0),
        "correct": item.is_correct(run.text, experiment.run_code),
    }
