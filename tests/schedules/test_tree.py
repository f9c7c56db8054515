"""Packed-Tree and Lookup are lossless on every engine, keep to their budgets, and give plain decoding's text."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decoding
from decoding import InputError, collect, generate, race
from decoding.core.cost import FLAT
from decoding.schedules.tree.growing import Node
from decoding.schedules.tree.guide import Guide, general_guide
from decoding.schedules.tree.masks import MaskRecord
from tests.conftest import NEMOTRON, PROBLEM
from tests.scripted import moody, reciting, serial_greedy

LAYOUTS, OURS = ["block", "adapted"], ["tree", "lookup"]
tree_and_lookup = pytest.mark.parametrize("schedule", OURS)


@given(
    st.sampled_from(LAYOUTS),
    st.sampled_from(OURS),
    st.integers(1, 12),
    st.integers(0, 999),
    st.lists(st.integers(0, 5), min_size=1, max_size=12),
    st.integers(1, 40),
    st.integers(4, 90),
    st.sampled_from([0, 0.7, 1.5]),
)
def test_the_text_is_plain_decodings_and_a_seed_fixes_the_calls(
    layout, schedule, width, seed, prompt, cap, rows, temperature
):
    model = moody(layout, seed, agreement=3)
    first = generate(model, prompt, schedule, width, cap, temperature, seed=seed, max_rows=rows)
    model.engine.calls = 0
    run = generate(model, prompt, schedule, width, cap, temperature, seed=seed, max_rows=rows)
    plain = generate(moody(layout, seed, agreement=3), prompt, "ar", None, cap, temperature, seed=seed).tokens
    assert run.tokens == (plain if temperature else serial_greedy(model, prompt, cap))
    assert run.rows == first.rows
    assert run.nfe == model.engine.calls
    assert max(run.rows[1:], default=0) <= (rows if schedule == "tree" else width + 1)


@tree_and_lookup
def test_repeated_text_takes_few_calls_even_with_a_useless_drafter(schedule):
    assert generate(reciting("adapted", [1, 2, 3] * 20, draft=5), [0], schedule, 8, 60).nfe < 25


@pytest.mark.parametrize("engine", ["eager", "tuned", "graphs"])
@pytest.mark.parametrize("temperature", [0, 1.5])
def test_every_engine_follows_paths_that_leave_the_favourite(engine, temperature):
    model = decoding.load(NEMOTRON, device="cpu", engine=engine)
    lanes = collect(race(model, "sun ice " * 4, ["ar", *OURS], None, 40, temperature, seed=3))["lanes"]
    assert lanes[0]["tokens"] == lanes[1]["tokens"] == lanes[2]["tokens"]
    model = decoding.load("classroom", device="cpu", engine=engine)
    model.engine.cost_curve = FLAT  # Free rows give every engine bushy trees.
    plain, tree = collect(race(model, PROBLEM, ["ar", "tree"], temperature=temperature))["lanes"]
    assert plain["tokens"] == tree["tokens"]
    assert any(step.get("path", []) != list(range(len(step.get("path", [])))) for step in tree["steps"])


def test_an_any_order_model_is_refused_with_the_reason(anyorder):
    with pytest.raises(InputError, match="left to right"):
        generate(anyorder, PROBLEM, "tree")


def test_a_guide_survives_its_file():
    guide = Guide(general_guide().scorer, {(1,): (1, {2: 1}), (2,): (3, {3: 2, 4: 1}), (2, 3): (2, {2: 2})})
    again = Guide.from_arrays(guide.arrays())
    assert again.phrases == guide.phrases
    assert again.phrases[(2,)] == (3, {3: 2, 4: 1})
    assert all(np.array_equal(again.scorer[part], weights) for part, weights in guide.scorer.items())


@pytest.mark.parametrize(("chance", "after"), [(0.99, 2), (0.3, 0)])
def test_masks_start_past_the_guesses_that_are_all_but_sure_to_pass(chance, after):
    nodes = [Node(chance, (1,), -1, ""), Node(chance**2, (1, 2), 0, ""), Node(0.005, (3,), -1, "")]
    start = MaskRecord(3).best_offer(nodes)
    assert (start.after, start.nodes_needed) == (after, after)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_branch_is_kept_exactly_when_the_guesses_that_it_read_were_accepted(layout):
    seen = set()
    for seed in range(12):
        (lane,) = collect(race(moody(layout, seed, agreement=3), [0, 1], ["tree"], 6, 60))["lanes"]
        for step in lane["steps"][:-1]:
            for branch in step["branches"]:
                read = list(range(branch["after"]))
                fits = step.get("path", read)[: len(read)] == read and step["accepted"] >= len(read)
                assert branch["chosen"] == fits
                assert fits or not step["kept"]
                seen.add((bool(read), fits))
    assert seen == {(False, True), (True, True), (True, False)}


@tree_and_lookup
def test_no_marker_is_guessed_first_and_later_only_one_that_ends_the_answer(schedule):
    def guessed(markers):
        model = replace(reciting("adapted", [1, 5, 1, 2, 1], draft=5), markers=frozenset(markers))
        (lane,) = collect(race(model, [1, 5, 1, 5, 1, 5, 1, 5, 1], [schedule], 4, 12))["lanes"]
        return {cell["id"] for step in lane["steps"] for cell in step.get("tree", step["draft"])}

    assert 5 in guessed([])
    assert 5 not in guessed([5])


@tree_and_lookup
def test_smollm2s_first_guesses_hold_no_chat_marker(smollm, schedule, monkeypatch):
    monkeypatch.setattr(smollm.engine, "cost_curve", FLAT)
    (lane,) = collect(race(smollm, "Why is the sky blue?", [schedule], max_new_tokens=9))["lanes"]
    first = lane["steps"][0]
    assert {0, 1, 2} <= smollm.markers
    assert not smollm.markers & {cell["id"] for cell in first.get("tree", first["draft"])}


def test_dearer_planning_asks_the_guide_less_and_grows_smaller_trees(monkeypatch):
    asked, rate = [], Guide.rate
    monkeypatch.setattr(Guide, "rate", lambda guide, clues: asked.append(1) or rate(guide, clues))
    effort = []
    for planning in (0, 0.05, 0.5):
        model = moody("adapted", 1, agreement=3)
        model.engine.cost_curve = replace(FLAT, planning=planning)
        asked.clear()
        run = generate(model, [0, 1], "tree", 6, 60, max_rows=64)
        effort.append((len(asked) / run.nfe, np.mean(run.rows[1:])))
    (questions, rows) = zip(*effort, strict=True)
    assert questions[0] > questions[1] > questions[2]
    assert rows[0] > rows[1] > rows[2]
