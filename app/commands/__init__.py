"""One module a command, each with `add_arguments` and `run`; and what they share."""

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


def console(stderr: bool = False) -> Console:
    """Markup is off, so that text from a user or a model is never read as formatting."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 150)


def say(message: str) -> None:
    """Beside the result, and not in it."""
    print(printable(message), file=sys.stderr, flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """The first column names each row, and the others hold figures."""
    made = Table(box=SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column, heading in enumerate(headings):
        made.add_column(printable(heading), justify="right" if column else "left")
    for row in rows:
        made.add_row(*map(printable, row))
    return made


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except ExplorerError as error:
        say(f"packed-ss: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        print("packed-ss: interrupted.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """A bar with the time left on standard error; where that is not a terminal, an occasional line."""
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal, auto_refresh=False) as bar:
        task, shown_at = bar.add_task("", total=1), -float("inf")

        def report(message: str, fraction: float | None) -> None:
            nonlocal shown_at
            bar.update(task, description=printable(message), completed=fraction or 0)
            # Drawn here and not by a thread, so that it never runs on a lane's clock.
            if fraction is None or time.monotonic() - shown_at > (0.1 if errors.is_terminal else LOG_EVERY_SECONDS):
                shown_at, left = time.monotonic(), bar.tasks[0].time_remaining
                bar.refresh()
                if not errors.is_terminal:
                    share = "" if fraction is None else f" ({fraction:.0%}{f', {left:.0f} s left' if left else ''})"
                    say(message + share)

        yield report


def _adapter_from(text: str) -> bool | str:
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
    return [schedule for path in options.plugin for schedule in load_plugin(path)]


def with_model_variables(options: argparse.Namespace) -> argparse.Namespace:
    """Complete the options from the environment. Its drafter and draft model belong to its model, not to --model's."""
    if options.model:
        return options
    model, adapter, draft_model = (
        os.environ.get(f"PACKED_SS_{name}", "").strip() for name in ("MODEL", "ADAPTER", "DRAFT_MODEL")
    )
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
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str) -> list[int]:
    return [int(name) for name in names(text)]
