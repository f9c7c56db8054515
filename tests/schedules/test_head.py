"""Test the lanes on a drafter that has a sequential head."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decoding import collect, generate, race
from decoding.core import acceptance, rejection
from decoding.core.cost import FLAT
from decoding.core.proposing import NO_REPEAT, REPEAT_LENGTHS
from decoding.races.runner import Runner
from decoding.races.settings import RaceOptions
from decoding.schedules.repeats import Repeats
from tests.heads import ScriptedGuesser, ScriptedHead
from tests.scripted import SPECULATIVE, certain, moody, reciting, serial_greedy

LANES = [*SPECULATIVE, "tree"]


def with_head(model):
    model.engine.head = ScriptedHead()
    return model


@given(st.sampled_from(LANES), st.integers(1, 8), st.integers(0, 999), st.integers(1, 30))
def test_greedy_text_is_plain_decodings(schedule, width, seed, cap):
    model = with_head(moody("adapted", seed, agreement=3))
    assert generate(model, [0], schedule, width, cap).tokens == serial_greedy(model, [0], cap)


@given(st.sampled_from(SPECULATIVE), st.integers(1, 7), st.integers(0, 999), st.sampled_from([0, 0.8]))
def test_the_gpus_way_of_proposing_gives_the_cpus_calls(schedule, width, seed, temperature):
    def drafts():
        model = with_head(moody("adapted", seed, agreement=3))
        (lane,) = collect(race(model, [0], [schedule], width, 20, temperature, seed=seed))["lanes"]
        return [[cell["id"] for cell in step["draft"]] for step in lane["steps"]]

    on_host = drafts()
    with pytest.MonkeyPatch.context() as patch:
        for rule in (acceptance.Greedy, rejection.Rejection):
            patch.setattr(rule, "on_host", rule.on_device)
        assert drafts() == on_host


@pytest.mark.parametrize("temperature", [0, 0.8])
@pytest.mark.parametrize("seed", range(5))
def test_packed_ss_proposes_the_same_however_the_draft_beside_it_fared(seed, temperature):
    model = with_head(moody("adapted", seed, agreement=3))
    (settings,) = RaceOptions(["packed"], 5, 20, temperature, seed=seed).lanes(model.profile)
    truth = generate(model, [0, 1], "ar", None, 5, temperature, seed=seed).tokens
    accepted, proposals = [], []
    for right in range(4):
        with Runner(model, [0, 1], settings) as runner:
            lane = runner.lane
            draft = lane.own_draft(truth[:right] + [(token + 1) % 8 for token in truth[right:3]])
            outcome = lane.verify(lane.forward(draft, [lane.branch_ahead()]))
        accepted.append(outcome.accepted)
        proposals.append((outcome.proposal.tokens, temperature and outcome.proposal.q.tolist()))
    assert accepted == [0, 1, 2, 3]
    assert proposals == [proposals[0]] * 4


@pytest.mark.parametrize("schedule", LANES)
def test_a_head_that_knows_what_follows_each_token_rescues_useless_masks(schedule, monkeypatch):
    monkeypatch.setattr(
        ScriptedGuesser, "scores", lambda self, path, mask: self.states.new_tensor(certain(path[-1] % 5 + 1))
    )
    model = reciting("adapted", [1, 2, 3, 4, 5] * 8, draft=0)
    alone = generate(model, [0], schedule, 5, 10)
    assert generate(with_head(model), [0], schedule, 5, 10).nfe < 0.75 * alone.nfe


@pytest.mark.parametrize("temperature", [0, 0.8])
def test_a_trace_shows_the_heads_tokens_and_probabilities_for_every_branch(temperature, monkeypatch):
    monkeypatch.setattr(
        ScriptedGuesser, "scores", lambda self, path, mask: self.states.new_tensor(certain(path[-1] % 5 + 1))
    )
    model = with_head(reciting("adapted", [1, 2, 3, 4, 5] * 8, draft=0))
    (lane,) = collect(race(model, [0], ["quadratic"], 2, 20, temperature))["lanes"]
    cells = [cell for step in lane["steps"] for branch in step["branches"] for cell in branch["cells"]]
    assert any(not branch["chosen"] for step in lane["steps"] for branch in step["branches"])
    assert all(cell["id"] == cell["position"] % 5 + 1 and cell["q"] > 0.99 for cell in cells)


def test_the_tree_grows_from_the_verified_tokens_and_asks_the_head_less_where_that_is_dear(monkeypatch):
    asked, guesses = [], ScriptedGuesser.guesses

    def spy(guesser, paths, mask, repeats):
        asked.append((*guesser.text, paths[0][0]))
        return guesses(guesser, paths, mask, repeats)

    monkeypatch.setattr(ScriptedGuesser, "guesses", spy)
    questions = []
    for planning in (0, 0.2):
        model = with_head(moody("adapted", 1, agreement=3))
        model.engine.cost_curve = replace(FLAT, planning=planning)
        asked.clear()
        run = generate(model, [0, 1], "tree", 6, 40, max_rows=24)
        assert all(text == (0, 1, *run.tokens)[: len(text)] for text in asked)
        assert max(run.rows[1:]) <= 24
        questions.append(len(asked) / run.nfe)
    assert questions[0] > questions[1] > 0


@given(st.lists(st.integers(0, 2), min_size=1, max_size=40), st.lists(st.integers(0, 2), max_size=3))
def test_a_repeat_is_the_latest_follower_of_the_longest_matching_phrase(text, path):
    expected = NO_REPEAT
    for strength, length in enumerate(REPEAT_LENGTHS, 1):
        for end in range(length, len(text)):
            if text[end - length : end] == (text + path)[-length:]:
                expected = (text[end], strength)
    assert Repeats(text).after(path) == expected
