"""This is the entry of the `packed-ss` command. Each subcommand is a module of `app.commands`."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from app.commands import Parser, exit_on_bad_input
from decoding import SHORT_SPIN

OPENMP_DEFAULT_SPIN = "300000"
NAMES = ("serve", "race", "bench", "check", "gpu-check", "train", "profile", "project", "record", "site")
COMMANDS = {name: import_module(f"app.commands.{name.replace('-', '_')}") for name in NAMES}


def _restart_with_default_spin() -> None:
    """Replace this process with one whose idle OpenMP threads spin for as long as they usually do.

    `decoding` shortens that wait when it is imported. That slows stock transformers by a quarter, which would be unfair
    in a comparison, and OpenMP reads the setting only once.
    """
    if sys.platform == "linux" and os.environ.get("GOMP_SPINCOUNT") == SHORT_SPIN:
        os.execve(sys.executable, sys.orig_argv, os.environ | {"GOMP_SPINCOUNT": OPENMP_DEFAULT_SPIN})


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A redirected output on Windows cannot encode most of Unicode.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = Parser(prog="packed-ss", description="See, understand and measure self-speculative decoding.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    with exit_on_bad_input():
        options = parser.parse_args(arguments)
        times_other_libraries = options.command == "profile" or getattr(options, "baselines", None)
        if times_other_libraries and arguments is None:  # A program that calls `main` must not be restarted.
            _restart_with_default_spin()
        COMMANDS[options.command].run(options)
