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
    """Compare a model with the answers that the paper's authors recorded, if it is Nemotron 8B under any name."""
    if abs(model.parameters / CATALOG["nemotron-8b"].parameters - 1) > 0.001 or model.layout.name != "block":
        return
    try:
        yield from check_recorded_answers(model, [last_turn(item.prompt) for item in task_items("gsm8k", data)])
    except InputError as error:
        yield Finding("note", "Recorded answers", f"not compared. {error}")


def _print_findings(findings: Iterable[Finding]) -> set[str]:
    """Print each finding as it comes, and return the statuses that occurred."""
    statuses: set[str] = set()
    for finding in findings:
        print(printable(f"{finding.status.upper():9}{finding.subject}: {finding.detail}"), flush=True)
        statuses.add(finding.status)
    return statuses


def _check_schedules(model: Model, schedules: list[Schedule]) -> bool:
    """Check the plug-ins' schedules, and return whether all are lossless."""
    lossless = True
    for schedule in schedules:
        greedy = _print_findings(check_model(model, schedules=[schedule]))
        sampled = _print_findings([check_sampling(schedule)])
        if "fault" in greedy | sampled:
            lossless = False
            result = "is not lossless"
        elif "ok" in sampled:
            result = "is lossless"
        else:
            result = "is lossless when greedy; its sampling was not tested"
        print(f"\n{schedule.title} {result}.")
    return lossless


def _check_decoding(model: Model, options: argparse.Namespace) -> bool:
    """Run every check that applies to the model, and return whether none found a fault."""

    def load_exact() -> Model:
        return load_model(argparse.Namespace(**vars(options) | {"dtype": "float32", "draft_model": False}))

    of_int8 = check_quantisation(model, load_exact) if model.engine.dtype == "int8" else ()
    of_no_drafter = break_even(model) if model.profile.masks == 0 else ()
    findings = chain(check_model(model), of_int8, _recorded_answers(model, options.data), of_no_drafter)
    statuses = _print_findings(findings)
    setup = printable("{name} on {hardware} ({dtype}, {mode})".format(**model.describe()))
    if "fault" in statuses:
        print(f"\n{setup} decodes wrongly. Try --engine eager and --dtype float32 to find which part is at fault.")
    elif "rounding" in statuses:
        print(f"\n{setup} decodes correctly, up to rounding at near ties.")
    else:
        print(f"\n{setup} decodes correctly.")
    return "fault" not in statuses


def run(options: argparse.Namespace) -> None:
    schedules = load_plugins(options)
    model = load_model(options)
    passed = _check_schedules(model, schedules) if schedules else _check_decoding(model, options)
    if not passed:
        sys.exit(1)
