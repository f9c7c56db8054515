"""Check and time the graph engine on a GPU, and write a report. Exits with status 1 on a fault."""

import argparse
import sys
from pathlib import Path

from app.commands import outputs, say
from decoding import InputError, limits
from decoding.checks.gpu import SOAK_RACES
from decoding.checks.gpu_report import GpuReport
from decoding.engines import hardware
from decoding.network.shapes import SHAPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("results/gpu-check.md"), help="default: %(default)s")
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--shape", default="nemotron-3b", help=f"{', '.join(SHAPES)} (default: %(default)s)")
    parser.add_argument("--model", default="smollm2-135m", help="real weights to check, or none (default: %(default)s)")
    parser.add_argument("--device", help="cuda, cuda:N or mps; cpu tries the command itself, with --shape tiny")
    parser.add_argument("--races", type=int, default=SOAK_RACES, help="in the soak (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=20, help="timed calls for each figure (default: %(default)s)")


def run(options: argparse.Namespace) -> None:
    device = hardware.choose_device(options.device)
    if device == "cpu" and options.device is None:
        raise InputError(hardware.unusable_gpu() or "This machine has no GPU that torch can use, so nothing was run.")
    races = limits.whole_number("--races", options.races, 1, 1000)
    repeats = limits.whole_number("--repeats", options.repeats, 1, 1000)
    report = GpuReport(options.shape, device, races, repeats, None if options.model == "none" else options.model)
    out = outputs.OutputFile(options)
    text = ""
    for line in report.lines():
        print(line, flush=True)
        text += f"{line}\n"
        out.write(text)  # The file grows line by line, so that a crash keeps all that came before it.
    say(f"Wrote {options.out}")
    sys.exit(report.failed)
