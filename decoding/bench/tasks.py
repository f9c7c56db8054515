"""The paper's tasks: where their data lives, how a row becomes a prompt, and how an answer is scored."""

import http.client
import os
import re
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from decoding.bench import scoring
from decoding.errors import InputError, unknown_name
from decoding.files import read_limited, write_atomically
from decoding.limits import MAX_FILE_BYTES
from decoding.prompts import classroom, wording
from decoding.prompts.records import decode_text, json_records

Row = dict[str, Any]
CLASSROOM_PROBLEMS = 500
MBPP_TEST_IDS = range(11, 511)


class DownloadError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Check the connection and try again, or name a copy with --data.")
        self.cause = cause


@dataclass(frozen=True)
class Item:
    prompt: str
    scorer: str | None = None
    """"maths", "classroom" or "code"; None where only speed is measured."""
    reference: str = ""
    """The right answer, or the code that runs after the model's."""
    preamble: str = ""
    """Code that runs before the model's."""

    def is_correct(self, text: str, run_code: bool) -> bool | None:
        match self.scorer:
            case "maths":
                return scoring.maths_is_correct(text, self.reference)
            case "classroom":
                return str(classroom.stated_result(text)) == self.reference
            case "code" if run_code:
                return scoring.passes_tests(f"{self.preamble}\n{scoring.code_in(text)}\n\n{self.reference}\n")
        return None


def _gsm8k(row: Row) -> Item:
    return Item(wording.maths_prompt(row["question"]), "maths", str(row["answer"]).split("####")[-1].strip())


def _math500(row: Row) -> Item:
    return Item(wording.maths_prompt(row["problem"]), "maths", str(row["answer"]))


def _humaneval(row: Row) -> Item:
    # The stub goes first: it has the imports and helpers, and a reply that is only a body completes it.
    tests = f"{row['test']}\ncheck({row['entry_point']})"
    return Item(wording.humaneval_prompt(row["prompt"]), "code", tests, row["prompt"])


def _mbpp(row: Row) -> Item | None:
    if "assertion" in row:  # EvalPlus's release: a docstring around the task, and the original tests as one text
        description = row["prompt"].strip().strip('"').split("\nassert ")[0].strip()
        tests = [line for line in row["assertion"].split("\n") if line.strip()]
    elif "text" in row and row.get("task_id", MBPP_TEST_IDS.start) not in MBPP_TEST_IDS:
        return None  # the original file also holds its training split
    else:
        description, tests = row["text" if "text" in row else "prompt"], row["test_list"]
    setup = [row.get("test_setup_code") or "", *(row.get("test_imports") or [])]
    return Item(wording.mbpp_prompt(description, tests), "code", "\n".join([*setup, *tests]), "import math")


def _writingbench(row: Row) -> Item | None:
    chinese = len(re.findall(r"[\u4e00-\u9fff]", row["query"])) > 0.1 * len(row["query"])
    return Item(row["query"]) if row.get("lang", "zh" if chinese else "en") == "en" else None


@dataclass(frozen=True)
class Task:
    cap: int
    sampled_repeats: int = 1
    url: str = ""
    item: Callable[[Row], Item | None] | None = None


_GITHUB = "https://raw.githubusercontent.com"
TASKS = {
    "gsm8k": Task(1024, 1, f"{_GITHUB}/openai/grade-school-math/master/grade_school_math/data/test.jsonl", _gsm8k),
    "math500": Task(
        1024, 1, "https://huggingface.co/datasets/HuggingFaceH4/MATH-500/resolve/main/test.jsonl", _math500
    ),
    "humaneval": Task(512, 20, f"{_GITHUB}/openai/human-eval/master/data/HumanEval.jsonl.gz", _humaneval),
    "mbpp": Task(
        512, 7, "https://github.com/evalplus/mbppplus_release/releases/download/v0.2.0/MbppPlus.jsonl.gz", _mbpp
    ),
    "writingbench": Task(
        512, 1, f"{_GITHUB}/X-PLUG/WritingBench/main/benchmark_query/benchmark_all.jsonl", _writingbench
    ),
    "classroom": Task(160),
}


def task_name(name: str) -> str:
    normal = name.lower().replace("-", "").replace("_", "")
    if normal not in TASKS:
        raise unknown_name("task", name, TASKS)
    return normal


def task_items(name: str, data: Path | None = None) -> list[Item]:
    """A task's items, from `data` or from its public home."""
    if name == "classroom":
        if data:
            raise InputError("The classroom task is generated, so it takes no --data. Use --prompts for your own.")
        problems = classroom.problems(CLASSROOM_PROBLEMS, "test")
        return [Item(problem.question, "classroom", str(problem.result)) for problem in problems]
    path = data or _downloaded(name)
    return _items(name, decode_text(read_limited(path), path.name), path.name)


def _items(name: str, text: str, file: str) -> list[Item]:
    make, items = TASKS[name].item, []
    assert make is not None
    try:
        records = json_records(text, file)
    except InputError as error:
        raise InputError(f"{error} For prompts of your own, use --prompts.") from None
    for where, row in records:
        try:
            items.append(make(row))
        except (KeyError, TypeError, AttributeError) as error:
            cause = f"has no {error} field" if isinstance(error, KeyError) else "has a field of the wrong type"
            raise InputError(f"{file} is not {name} data: {where} {cause}. For other prompts use --prompts.") from None
    if not any(items):
        raise InputError(f"{file} holds no {name} test problems. Check the file.")
    return [item for item in items if item]


def data_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "packed-ss")


def _downloaded(name: str) -> Path:
    path, url = data_folder() / f"{name}.jsonl", TASKS[name].url
    if not path.exists():
        try:
            with urllib.request.urlopen(url, timeout=30) as response:
                data = response.read(MAX_FILE_BYTES)
                if response.length:
                    raise http.client.IncompleteRead(data)
        except (OSError, http.client.HTTPException) as error:
            raise DownloadError(f"Could not download {name} from {url} ({type(error).__name__}).") from None
        text = decode_text(data, url)
        _items(name, text, url)  # only a file that reads is cached
        write_atomically(path, text)
    return path
