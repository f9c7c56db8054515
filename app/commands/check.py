"""Check that a model decodes correctly here, or that a plug-in is lossless. Exits with status 1 on a fault."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from app.commands import add_model_arguments, add_plugin_argument, load_model, load_plugins
from app.exports.text import printable
from decoding import Model
from decoding.bench.tasks import task_items
from decoding.checks.break_even import break_even
from decoding.checks.findings import Finding
from decoding.checks.model import check_model, check_recorded_answers
from decoding.checks.quantisation import check_quantisation
from decoding.checks.sampling import check_sampling
from decoding.core.conversation import last_turn
from decoding.core.schedule import Schedule
from decoding.errors import InputError
from decoding.models.catalog import CATALOG


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_plugin_argument(parser)
    parser.add_argument("--data", type=Path, help="GSM8K's test set, for Nemotron 8B's recorded answers")


def _recorded_answers(model: Model, data: Path | None) -> Iterator[Finding]:
    if abs(model.parameters / CATALOG["nemotron-8b"].parameters - 1) > 0.001 or model.layout.name != "block":
        return
    try:
        yield from check_recorded_answers(model, [last_turn(item.prompt) for item in task_items("gsm8k", data)])
    except InputError as error:
        yield Finding("note", "Recorded answers", f"not compared. {error}")


def _statuses(findings: Iterable[Finding]) -> set[str]:
    """Prints each finding as it comes."""
    statuses: set[str] = set()
    for finding in findings:
        print(printable(f"{finding.status.upper():9}{finding.subject}: {finding.detail}"), flush=True)
        statuses.add(finding.status)
    return statuses


def _check_schedules(model: Model, schedules: list[Schedule]) -> bool:
    lossless = True
    for schedule in schedules:
        greedy, sampled = _statuses(check_model(model, schedules=[schedule])), _statuses([check_sampling(schedule)])
        if "fault" in greedy | sampled:
            lossless, result = False, "is not lossless"
        else:
            result = "is lossless" if "ok" in sampled else "is lossless when greedy; its sampling was not tested"
        print(f"\n{schedule.title} {result}.")
    return lossless


def _check_decoding(model: Model, options: argparse.Namespace) -> bool:
    def load_exact() -> Model:
        return load_model(argparse.Namespace(**vars(options) | {"dtype": "float32", "draft_model": False}))

    rounded = check_quantisation(model, load_exact) if model.engine.dtype == "int8" else ()
    untrained = break_even(model) if model.profile.masks == 0 else ()
    statuses = _statuses(chain(check_model(model), rounded, _recorded_answers(model, options.data), untrained))
    setup = printable("{name} on {hardware} ({dtype}, {mode})".format(**model.describe()))
    if "fault" in statuses:
        print(f"\n{setup} decodes wrongly. Try --engine eager and --dtype float32 to find which part is at fault.")
    else:
        print(f"\n{setup} decodes correctly{', up to rounding at near ties' * ('rounding' in statuses)}.")
    return "fault" not in statuses


def run(options: argparse.Namespace) -> None:
    schedules = load_plugins(options)
    model = load_model(options)
    if not (_check_schedules(model, schedules) if schedules else _check_decoding(model, options)):
        sys.exit(1)
