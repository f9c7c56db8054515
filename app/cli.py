"""The `packed-ss` command."""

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


def _restore_openmp_default() -> None:
    """Our short spin slows stock transformers by a quarter, so a comparison with it restarts without that setting."""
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
        if arguments is None and (options.command == "profile" or getattr(options, "baselines", None)):
            _restore_openmp_default()
        COMMANDS[options.command].run(options)
