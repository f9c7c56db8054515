"""Register schedules by name. Our own go through the same function as a plug-in's."""

import os
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from decoding import limits
from decoding.core.lane import Call, Lane
from decoding.core.profile import ByLayout
from decoding.core.schedule import Colour, Schedule
from decoding.errors import InputError, unknown_name

SCHEDULES: dict[str, Schedule] = {}
"""This maps names to schedules, in the order in which lanes are offered."""
SOURCES: dict[str, bytes] = {}
"""This maps a plug-in's schedules to its file as it was run, followed by the modules in use beside that file."""
OTHER_LIBRARIES = ("transformers", "prompt-lookup", "llama.cpp", "ctranslate2", "ctranslate2-int8")
"""A benchmark lists these decoders beside the schedules."""
LONGEST_TITLE = 40
LONGEST_TAGLINE = 80


def register_schedule(name: str, decode: Callable[[Lane], Iterator[Call]], **details: Any) -> Schedule:
    """Make a schedule available everywhere, under `name`. docs/extending.md walks through one.

    `decode(lane)` is a generator that yields after every model call. `details` are the other fields of `Schedule`,
    such as title, tagline, width and needs_drafter. Registering a name again replaces it, as a notebook needs.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_-]{0,29}", name):
        raise InputError(f"A schedule's name is up to 30 small letters, digits, - and _, such as 'mine', not {name!r}.")
    if name in OTHER_LIBRARIES or (name in SCHEDULES and is_built_in(name)):
        raise InputError(f"'{name}' is taken by a built-in lane. Choose another name.")
    if not callable(decode):
        raise InputError(f"The schedule '{name}' needs a generator function that takes a lane.")
    known_details = [field.name for field in fields(Schedule) if field.name not in ("name", "decode")]
    for detail in details:
        if detail not in known_details:
            raise unknown_name("detail of a schedule", detail, known_details)
    details.setdefault("title", name)
    schedule = Schedule(name, decode, **details)
    _check_details(schedule)
    SCHEDULES[name] = schedule
    return schedule


def _check_details(schedule: Schedule) -> None:
    for detail, longest in (("title", LONGEST_TITLE), ("tagline", LONGEST_TAGLINE)):
        text = getattr(schedule, detail)
        if not isinstance(text, str) or len(text) > longest or not text.isprintable():
            raise InputError(f"A schedule's {detail} is one line of at most {longest} characters.")
    if schedule.colour not in (None, *get_args(Colour)):
        raise unknown_name("colour", schedule.colour, get_args(Colour))
    if not isinstance(schedule.width, ByLayout):
        limits.whole_number("width", schedule.width, 1, limits.MAX_WIDTH)
    if schedule.max_rows is not None and not isinstance(schedule.max_rows, ByLayout):
        limits.whole_number("max_rows", schedule.max_rows, limits.FEWEST_ROWS, limits.MAX_ROWS)


def is_built_in(name: str) -> bool:
    return str(getattr(SCHEDULES[name].decode, "__module__", "")).startswith("decoding.")


def schedule_named(name: object) -> Schedule:
    if not isinstance(name, str) or name not in SCHEDULES:
        raise unknown_name("schedule", name, SCHEDULES)
    return SCHEDULES[name]


def load_plugin(path: str | os.PathLike[str]) -> list[Schedule]:
    """Run a Python file, with all of its user's rights, and return the schedules that it registers."""
    if not Path(path).is_file():
        raise InputError(f"There is no plug-in file {os.fspath(path)}. Check the path.")
    before = dict(SCHEDULES)
    try:
        runpy.run_path(os.fspath(path), run_name="plugin")
    except Exception as error:  # It is the user's own code, so it can raise anything.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"The plug-in {os.fspath(path)} failed{where}: {type(error).__name__}: {error}") from None
    added = [schedule for name, schedule in SCHEDULES.items() if before.get(name) is not schedule]
    if not added:
        raise InputError(f"{os.fspath(path)} registers no schedule. It must call decoding.register_schedule.")
    SOURCES.update({schedule.name: _source_of(Path(path).resolve()) for schedule in added})
    return added


def _source_of(plugin: Path) -> bytes:
    """Return the bytes of a plug-in and of the imported modules in its folder, so that a change to any shows."""
    # Reading __dict__ leaves lazy modules alone, which import things when they are asked for an attribute.
    names = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    files = {Path(name) for name in names if name}
    beside = sorted(file for file in files if file.parent == plugin.parent and file.suffix == ".py")
    return b"".join(file.read_bytes() for file in [plugin, *beside] if file.is_file()).replace(b"\r\n", b"\n")
