"""The browser's views call these services without queueing. None of them needs a model or leaves a file."""

import base64
import io
import json
import os
import random
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from app.exports.results import results_view
from app.exports.standalone import shell
from decoding import InputError
from decoding.bench.folder import KEPT_PROMPTS, parse_responses, parse_run_and_responses
from decoding.files import Json, unpacked, within_limit
from decoding.lessons import teaching
from decoding.models.configs import CONSENT
from decoding.prompts import classroom
from decoding.prompts.source import File, Reading
from decoding.prompts.text import text_of
from decoding.traces.reader import parse_trace

Result = TypeVar("Result")
SIZING_SECONDS = 60
LONGEST_NAME = 80  # A message shows this much of a file's name.
MOST_FILES = 8  # A benchmark's folder has no more.
SUMMARIES = (".csv", ".html", ".md", ".tex", KEPT_PROMPTS)
"""A benchmark's responses hold all that these files of its folder do."""
_READING = threading.Lock()


def one_at_a_time(read: Callable[[Json], Result]) -> Callable[[Json], Result]:
    """Let only one service read an upload at a time. Many at once would add up their memory, and crowd out a race."""

    @wraps(read)
    def in_turn(request: Json) -> Result:
        with _READING:
            return read(request)

    return in_turn


def uploaded(file: Json) -> tuple[bytes, str]:
    """Return the bytes and the name of a file that the page has sent."""
    name = str(file["name"])[-LONGEST_NAME:]
    return within_limit(base64.b64decode(file["content"]), name), name


def new_problem(_: object) -> str:
    return classroom.problem(random.Random(), "test").question


@one_at_a_time
def open_race(file: Json) -> str:
    return json.dumps(parse_trace(*uploaded(file)), separators=(",", ":"))


@one_at_a_time
def open_results(request: Json) -> Json:
    """Summarise the page's own results.json, or a benchmark folder's files."""
    runs, sets = [], []
    for data, name in map(uploaded, request["files"][:MOST_FILES]):
        if name.lower().endswith(SUMMARIES):
            continue
        text = text_of(File(unpacked(data, name), name, Reading()))
        if not name.lower().endswith(".json"):
            sets.append(parse_responses(io.StringIO(text), name))
            continue
        run, responses = parse_run_and_responses(text, name)
        runs.append(run)
        if responses:
            sets.append(responses)
    if len(runs) > 1 or len(sets) > 1:
        raise InputError("Those files are from more than one run. Open one run at a time.")
    view = results_view(runs[0] if runs else None, sets[0] if sets else [])
    if not view["summary"]:
        raise InputError(
            "No finished prompt was found. Choose a results.json saved here, or a folder's responses.jsonl with its "
            "run.json. A summary.csv or report.html holds too little to reopen."
        )
    return view


def page_shell(request: Json) -> str:
    return shell({"race": "race", "report": "report"}[request["kind"]])


def masks(request: Json) -> list[Json]:
    return teaching.mask_examples(request["layout"], request["schedule"], request["width"], request["draft"])


@one_at_a_time
def model_size(config: Json) -> Json:
    """Return the size of the model that a config.json describes.

    A visitor's config can ask for any size at all, so this runs in a process of its own, offline and with a time limit.
    """
    with TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        command = [sys.executable, "-m", "decoding.costs.shapes", str(Path(folder, "config.json"))]
        environment = os.environ | {"HF_HUB_OFFLINE": "1", CONSENT: "", "PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            done = subprocess.run(command, env=environment, capture_output=True, timeout=SIZING_SECONDS, check=True)
        except subprocess.SubprocessError:
            raise InputError("This config could not be priced in time. Try `packed-ss project --model FILE`.") from None
    found = json.loads(done.stdout.splitlines()[-1])
    if "error" in found:
        raise InputError(found["error"].replace(folder + os.sep, ""))
    return dict(found["size"])
