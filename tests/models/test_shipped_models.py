"""The weights in assets/ do what the docs say. These tests count calls, and leave speed to the benchmark."""

from itertools import pairwise

import pytest
import torch
from tokenizers import Tokenizer

from decoding import InputError, collect, generate, race
from decoding.assets import asset
from decoding.lessons.monotonicity import measure_monotonicity, violations
from decoding.models.locating import locate
from decoding.prompts import classroom
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions
from tests.scripted import SCHEDULES, moody

PROBLEMS = classroom.problems(20, "test")


def runs(model, schedule, **options):
    return [generate(model, problem.question, schedule, **options) for problem in PROBLEMS]


def accuracy(answers):
    pairs = zip(answers, PROBLEMS, strict=True)
    return sum(classroom.stated_result(answer.text) == problem.result for answer, problem in pairs) / len(PROBLEMS)


def tokens_per_nfe(answers):
    return sum(len(run.tokens) for run in answers) / sum(run.nfe for run in answers)


def test_the_task_is_seeded_in_vocabulary_and_split_by_its_numbers(classroom_model):
    test, train = classroom.problems(400, "test"), classroom.problems(6000, "train")
    assert test[: len(PROBLEMS)] == PROBLEMS
    assert not {problem.question for problem in test} & {problem.question for problem in train}
    for problem in test:
        assert 60 <= len(classroom_model.tokenizer.encode(problem.answer)) <= 150
        assert classroom.stated_result(problem.answer) == problem.result
        assert not classroom_model.tokenizer.unknown_words(f"{problem.question} {problem.answer}")
    assert classroom_model.tokenizer.unknown_words("Mia has 3 zebras and 99 pens?") == ["zebras", "99"]


def test_classroom_is_accurate_and_shows_the_papers_regime(classroom_model):
    packed = runs(classroom_model, "packed")
    assert accuracy(packed) >= 0.9
    assert tokens_per_nfe(packed) >= 4
    assert tokens_per_nfe(packed) > tokens_per_nfe(runs(classroom_model, "linear"))
    best = tokens_per_nfe(runs(classroom_model, "packed", width=31))
    assert tokens_per_nfe(runs(classroom_model, "branched", max_rows=64)) > best


def test_classroom_anyorder_is_accurate_and_really_leaves_holes(anyorder):
    assert accuracy(runs(anyorder, "packed")) >= 0.8
    holes = 0
    for problem in PROBLEMS[:10]:
        (lane,) = collect(race(anyorder, problem.question, ["packed"], order="confidence"))["lanes"]
        emitted = [[token["position"] for token in step["emitted"]] for step in lane["steps"][1:]]
        holes += any(max(earlier) > min(later) for earlier, later in pairwise(emitted))
    assert holes >= 5


def test_no_shipped_file_needs_git_lfs():
    sizes = {path: path.stat().st_size for path in asset().rglob("*") if path.is_file()}
    assert all(size < (5e6 if "classroom" in path.parent.name else 10e6) for path, size in sizes.items())


def test_smollm_gives_the_ids_of_transformers_generate(smollm):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = locate("smollm2-135m", "cpu", None, False).folder
    turn = [{"role": "user", "content": "Write a Python function that reverses a string."}]
    inputs = AutoTokenizer.from_pretrained(folder).apply_chat_template(
        turn, add_generation_prompt=True, return_tensors="pt"
    )
    stock = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = stock.generate(**inputs, do_sample=False, max_new_tokens=32)[0, inputs["input_ids"].shape[1] :].tolist()
    found = {schedule: generate(smollm, turn[0]["content"], schedule, 4, 32) for schedule in SCHEDULES}
    assert all(run.tokens == expected for run in found.values())
    assert found["packed"].nfe <= min(found["linear"].nfe, len(expected) / 1.6)
    assert smollm.engine.notice is None


def test_smollm_refuses_widths_that_its_drafter_was_not_trained_for(smollm):
    with pytest.raises(InputError, match="at most 8"):
        generate(smollm, "Hello", "packed", 9)


def test_a_character_cut_by_the_cap_leaves_no_broken_text(smollm):
    ids = smollm.tokenizer.encode("é 🦭 語")
    assert b"".join(map(smollm.tokenizer.token_bytes, ids)).decode() == "é 🦭 語"
    assert all("é 🦭 語".startswith(smollm.tokenizer.decode(ids[:cut])) for cut in range(len(ids)))


def test_a_violation_is_a_miss_after_a_hit_at_the_same_position():
    assert violations([[1, 1, 0], [0, 0, 1], [1, 0]]) == [(1, 1), (2, 3)]


@pytest.mark.parametrize("layout", ["block", "aligned", "adapted"])
def test_the_theorem_map_predicts_linears_real_path(layout):
    model = moody(layout, agreement=2)
    result = list(measure_monotonicity(model, plan_race(model, [0], RaceOptions(["packed"], 4, 40))))[-1]["result"]
    reached = sorted({0, *result["paths"]["linear"]})
    if layout == "block":  # Its first call writes one token, and drafts nothing.
        reached = reached[1:]
    for start, end in pairwise(reached[:-1]):
        assert end - start == min([*result["right"][start], 0].index(0) + 1, 4 if layout == "aligned" else 5)


def test_smollm_splits_digits_as_its_own_tokenizer_file_does(smollm):
    """Stored runs hold a digest of their prompts' ids, and resume only if those stay the same."""
    text = "He mows ¾ of it:\n    1 acre,  22 times"
    own = Tokenizer.from_file(str(locate("smollm2-135m", "cpu", None, False).folder / "tokenizer.json"))
    assert smollm.tokenizer.encode(text) == own.encode(text).ids
