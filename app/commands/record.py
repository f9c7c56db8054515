"""Remake the gallery's races and the figures of the lessons and the lab."""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import decoding
from app.commands import names, outputs, progress_bar
from decoding.assets import asset
from decoding.bench.tasks import task_items
from decoding.core.conversation import last_turn
from decoding.errors import unknown_name
from decoding.files import Json, packed_json
from decoding.lessons import teaching
from decoding.lessons.gallery import gallery, typical_problem
from decoding.lessons.monotonicity import measure_monotonicity
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions
from decoding.traces.lanes import describe_lanes
from decoding.training.lesson import learning_to_draft

FIGURES = ("by-hand", "sampling-lesson", "simulation", "theorem", "training")
"""These recordings are the data of lessons. All the others are the gallery's races."""
Load = Callable[..., decoding.Model]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=asset("recordings"), help="default: the shipped recordings")
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--only", type=names, help="some of the recordings, by name")


def run(options: argparse.Namespace) -> None:
    races = gallery()
    known = [*races, *FIGURES]
    wanted = options.only or known
    for name in wanted:
        if name not in known:
            raise unknown_name("recording", name, known)
    out = outputs.Outputs(options, options.out, ledger_in_folder=False)
    out.require_free(f"{name}.json.gz" for name in wanted)

    load = cache(decoding.load)  # Several recordings share a model.
    with progress_bar() as report:
        for number, name in enumerate(wanted):
            report(f"Recording {name}", number / len(wanted))
            content = _record(name, races, load)
            out.write({f"{name}.json.gz": packed_json(content)})
            print(f"{name}: {content['verdict']['headline'] if name in races else 'done'}")


def _record(name: str, races: dict[str, Json], load: Load) -> Any:
    match name:
        case "by-hand":
            return teaching.iterations_by_hand()
        case "sampling-lesson":
            return teaching.sampling_trials()
        case "training":
            return learning_to_draft()
        case "simulation":
            return _simulation()
        case "theorem":
            return _theorem(races["maths"], load)
    return _race(races[name], load)


def _simulation() -> Json:
    costs = [teaching.simulated_costs(quality) for quality in teaching.SIMULATED_QUALITIES]
    return {
        "lanes": describe_lanes([(schedule, None) for schedule in costs[0]]),
        "qualities": teaching.SIMULATED_QUALITIES,
        "widths": teaching.SIMULATED_WIDTHS,
        "costs": costs,
    }


def _theorem(race: Json, load: Load) -> Any:
    """Measure the theorem's figure on the model and the prompt of one of the gallery's races."""
    model = load(race["model"], dtype=race.get("dtype"))
    plan = plan_race(model, race["prompt"], RaceOptions(["packed"], width=8, max_new_tokens=64))
    *_, last_event = measure_monotonicity(model, plan)
    return last_event["result"]


def _race(race: Json, load: Load) -> Any:
    """Run one of the gallery's races. If it names no prompt, a typical classroom problem is chosen."""
    model = load(race["model"], dtype=race.get("dtype"))
    keywords = race.get("options", {})
    prompt = race.get("prompt")
    if prompt is None:
        problems = [last_turn(item.prompt) for item in task_items("classroom")]
        prompt = typical_problem(model, problems, RaceOptions(**keywords))
    return decoding.collect(decoding.race(model, prompt, **keywords))
