"""This check tells whether a schedule samples exactly. It runs it often on a stand-in model of known distribution."""

from collections import Counter
from itertools import pairwise, product

import numpy as np

from decoding.checks.findings import Finding, chance_of_fit
from decoding.core.schedule import Schedule
from decoding.errors import ExplorerError
from decoding.lessons.simulation import Guess, distribution, simulated_model
from decoding.races.runner import Runner
from decoding.races.settings import RaceOptions

WORDS = "abcde"
PROMPT = [0, 1, 2, 3, 0, 1, 2, 3, 4, 5, 0, 1]  # It repeats itself, so that a schedule that copies finds a draft.
SAMPLES = 1500
TOKENS = 3
FALSE_ALARMS = 1e-4
"""A schedule that samples exactly fails the test this often."""


def _verify(token: int, position: int) -> Guess:
    return (token + 1) % 4, 0.6


def _propose(seen: int, position: int) -> Guess:
    """Guess as a drafter that changes its mind as it sees more, so that a draft judged against the wrong q shows."""
    return (position + seen % 2) % 4, 0.7


def _draft(token: int, position: int) -> Guess:
    """Guess as a draft model that disagrees with the verifier at every other position."""
    return (token + 1 + position % 2) % 4, 0.7


def check_sampling(schedule: Schedule) -> Finding:
    """Compare the schedule's first few tokens, over many seeds, with their exact joint distribution."""
    model = simulated_model(WORDS, _verify, _propose).drafted_by(simulated_model(WORDS, _draft, _propose))
    counts: Counter[tuple[int, ...]] = Counter()
    drafted = 0
    try:
        for seed in range(SAMPLES):
            (lane,) = RaceOptions([schedule.name], max_new_tokens=TOKENS, temperature=1, seed=seed).lanes(model.profile)
            with Runner(model, PROMPT, lane) as runner:
                drafted += sum(len(call.draft) for call in runner)
                counts[tuple(runner.lane.output.in_order())] += 1
    except ExplorerError as error:
        return Finding("note", schedule.title, f"sampling was not tested, since it fails on a stand-in model: {error}")
    after = [distribution(model.vocab, _verify(token, 0)) for token in range(model.vocab)]
    exact = {}
    for text in product(range(model.vocab), repeat=TOKENS):
        chances = [after[before][token] for before, token in pairwise([PROMPT[-1], *text])]
        exact[text] = float(np.prod(chances))
    fit = chance_of_fit(counts, exact)
    if fit < FALSE_ALARMS:
        detail = f"{SAMPLES:,} samples do not follow the model's distribution (p = {fit:.1g})"
        return Finding("fault", schedule.title, f"{detail}. Is q really what each draft token was drawn from?")
    if not drafted:
        return Finding("note", schedule.title, "sampling was not tested, since it made no draft on a stand-in model")
    return Finding("ok", schedule.title, f"{SAMPLES:,} samples follow a stand-in model's distribution (p = {fit:.2f})")
