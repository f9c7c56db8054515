"""Test the draft lane and `lane.draft_model`. test_greedy and test_sampling hold it to the rules of every lane."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import decoding
from decoding import InputError, LoadError, RunError, generate
from decoding.checks.sampling import check_sampling
from decoding.races.runner import Runner
from decoding.races.settings import RaceOptions
from decoding.schedules import SCHEDULES
from decoding.traces.reader import parse_trace
from tests.conftest import CAUSAL, NEMOTRON, PROBLEM, SETDLM
from tests.scripted import moody, reciting, serial_greedy


def test_its_calls_are_counted_apart_and_are_on_the_lanes_clock(classroom_model):
    trace = decoding.collect(decoding.race(classroom_model, PROBLEM, ["ar", "draft"]))
    plain, lane = trace["lanes"]
    calls = [call for step in lane["steps"] for call in step["calls"]]
    small = [each for call in calls for each in call["draft_calls"]]
    assert (lane["tokens"], plain["draft_calls"], trace["format"]) == (plain["tokens"], 0, 3)
    assert lane["nfe"] == len(calls) < plain["nfe"] / 3
    assert lane["draft_calls"] == len(small) >= lane["drafted"]
    assert [small[0]["rows"], max(each["rows"] for each in small[1:])] == [trace["prompt_length"], 2]
    parts = lane["model_seconds"] + sum(each["took"] for each in small) + sum(call["planning"] for call in calls)
    assert lane["model_seconds"] + lane["draft_seconds"] < parts < lane["seconds"]
    assert parse_trace(json.dumps(trace).encode()) == trace


def test_it_drafts_far_while_guesses_pass_and_soon_stops_when_they_fail():
    text = [1, 2, 3] * 40
    right, wrong = (generate(reciting("adapted", text, draft), [0], "draft", 8, 120) for draft in (None, 5))
    assert (right.rows[1:4], right.accepted) == ([9] * 3, right.drafted)
    assert wrong.rows[-50:] == [2] * 50


@given(st.lists(st.lists(st.integers(0, 5), max_size=4), min_size=1, max_size=12))
def test_the_draft_model_gives_what_a_model_without_a_cache_would_whatever_is_asked(questions):
    model = moody("adapted")
    with Runner(model, [1, 2], RaceOptions(["draft"], 4, 64).lanes(model.profile)[0]) as runner:
        lane = runner.lane
        for number, guesses in enumerate(questions):
            text = lane.tokens + guesses
            expected = model.draft_model.engine.verify(tuple(enumerate(text)), len(text))
            assert lane.draft_model.logits(guesses).tolist() == pytest.approx(expected, abs=1e-6)
            if number % 2:
                lane.step(lane.own_draft(guesses))


def one_guess(lane):
    while not lane.finished:
        yield lane.step(lane.own_draft([int(lane.draft_model.logits().argmax())]))


def test_a_plug_in_can_call_the_draft_model():
    model = moody("block")
    decoding.register_schedule("mine", one_guess, needs_drafter=False)
    with pytest.raises(RunError, match="needs_draft_model=True"):
        generate(model, [1], "mine")
    decoding.register_schedule("second", one_guess, needs_drafter=False, needs_draft_model=True)
    run = generate(model, [1], "second", max_new_tokens=30)
    assert (run.tokens, run.draft_calls) == (serial_greedy(model, [1], 30), run.nfe)
    assert check_sampling(SCHEDULES["second"]).status == "ok"


def copy_with(folder, vocab=None, swap=False):
    shutil.copytree(CAUSAL, folder)
    if vocab:
        tensors, config = load_file(folder / "model.safetensors"), json.loads((folder / "config.json").read_text())
        for name in tensors.keys() & {"model.embed_tokens.weight", "lm_head.weight"}:
            tensors[name] = torch.cat([tensors[name], 1.01 * tensors[name][: vocab - len(tensors[name])]])
        save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "new")
        (folder / "new").replace(folder / "model.safetensors")
        (folder / "config.json").write_text(json.dumps(config | {"vocab_size": vocab}))
    if swap:
        saved = json.loads((folder / "tokenizer.json").read_text())
        ids = saved["model"]["vocab"]
        ids["a"], ids["b"] = ids["b"], ids["a"]
        (folder / "tokenizer.json").write_text(json.dumps(saved))
    return folder


@pytest.mark.parametrize("engine", ["eager", "graphs", "tuned"])
def test_padding_on_either_side_works_and_so_does_nemotrons_format(tmp_path, engine):
    padded = copy_with(tmp_path / "padded", vocab=600)
    for main, draft in ((CAUSAL, padded), (padded, NEMOTRON)):
        model = decoding.load(main, device="cpu", engine=engine, draft_model=draft)
        plain, drafted = (generate(model, "sun", lane, max_new_tokens=40) for lane in ("ar", "draft"))
        assert (drafted.tokens, drafted.accepted > 0) == (plain.tokens, True)
        assert max(generate(model, "sun", "draft", temperature=1, top_k=50).tokens) < model.vocab
    assert max(plain.tokens) >= model.draft_model.vocab


def test_a_draft_that_does_not_fit_is_refused_with_the_reason(tmp_path, nemotron):
    with pytest.raises(LoadError, match=r"differ in 2 token\(s\). Id \d+ is 'b' to the first and 'a' to the second"):
        decoding.load(CAUSAL, draft_model=copy_with(tmp_path / "swapped", swap=True))
    with pytest.raises(LoadError, match="vocabularies differ"):
        decoding.load(CAUSAL, draft_model="classroom-small")
    with pytest.raises(LoadError, match="any-order"):
        decoding.load(CAUSAL, draft_model=SETDLM)
    for model in (nemotron, decoding.load("classroom", draft_model=False)):
        with pytest.raises(InputError, match="--draft-model"):
            generate(model, "sun", "draft")


def test_a_dearer_draft_model_guesses_less_far(classroom_model):
    small = classroom_model.draft_model
    dear = classroom_model.drafted_by(replace(small, size=classroom_model.size))
    assert generate(dear, PROBLEM, "draft").nfe > 2 * generate(classroom_model, PROBLEM, "draft").nfe
