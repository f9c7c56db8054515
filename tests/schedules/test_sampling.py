"""Test Theorem 3.3: sampled sequences follow the target exactly, whatever the drafter does."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from decoding import RunError, collect, generate, race
from decoding.core import walk
from decoding.core.proposing import Proposer, SequentialProposer
from decoding.core.rejection import Rejection, judge
from decoding.core.sampling import Sampling, draw, draw_on_host
from decoding.lessons.teaching import sampling_trials
from tests.heads import ScriptedHead
from tests.scripted import EOS, LANES, LAYOUTS, MASK, SCHEDULES, SPECULATIVE, VOCAB, moody, noise, scripted

CAP, SAMPLES = 4, 700
LIVE = [0, 1, EOS, MASK]


def only(tokens, logits):
    return np.where(np.isin(np.arange(VOCAB), tokens), logits, -np.inf)


@cache
def target(context, position):
    return only(LIVE, 0.6 * noise(context, position) + np.array([1.2, 0.8, 0, 0, 0, 0, -0.8, 0]))


@cache
def unlike(context, position):
    """This drafter changes its mind with every token that it sees, so an old q and a new q differ sharply."""
    return only(LIVE, 1.5 * np.eye(VOCAB)[len(context) % 2] + 0.3 * noise("q", context, position))


@cache
def half_masks(context, position):
    return only([0, 1, MASK], np.log([1, 1, 1, 1, 1, 1, 1, 2.0]))


def filtered(logits, temperature, top_k=None, top_p=None):
    weights = np.exp((logits - logits.max()) / temperature)
    order = np.argsort(-weights)
    weights[order[top_k or VOCAB :]] = 0
    weights /= weights.sum()
    weights[order[np.cumsum(weights[order]) - weights[order] >= (top_p or 2)]] = 0
    return weights / weights.sum()


def exact(layout, settings, tokens=()):
    """Return every possible sequence with its probability, by enumeration."""
    if len(tokens) == CAP or tokens[-1:] == (EOS,):
        return {tokens: 1.0}
    logits = target(tuple(enumerate((0, *tokens))), len(tokens) + 1).copy()
    logits[MASK] -= np.inf if layout == "aligned" else 0
    return {
        sequence: chance * rest
        for token, chance in enumerate(filtered(logits, **settings))
        if chance
        for sequence, rest in exact(layout, settings, (*tokens, token)).items()
    }


def fit(layout, schedule, propose, max_rows=None, head=None, **settings):
    """Return the p-value of a chi-square test of a schedule's samples against the exact distribution."""
    model, wanted = scripted(layout, target, propose), exact(layout, settings)
    model.engine.head = head
    runs = (generate(model, [0], schedule, 3, CAP, seed=seed, max_rows=max_rows, **settings) for seed in range(SAMPLES))
    found = Counter(tuple(run.tokens) for run in runs)
    assert found.keys() <= wanted.keys()
    bins = {}
    for sequence, chance in wanted.items():
        key = sequence if chance * SAMPLES >= 5 else "rare"
        bins[key] = bins.get(key, 0) + np.array([found[sequence], chance * SAMPLES])
    return chisquare(*np.array(list(bins.values())).T).pvalue


@pytest.mark.parametrize(
    ("layout", "schedule"),
    [
        *(("block", name) for name in [*SCHEDULES, "tree", "lookup"]),
        *((layout, name) for layout in LAYOUTS[1:] for name in SPECULATIVE),
    ],
)
def test_frequencies_fit_the_exact_distribution(layout, schedule):
    cut = {"top_k": 3} if layout == "adapted" else {"top_p": 0.8}
    assert fit(layout, schedule, unlike, temperature=0.7, **cut) > 1e-3


@pytest.mark.parametrize("schedule", [*SPECULATIVE, "tree"])
def test_frequencies_fit_with_a_sequential_head(schedule):
    assert fit("adapted", schedule, unlike, head=ScriptedHead(), temperature=0.7, top_k=3) > 1e-3


def test_the_fit_fails_when_acceptance_uses_the_masks_q_in_place_of_the_heads(monkeypatch):
    propose = SequentialProposer.propose

    def with_the_masks_q(self, *branch):
        return propose(self, *branch)[0], Proposer.propose(self, *branch)[1]

    monkeypatch.setattr(SequentialProposer, "propose", with_the_masks_q)
    assert fit("adapted", "linear", unlike, head=ScriptedHead(), temperature=0.7, top_k=3) < 1e-6


@pytest.mark.parametrize("schedule", SPECULATIVE)
def test_a_drafted_mask_id_is_judged_like_any_token(schedule):
    assert fit("block", schedule, half_masks, temperature=1) > 1e-3


def test_branched_fits_under_a_row_budget_that_cuts_drafts():
    (lane,) = collect(race(scripted("block", target, unlike, ()), [0], ["branched"], 3, 40, 1, max_rows=5))["lanes"]
    assert any(len(b["draft"]) < len(a["kept"]) for a, b in zip(lane["steps"], lane["steps"][1:-3], strict=False))
    assert fit("block", "branched", unlike, max_rows=5, temperature=1) > 1e-3


def test_the_fit_fails_when_acceptance_uses_the_newer_q(monkeypatch):
    select = Rejection.select

    def with_newer_q(self, logits, plan, slots, draft, proposer):
        newer = self._sampling.probabilities(logits[plan.proposals[0][1][: len(draft)]]) if draft else None
        return select(self, logits, plan, slots, replace(draft, q=newer), proposer)

    monkeypatch.setattr(Rejection, "select", with_newer_q)
    assert fit("block", "packed", unlike, temperature=0.7, top_p=0.8) < 1e-6


@pytest.mark.parametrize("schedule", SPECULATIVE)
@pytest.mark.parametrize("temperature", [0, 1e-300, 1e-6, 1])
def test_a_drafter_equal_to_the_verifier_is_always_accepted(schedule, temperature):
    model = scripted("block", *[lambda _, position: noise(position)] * 2, stops=())
    (lane,) = collect(race(model, [0], [schedule], 4, 30, temperature))["lanes"]
    assert len(lane["tokens"]) == 30
    assert all(step["accepted"] == len(step["draft"]) for step in lane["steps"])


def test_an_empty_residual_falls_back_to_the_target():
    p = torch.tensor([[0.0, 0.5, 0.5]])
    assert [int(value) for value in judge(p, p * 1.0000002, torch.tensor([1]), torch.tensor([1 - 1e-9, 0.9]))] == [0, 2]


def test_a_draw_of_exactly_zero_admits_no_token_that_is_ruled_out():
    p, q = torch.tensor([[0.0, 1.0], [0.5, 0.5]]), torch.tensor([[1.0, 0.0]])
    assert [int(value) for value in judge(p, q, torch.tensor([0]), torch.zeros(2, dtype=torch.float64))] == [0, 1]
    edges = torch.tensor([0, 1 - 2**-53], dtype=torch.float64)
    assert draw(torch.tensor([[0, 0.3, 0.7, 0]] * 2), edges).tolist() == [1, 2]


def test_top_p_keeps_the_smallest_set_that_reaches_it():
    kept = Sampling(1, top_p=0.7).probabilities(torch.tensor([[0.1, 0.5, 0.25, 0.15]]).log())
    assert kept[0].tolist() == pytest.approx([0, 2 / 3, 1 / 3, 0])


def test_a_lanes_sample_depends_on_its_seed_alone():
    model = moody("block")
    first, second = (race(model, [1], SCHEDULES, 4, 30, 1, seed=5) for _ in range(2))
    pairs = [(next(first, {"event": "call"}), next(second, {"event": "call"})) for _ in range(500)]
    for events in zip(*pairs, strict=True):
        for lane in collect(events)["lanes"]:
            assert lane["tokens"] == generate(model, [1], lane["schedule"], 4, 30, 1, seed=5).tokens
            assert lane["tokens"] != generate(model, [1], lane["schedule"], 4, 30, 1, seed=6).tokens


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("schedule", [*SCHEDULES, "tree", "lookup"])
def test_nan_logits_are_reported(temperature, schedule):
    def verify(context, position):
        return noise(position) * (np.nan if position > 3 else 1)

    with pytest.raises(RunError, match="NaN"):
        generate(scripted("block", verify, verify, ()), [0], schedule, 2, 9, temperature)


def test_the_lessons_histogram_converges_only_with_the_stored_q():
    lesson = sampling_trials(1000)
    right, wrong = np.array(lesson["cases"][0]["trials"], int)[:, 2:].T
    expected = 1000 * np.array(lesson["p"])
    assert chisquare(np.bincount(right), expected).pvalue > 1e-3
    assert chisquare(np.bincount(wrong), expected).pvalue < 1e-9


@given(
    st.sampled_from(LANES),
    st.integers(1, 7),
    st.integers(0, 999),
    st.sampled_from([{"temperature": 1}, {"temperature": 0.6, "top_k": 3}, {"temperature": 1.5, "top_p": 0.8}]),
)
def test_the_gpus_way_of_reading_logits_decides_as_the_cpus_does(lane, width, seed, sampling):
    def decided():
        run = generate(moody(lane[0], seed, agreement=2), [0], lane[1], width, 24, seed=seed, **sampling)
        return run.tokens, run.rows

    on_host = decided()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rejection, "on_host", Rejection.on_device)
        patch.setattr(walk, "read_on_host", walk.read_on_device)
        assert decided() == on_host


@given(st.integers(0, 999), st.integers(1, 2000), st.sampled_from([0, 1 - 2**-53]) | st.floats(0, 1, exclude_max=True))
def test_drawing_by_blocks_finds_the_token_that_one_running_sum_does(seed, size, uniform):
    rng = np.random.default_rng(seed)
    weights = (rng.random(size) * (rng.random(size) < 0.02)).astype(np.float32)
    weights[rng.integers(size)] = 0.5
    token = draw_on_host(weights, uniform)
    assert weights[token] > 0
    assert token == draw(torch.from_numpy(weights)[None], torch.tensor([uniform], dtype=torch.float64))
