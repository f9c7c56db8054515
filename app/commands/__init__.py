"""Each command is a module with `add_arguments` and `run`, and its docstring is its help.

This module holds what they share: output to the terminal, exit statuses, and the flags that choose a model.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

import decoding
from app.exports.text import printable
from decoding.core.schedule import Schedule
from decoding.errors import ExplorerError, InputError
from decoding.models.loading import DraftSource
from decoding.schedules import load_plugin

LOG_EVERY_SECONDS = 10
REDRAW_SECONDS = 0.1
REDIRECTED_WIDTH = 150
EXIT_BAD_INPUT = 2
# A shell reports a signal as 128 plus its number. These are SIGINT's and SIGPIPE's.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def console(stderr: bool = False) -> Console:
    """Return a console with markup off, so that text from a user or a model is never read as formatting."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else REDIRECTED_WIDTH
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def say(message: str) -> None:
    """Print a message on standard error, so that standard output holds only the result."""
    print(printable(message), file=sys.stderr, flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Return a table whose first column names each row, and whose other columns hold figures."""
    made = Table(box=SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column, heading in enumerate(headings):
        made.add_column(printable(heading), justify="right" if column else "left")
    for row in rows:
        made.add_row(*map(printable, row))
    return made


class Parser(argparse.ArgumentParser):
    """This parser reports a bad flag as any other bad input is reported, in one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Turn our own errors, Ctrl-C and a closed pipe into an exit status, with no traceback."""
    try:
        yield
    except ExplorerError as error:
        say(f"packed-ss: {error}")
        sys.exit(EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        print("packed-ss: interrupted.", file=sys.stderr)
        sys.exit(EXIT_INTERRUPTED)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        # Python flushes standard output as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(EXIT_BROKEN_PIPE)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Yield a function that reports a message and the share done, which is None where it is unknown.

    It draws a bar with the time left on standard error. If that is not a terminal, it prints an occasional line.
    """
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        interval = REDRAW_SECONDS if errors.is_terminal else LOG_EVERY_SECONDS
        shown_at = -float("inf")

        def report(message: str, fraction: float | None) -> None:
            nonlocal shown_at
            bar.update(task, description=printable(message), completed=fraction or 0)
            if fraction is not None and time.monotonic() - shown_at <= interval:
                return
            shown_at = time.monotonic()
            bar.refresh()  # The bar is drawn here and not by a thread, so that drawing never runs on a lane's clock.
            if not errors.is_terminal:
                say(_progress_line(message, fraction, bar.tasks[0].time_remaining))

        yield report


def _progress_line(message: str, fraction: float | None, seconds_left: float | None) -> str:
    if fraction is None:
        return message
    time_left = f", {seconds_left:.0f} s left" if seconds_left else ""
    return f"{message} ({fraction:.0%}{time_left})"


def _adapter_from(text: str) -> bool | str:
    """Read the value of --adapter, which is true, false, or a drafter's folder or Hub id."""
    return {"true": True, "false": False}.get(text.lower(), text)


def _draft_model_from(text: str) -> DraftSource:
    return False if text.lower() == "none" else text


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument("--model", help="a short name, Hub id or folder (default: PACKED_SS_MODEL, or the best here)")
    group.add_argument(
        "--adapter",
        nargs="?",
        const=True,
        type=_adapter_from,
        metavar="FOLDER",
        help="alone: Nemotron's proposal-only LoRA; with a folder or a Hub id: a drafter from `packed-ss train`",
    )
    group.add_argument(
        "--draft-model",
        type=_draft_model_from,
        metavar="MODEL",
        help="a smaller model with the same vocabulary, for the draft lane; none leaves out a short name's own",
    )
    group.add_argument("--device", help="cpu, cuda, cuda:N or mps")
    group.add_argument("--dtype", help="float32, bfloat16, float16, or int8 on a CPU")
    group.add_argument(
        "--engine",
        default="auto",
        help="auto, eager, tuned, graphs (fixed shapes on any device), fused (those, compiled), or transformers",
    )


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    about = "a Python file that registers a schedule; it runs with your rights (may be repeated)"
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE", help=about)


def load_plugins(options: argparse.Namespace) -> list[Schedule]:
    """Run each --plugin file, and return the schedules that they register."""
    return [schedule for path in options.plugin for schedule in load_plugin(path)]


def with_model_variables(options: argparse.Namespace) -> argparse.Namespace:
    """Complete the options from the environment. Its drafter and draft model belong to its model, not to --model's."""
    if options.model:
        return options
    model = os.environ.get("PACKED_SS_MODEL", "").strip()
    adapter = os.environ.get("PACKED_SS_ADAPTER", "").strip()
    draft_model = os.environ.get("PACKED_SS_DRAFT_MODEL", "").strip()
    completed = argparse.Namespace(**vars(options) | {"model": model or None})
    if adapter and options.adapter is None:
        completed.adapter = _adapter_from(adapter)
    if draft_model and options.draft_model is None:
        completed.draft_model = _draft_model_from(draft_model)
    return completed


def load_model(options: argparse.Namespace) -> decoding.Model:
    options = with_model_variables(options)
    with progress_bar() as report:
        model = decoding.load(
            options.model,
            device=options.device,
            dtype=options.dtype,
            adapter=options.adapter,
            engine=options.engine,
            progress=report,
            draft_model=options.draft_model,
        )
    if model.engine.notice:
        say(model.engine.notice)
    return model


def names(text: str) -> list[str]:
    """Parse a flag's value such as "ar,packed"."""
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str) -> list[int]:
    """Parse a flag's value such as "1,8,64"."""
    return [int(name) for name in names(text)]
