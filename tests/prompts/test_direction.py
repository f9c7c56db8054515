"""A prompt goes one way, from file to records to messages to ids, and is read and encoded once."""

import ast
import json

import pytest

from decoding.bench.experiment import plan_experiment, run_experiment
from decoding.bench.tasks import Item
from decoding.models.model import Model
from decoding.prompts import messages
from decoding.prompts.files import parse_prompts
from decoding.races.settings import RaceOptions
from scripts.serving import ROOT
from tests.conftest import PROBLEM

PACKAGE = ROOT / "decoding" / "prompts"
MODULES_IN_ORDER = [
    *("__init__", "classroom", "wording"),  # These read nothing.
    *("keys", "source", "columns", "text"),  # Every step may use these.
    "formats",  # Step 1 makes records of a file.
    *("replies", "records"),  # Step 2 finds a record's fields.
    *("turns", "messages"),  # Step 3 makes messages of those.
    "checking",  # Step 4 makes a checked prompt of those.
    *("files", "request"),  # These take a file through all four.
]


def imported_modules(path):
    """Yield the modules of decoding.prompts that the file imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                parts = (prefix + alias.name).split(".")
                if parts[:2] == ["decoding", "prompts"]:
                    yield parts[2]


def test_no_step_imports_a_later_one():
    for path in PACKAGE.rglob("*.py"):
        module = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = MODULES_IN_ORDER[: MODULES_IN_ORDER.index(module) + 1]
        assert set(imported_modules(path)) <= set(allowed), path


@pytest.fixture
def count_calls(monkeypatch):
    def watch(owner, name):
        calls, function = [], getattr(owner, name)

        def counted(*arguments):
            calls.append(arguments)
            return function(*arguments)

        monkeypatch.setattr(owner, name, counted)
        return calls

    return watch


def test_a_files_turns_are_read_once(count_calls):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    calls = count_calls(messages, "read_turns")
    assert parse_prompts(json.dumps({"messages": turns}).encode(), "p.jsonl").prompts == [turns]
    assert len(calls) == 1


def test_a_benchmark_encodes_a_prompt_once(count_calls, classroom_model):
    calls = count_calls(Model, "prompt_ids")
    options = RaceOptions(["ar", "packed"], max_new_tokens=2)
    experiment = plan_experiment(classroom_model, "prompts", [Item(PROBLEM)], options)
    responses = [response for response in run_experiment(classroom_model, experiment) if response]
    assert (len(responses), len(calls)) == (2, 1)
