"""Remake the gallery's races and the figures of the lessons and the lab."""

import argparse
from functools import cache
from pathlib import Path
from typing import Any

import decoding
from app.commands import names, outputs, progress_bar
from decoding.assets import asset
from decoding.bench.tasks import task_items
from decoding.core.conversation import last_turn
from decoding.errors import unknown_name
from decoding.files import packed_json
from decoding.lessons import teaching
from decoding.lessons.gallery import gallery, typical_problem
from decoding.lessons.monotonicity import measure_monotonicity
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions
from decoding.traces.lanes import describe_lanes
from decoding.training.lesson import learning_to_draft

FIGURES = ("by-hand", "sampling-lesson", "simulation", "theorem", "training")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=asset("recordings"), help="default: the shipped recordings")
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--only", type=names, help="some of the recordings, by name")


def run(options: argparse.Namespace) -> None:
    races, load = gallery(), cache(decoding.load)
    wanted = options.only or [*races, *FIGURES]
    for name in set(wanted) - {*races, *FIGURES}:
        raise unknown_name("recording", name, [*races, *FIGURES])
    out = outputs.Outputs(options, options.out, ledger_in_folder=False)
    out.require_free(f"{name}.json.gz" for name in wanted)

    def make(name: str) -> Any:
        if name == "by-hand":
            return teaching.iterations_by_hand()
        if name == "sampling-lesson":
            return teaching.sampling_trials()
        if name == "training":
            return learning_to_draft()
        if name == "simulation":
            costs = [teaching.simulated_costs(quality) for quality in teaching.SIMULATED_QUALITIES]
            lanes = describe_lanes([(schedule, None) for schedule in costs[0]])
            return {
                "lanes": lanes,
                "qualities": teaching.SIMULATED_QUALITIES,
                "widths": teaching.SIMULATED_WIDTHS,
                "costs": costs,
            }
        spec = races["maths" if name == "theorem" else name]
        model = load(spec["model"], dtype=spec.get("dtype"))
        if name == "theorem":
            plan = plan_race(model, spec["prompt"], RaceOptions(["packed"], 8, 64))
            return list(measure_monotonicity(model, plan))[-1]["result"]
        keywords = spec.get("options", {})
        prompt = spec.get("prompt")
        if prompt is None:
            problems = [last_turn(item.prompt) for item in task_items("classroom")]
            prompt = typical_problem(model, problems, RaceOptions(**keywords))
        return decoding.collect(decoding.race(model, prompt, **keywords))

    with progress_bar() as report:
        for number, name in enumerate(wanted):
            report(f"Recording {name}", number / len(wanted))
            content = make(name)
            out.write({f"{name}.json.gz": packed_json(content)})
            print(f"{name}: {content['verdict']['headline'] if name in races else 'done'}")
