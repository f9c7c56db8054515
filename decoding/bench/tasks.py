"""Define the paper's tasks: where their data lives, how a row becomes a prompt, and how an answer is scored."""

import http.client
import os
import re
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from decoding.bench import code, maths
from decoding.core.conversation import Prompt
from decoding.errors import InputError, unknown_name
from decoding.files import read_limited, unpacked, write_atomically
from decoding.limits import MAX_FILE_BYTES
from decoding.prompts import classroom
from decoding.prompts.formats.json_files import json_records
from decoding.prompts.source import File, Reading, Unusable
from decoding.prompts.wording import CODE_ONLY, MATH500_INSTRUCTION, humaneval_prompt, maths_prompt, mbpp_task

Row = dict[str, Any]
CLASSROOM_PROBLEMS = 500
MBPP_TEST_IDS = range(11, 511)
CHINESE_SHARE = 0.1
"""A query that names no language counts as Chinese if more than this share of its characters are."""


class DownloadError(InputError):
    """A task's data could not be fetched. `cause` is the message without the advice for the command line."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Check the connection and try again, or name a copy with --data.")
        self.cause = cause


@dataclass(frozen=True)
class Item:
    """An item is one prompt of a benchmark, with the way to score its answer.

    Its repr is hashed into every run.json, so a new field that shows there would stop stored runs from resuming.
    """

    prompt: Prompt
    scorer: str | None = None
    """The scorer is "maths", "classroom" or "code". It is None where only speed is measured."""
    reference: str = ""
    """This is the right answer, or the code that runs after the model's."""
    preamble: str = ""
    """This code runs before the model's."""
    label: str = field(default="", repr=False)
    """This is the problem's name in its public set, such as mbpp/602. A drafter may list it as trained on."""

    def is_correct(self, text: str, run_code: bool) -> bool | None:
        """Score the answer `text`. Return None if the item has no scorer, or needs code run without `run_code`."""
        match self.scorer:
            case "maths":
                return maths.maths_is_correct(text, self.reference)
            case "classroom":
                return str(classroom.stated_result(text)) == self.reference
            case "code" if run_code:
                return code.passes_tests(f"{self.preamble}\n{code.code_in(text)}\n\n{self.reference}\n")
        return None


def _gsm8k(row: Row) -> Item:
    return Item(maths_prompt(row["question"]), "maths", str(row["answer"]).split("####")[-1].strip())


def _math500(row: Row) -> Item:
    return Item(MATH500_INSTRUCTION + row["problem"], "maths", str(row["answer"]))


def _humaneval(row: Row) -> Item:
    # The stub goes first: it has the imports and helpers, and a reply that is only a body completes it.
    tests = f"{row['test']}\ncheck({row['entry_point']})"
    return Item(humaneval_prompt(row["prompt"]), "code", tests, row["prompt"])


def _mbpp(row: Row) -> Item | None:
    if "assertion" in row:  # EvalPlus's release puts the task in a docstring, and the original tests in one text.
        description = row["prompt"].strip().strip('"').split("\nassert ")[0].strip()
        tests = [line for line in row["assertion"].split("\n") if line.strip()]
    elif "text" in row and row.get("task_id", MBPP_TEST_IDS.start) not in MBPP_TEST_IDS:
        return None  # The original file also holds its training split.
    else:
        description = row["text"] if "text" in row else row["prompt"]
        tests = row["test_list"]
    setup = [row.get("test_setup_code") or "", *(row.get("test_imports") or [])]
    prompt = f"{mbpp_task(description, tests)}\n\n{CODE_ONLY}"
    number = str(row.get("task_id")).rpartition("/")[2]  # EvalPlus writes "Mbpp/602", and the original 602.
    return Item(prompt, "code", "\n".join([*setup, *tests]), preamble="import math", label=f"mbpp/{number}")


def _writingbench(row: Row) -> Item | None:
    query = row["query"]
    looks_chinese = len(re.findall(r"[\u4e00-\u9fff]", query)) > CHINESE_SHARE * len(query)
    is_english = row["lang"] == "en" if "lang" in row else not looks_chinese
    return Item(query) if is_english else None


@dataclass(frozen=True)
class Task:
    """A task is a set of problems, with the paper's settings for it."""

    max_new_tokens: int
    sampled_repeats: int = 1
    """Under sampling, each prompt is answered this many times."""
    url: str = ""
    make_item: Callable[[Row], Item | None] | None = None
    """This turns a row of the data into an item, or into None if the row is not part of the test."""


# Each is pinned to a commit or a release, so that a task means the same problems next year.
_GITHUB = "https://raw.githubusercontent.com"
_HUB = "https://huggingface.co/datasets"
_GSM8K = f"{_GITHUB}/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math"
_MATH500 = f"{_HUB}/HuggingFaceH4/MATH-500/resolve/6e4ed1a2a79af7d8630a6b768ec859cb5af4d3be"
_HUMANEVAL = f"{_GITHUB}/openai/human-eval/463c980b59e818ace59f6f9803cd92c749ceae61"
_MBPP = "https://github.com/evalplus/mbppplus_release/releases/download/v0.2.0"
_WRITINGBENCH = f"{_GITHUB}/X-PLUG/WritingBench/ae2d5176449b7b769815482641d35926f26793eb"
TASKS = {
    "gsm8k": Task(max_new_tokens=1024, url=f"{_GSM8K}/data/test.jsonl", make_item=_gsm8k),
    "math500": Task(max_new_tokens=1024, url=f"{_MATH500}/test.jsonl", make_item=_math500),
    "humaneval": Task(
        max_new_tokens=512, sampled_repeats=20, url=f"{_HUMANEVAL}/data/HumanEval.jsonl.gz", make_item=_humaneval
    ),
    "mbpp": Task(max_new_tokens=512, sampled_repeats=7, url=f"{_MBPP}/MbppPlus.jsonl.gz", make_item=_mbpp),
    "writingbench": Task(
        max_new_tokens=512, url=f"{_WRITINGBENCH}/benchmark_query/benchmark_all.jsonl", make_item=_writingbench
    ),
    "classroom": Task(max_new_tokens=160),
}


def task_name(name: str) -> str:
    """Return the key in `TASKS` for a name as people write it, such as MATH-500."""
    normal = name.lower().replace("-", "").replace("_", "")
    if normal not in TASKS:
        raise unknown_name("task", name, TASKS)
    return normal


def task_items(name: str, data: Path | None = None) -> list[Item]:
    """Return a task's items, from the file `data`, or else from a download that is then cached."""
    if name == "classroom":
        if data:
            raise InputError("The classroom task is generated, so it takes no --data. Use --prompts for your own.")
        problems = classroom.problems(CLASSROOM_PROBLEMS, "test")
        return [Item(problem.question, "classroom", str(problem.result)) for problem in problems]
    return _items(name, read_limited(data), data.name) if data else _downloaded(name)


def _items(name: str, data: bytes, file: str) -> list[Item]:
    make_item = TASKS[name].make_item
    assert make_item is not None
    try:
        records = list(json_records(File(unpacked(data, file), file, Reading())))
    except InputError as error:
        raise InputError(f"{error} For prompts of your own, use --prompts.") from None
    items = []
    for where, row in records:
        if isinstance(row, Unusable):  # A task's figures are comparable only if it is whole.
            raise InputError(f"{file} is not valid JSON or JSON Lines at {where}. For other prompts use --prompts.")
        try:
            items.append(make_item(row))
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"has no {error} field" if isinstance(error, KeyError) else "has a field of the wrong type"
            raise InputError(f"{file} is not {name} data: {where} {cause}. For other prompts use --prompts.") from None
    if not any(items):
        raise InputError(f"{file} holds no {name} test problems. Check the file.")
    return [item for item in items if item]


def data_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "packed-ss")


def _downloaded(name: str) -> list[Item]:
    path = data_folder() / f"{name}.jsonl"
    url = TASKS[name].url
    with suppress(InputError):  # A copy that is absent or damaged is downloaded again.
        return _items(name, read_limited(path), path.name)
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            data = response.read(MAX_FILE_BYTES)
            if response.length:  # Some of the announced bytes have not come.
                raise http.client.IncompleteRead(data)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"Could not download {name} from {url} ({type(error).__name__}).") from None
    items = _items(name, data, url)  # Only a file that reads is cached.
    write_atomically(path, unpacked(data, url))
    return items
