"""Check that a model decodes correctly on this device. Exits with status 1 on a fault."""

import argparse
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from app.commands import add_model_arguments, load_model, printable
from decoding import Model
from decoding.bench.tasks import task_items
from decoding.checks.model import Finding, check_model, check_recorded_answers
from decoding.errors import InputError
from decoding.models.catalog import CATALOG


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--data", type=Path, help="GSM8K's test set, for Nemotron 8B's recorded answers")


def _recorded_answers(model: Model, data: Path | None) -> Iterator[Finding]:
    if abs(model.parameters / CATALOG["nemotron-8b"].parameters - 1) > 0.001 or model.layout.name != "block":
        return
    try:
        yield from check_recorded_answers(model, [item.prompt for item in task_items("gsm8k", data)])
    except InputError as error:
        yield Finding("note", "Recorded answers", f"not compared. {error}")


def run(options: argparse.Namespace) -> None:
    model = load_model(options)
    statuses = set()
    for finding in chain(check_model(model), _recorded_answers(model, options.data)):
        statuses.add(finding.status)
        print(f"{finding.status.upper():9}{finding.subject}: {finding.detail}", flush=True)
    setup = printable("{name} on {hardware} ({dtype}, {mode})".format(**model.describe()))
    if "fault" in statuses:
        print(f"\n{setup} decodes wrongly. Try --engine eager and --dtype float32 to find which part is at fault.")
        sys.exit(1)
    print(f"\n{setup} decodes correctly{', up to rounding at near ties' * ('rounding' in statuses)}.")
