"""Test schedules that a user writes, which are registered in the same way as ours."""

import ast
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decoding
from decoding import InputError, RunError, collect, generate, race, register_schedule
from decoding.checks.sampling import check_sampling
from decoding.schedules import SCHEDULES, load_plugin
from tests.conftest import PLUGIN, PROBLEM
from tests.schedules.test_sampling import fit, unlike
from tests.scripted import LAYOUTS, VOCAB, moody, reciting, serial_greedy


def drawing(claimed=None):
    """Return a schedule that draws its own draft from q, and says that it came from `claimed(q)` if that is given."""

    def decode(lane):
        q = np.array([8.0, 4, 1, *[0.5] * (lane.vocab - 3)])
        q /= q.sum()
        while not lane.finished:
            tokens = lane.random.choice(lane.vocab, lane.width, p=q).tolist()
            yield lane.step(lane.own_draft(tokens, [claimed(q) if claimed else q] * lane.width))

    return decode


def guessing(lane):
    while not lane.finished:
        yield lane.step(lane.own_draft([0, 1, 0]))


def alternating(lane):
    """Mix guesses that have no q with the model's own drafts, so that both kinds of test share one lane's draws."""
    draft = lane.own_draft([1, 0])
    while not lane.finished:
        call = lane.forward(draft, [lane.branch_ahead()] if len(lane.tokens) % 2 else [])
        lane.verify(call)
        lane.commit(call)
        draft = lane.next_draft(call) or lane.own_draft([0, 0])
        yield call


def test_the_example_is_short_and_uses_public_names_only():
    source = PLUGIN.read_text()
    attributes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]
    assert len(source.splitlines()) < 40
    assert "from decoding" not in source
    assert not [node.attr for node in attributes if node.attr.startswith("_")]
    assert {node.attr for node in attributes if getattr(node.value, "id", "") == "decoding"} <= set(decoding.__all__)


@given(st.sampled_from(LAYOUTS), st.integers(1, 9), st.integers(0, 99), st.lists(st.integers(0, 5), min_size=1))
def test_the_example_gives_plain_decodings_text_greedily_and_for_a_seed(layout, width, seed, prompt):
    load_plugin(PLUGIN)
    model = moody(layout, seed)
    assert generate(model, prompt, "mine", width, 20).tokens == serial_greedy(model, prompt, 20)
    plain, mine = (generate(model, prompt, name, width, 20, 0.8, seed=seed).tokens for name in ("ar", "mine"))
    assert mine == plain


def test_the_example_saves_calls_on_text_that_repeats():
    load_plugin(PLUGIN)
    assert generate(reciting("adapted", [1, 2, 3, 4, 5] * 8), [0], "mine", 4, 40).nfe == 13


@pytest.mark.parametrize(("layout", "decode"), [("adapted", guessing), ("aligned", drawing()), ("block", alternating)])
def test_sampling_is_exact_with_or_without_a_distribution(layout, decode):
    register_schedule("theirs", decode)
    assert fit(layout, "theirs", unlike, temperature=0.7, top_p=0.9) > 1e-3


def test_check_tells_an_honest_schedule_from_one_that_misstates_its_q(cli):
    status, out, _ = cli("check", "--model", "classroom", "--plugin", PLUGIN)
    assert (status, out.splitlines()[-1]) == (0, "Echo is lossless.")
    assert check_sampling(register_schedule("liar", drawing(lambda q: q[::-1]))).status == "fault"


def test_check_finds_a_schedule_that_commits_its_own_guesses(cli, tmp_path):
    source = """
import decoding
def trusting(lane):
    yield lane.step(lane.own_draft([]))
    while not lane.finished:
        call = lane.propose()
        yield lane.commit(call, zip(call.outcome.proposal.positions, call.outcome.proposal.tokens))
decoding.register_schedule("trusting", trusting, title="Echo", width=16)
"""
    (tmp_path / "cheat.py").write_text(source)
    status, out, _ = cli("check", "--model", "classroom", "--plugin", tmp_path / "cheat.py")
    assert (status, out.splitlines()[-1]) == (1, "Echo is not lossless.")


def test_its_race_and_its_benchmark_are_saved_and_open_without_it(cli, tmp_path):
    options = ["--model", "classroom", "--plugin", PLUGIN, "--schedules", "linear,mine", "--engine", "graphs"]
    _, out, _ = cli("race", PROBLEM, *options, "--out", tmp_path / "race.json")
    assert "Echo" in out
    assert "Echo" in cli("bench", "--task", "classroom", "--limit", 1, *options, "--out", tmp_path / "bench")[1]
    del SCHEDULES["mine"]
    trace = decoding.read_trace(tmp_path / "race.json")
    assert trace == json.loads((tmp_path / "race.json").read_text())
    mine = trace["lanes"][1]
    assert (trace["format"], mine["label"], mine["colour"], mine["tuned_calls"]) == (2, "Echo", "teal", mine["nfe"] - 1)
    assert "identical" in trace["verdict"]["outputs"]


def test_one_schedule_races_at_several_widths_each_under_its_own_name():
    trace = collect(race(moody("block"), [1], ["ar", "packed:2", "packed", "packed:4", "linear:3", "ar:5"], 4, 12))
    assert [(lane["key"], lane["label"], lane["width"]) for lane in trace["lanes"]] == [
        ("ar", "Plain", None),
        ("packed:2", "Packed-SS (W = 2)", 2),
        ("packed:4", "Packed-SS (W = 4)", 4),
        ("linear", "Linear-SS", 3),
    ]
    assert len({lane["colour"] for lane in trace["lanes"]}) == 4
    assert "Packed-SS (W = 2)" in " ".join(trace["verdict"]["reasons"])
    eight = collect(race(moody("block"), [1], [f"packed:{width}" for width in range(1, 9)], max_new_tokens=3))
    assert len({lane["colour"] for lane in eight["lanes"]}) == 8


@pytest.mark.parametrize(
    ("schedules", "message"),
    [
        ([f"packed:{width}" for width in range(1, 10)], "at most 8 lanes"),
        (["packed:"], "a width must follow"),
        (["packed:two"], "a width must follow"),
        (["packed:33"], "width must be"),
        (["pakced:2"], "Did you mean 'packed'"),
    ],
)
def test_a_bad_lane_is_explained(schedules, message):
    with pytest.raises(InputError, match=message):
        race(moody("block"), [1], schedules)


@pytest.mark.parametrize(
    ("name", "details", "message"),
    [
        ("packed", {}, "built-in"),
        ("transformers", {}, "built-in"),
        ("my:own", {}, "small letters"),
        ("theirs", {"widht": 3}, "Did you mean 'width'"),
        ("theirs", {"width": 0}, "width"),
        ("theirs", {"colour": "#f00"}, "Unknown colour"),
        ("theirs", {"title": "two\nlines"}, "one line"),
    ],
)
def test_a_bad_registration_is_explained(name, details, message):
    with pytest.raises(InputError, match=message):
        register_schedule(name, guessing, **details)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "no plug-in file"),
        ("x = 1", "registers no schedule"),
        ("\n1 / 0", "line 2: Zero"),
        ("def", "SyntaxError"),
    ],
)
def test_a_bad_plugin_file_is_explained(cli, tmp_path, source, message):
    if source:
        (tmp_path / "plugin.py").write_text(source)
    status, _, err = cli("race", "a", "--plugin", tmp_path / "plugin.py")
    assert status == 2
    assert message in err


def hides_a_call(lane):
    lane.step(lane.own_draft([]))
    yield lane.step(lane.own_draft([]))


def gives_up(lane):
    yield lane.step(lane.own_draft([]))


def never_commits(lane):
    while True:
        yield lane.propose()


def skips_verifying(lane):
    yield lane.commit(lane.forward(lane.own_draft([])))


def sends_too_much(lane):
    while True:
        call = lane.forward(lane.own_draft([]), [lane.branch_ahead()] * len(lane.tokens))
        lane.verify(call)
        yield lane.commit(call)


def misshapen_q(lane):
    yield lane.step(lane.own_draft([1], np.ones((1, VOCAB))))


@pytest.mark.parametrize(
    ("decode", "message"),
    [
        (hides_a_call, "must yield every call"),
        (gives_up, "until lane.finished"),
        (never_commits, "added no token"),
        (skips_verifying, "must verify each call"),
        (sends_too_much, "max_rows"),
        (misshapen_q, "add up to 1"),
    ],
)
def test_a_schedule_that_breaks_a_rule_is_told_which(decode, message):
    register_schedule("theirs", decode)
    with pytest.raises(RunError, match=message):
        generate(moody("block"), [1], "theirs")
