"""The one rule for what a command may replace: only its own earlier output, and never one of its inputs."""

import argparse
import os
import re
from collections.abc import Mapping
from pathlib import Path

from decoding.errors import InputError
from decoding.files import require_writable

INPUTS = ("prompts", "history", "data", "add", "plugin", "llama_log", "start_from", "adapter", "model", "draft_model")
"""The options that may name a file or a folder to read."""

# How each kind of output begins, in every release.
RACE = rb'\{"format": ?\d+, ?"recorded":|<!doctype html>.*<title>Packed-SS Explorer: race<'
REPORT = rb"<!doctype html>.*<title>Packed-SS Explorer: report<"
COSTS = rb'\{\s*"format": \d+,.*"machine": \{'
GPU_REPORT = rb"# Packed-SS Explorer: GPU check"
RECORDING = rb"\x1f\x8b\x08\0\0\0\0\0\x02"  # gzip with no name and no date, packed tightly
RUN = rb'\{\s*"format": \d+,\s*"settings":'
SUMMARIES = {
    "summary.md": rb"\| Lane \|",
    "summary.tex": rb"\\begin\{table\}  % needs the packages",
    "summary.csv": rb"model,task,",
    "report.html": REPORT,
}
ANYTHING, NOTHING = b"", b"(?!)"
"""For a file that is known to be ours, or not to be, by what lies beside it."""


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace files that this command did not write")


def begins_as(path: Path, pattern: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(2048).removeprefix(b"\xef\xbb\xbf"), re.DOTALL))
    except OSError:
        return False


def require_free(options: argparse.Namespace, targets: Mapping[Path, bytes], writable: bool = True) -> list[Path]:
    """Asked before any work. `targets` are the files to be written, each with how our own would begin.

    Returns those that are somebody else's, and that --overwrite gives up.
    """
    given = (getattr(options, name, None) for name in INPUTS)
    named = [each for value in given for each in (value if isinstance(value, list) else [value])]
    inputs = [Path(each).expanduser() for each in named if isinstance(each, str | Path) and os.path.exists(each)]
    foreign = []
    for path, pattern in targets.items():
        if writable:
            require_writable(path)
        if not path.exists():
            continue
        is_own = begins_as(path, pattern)
        if any(path.samefile(each) or (not is_own and path.parent.samefile(each)) for each in inputs):
            raise InputError(
                f"{path} is one of this command's inputs, which not even --overwrite replaces. Choose another --out."
            )
        if not is_own and not options.overwrite:
            raise InputError(
                f"{path} exists, and is not this command's to replace. Choose another --out, or add --overwrite."
            )
        if not is_own:
            foreign.append(path)
    return foreign
