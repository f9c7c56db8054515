"""Lookup guesses that the text goes on as it did after the same words before. It needs no drafter.

The idea is published as prompt lookup decoding. Here it is the control for how much of Packed-Tree's gain is lookup's.
"""

from collections.abc import Container, Iterator

import numpy as np

from decoding.core.lane import Call, Lane
from decoding.core.profile import ByLayout
from decoding.schedules.candidates import TEXT, Candidates, unwanted_tokens
from decoding.schedules.pace import Pace
from decoding.schedules.registry import register_schedule
from decoding.schedules.tree.guide import general_guide

LEAST_CHANCE = 0.02
"""A chain stops growing once its chance of being wholly right has fallen to this."""


def lookup(lane: Lane) -> Iterator[Call]:
    candidates = Candidates(lane.tokens, phrases={})
    unwanted = unwanted_tokens(lane)
    pace = Pace()
    # Entry n of each is for a call that verifies n guesses.
    rows = [1 + lane.layout.verifier_rows(length) for length in range(lane.width + 1)]
    costs = lane.cost_curve.up_to(rows[-1])[rows]
    while not lane.finished:
        chain, chances = likeliest_chain(candidates, lane.width, next(unwanted))
        # Send the length whose expected tokens most exceed what the lane usually wins for the same cost.
        expected_tokens = np.cumsum(chances)
        usual_tokens = pace.rate * costs[: len(chances)]
        length = int((expected_tokens - usual_tokens).argmax())
        draft = lane.own_draft(chain[:length])
        draft.sources = [TEXT] * len(draft)
        call = lane.step(draft)
        candidates.extend([token for _, token in call.emitted])
        pace.add(len(call.emitted), costs[length])
        yield call


def likeliest_chain(candidates: Candidates, width: int, unwanted: Container[int]) -> tuple[list[int], list[float]]:
    """Return the likeliest next tokens, and the chance that the first 0, 1, 2 and so on of them are right."""
    chain: list[int] = []
    chances = [1.0]
    while len(chain) < width and chances[-1] > LEAST_CHANCE:
        clues = candidates.clues(chain)
        if not clues.candidates:
            break
        chance, token, _ = max(general_guide().rate(clues))
        if token in unwanted:
            break
        chain.append(token)
        chances.append(chances[-1] * chance)
    return chain, chances


register_schedule(
    "lookup",
    lookup,
    title="Lookup",
    tagline="copies earlier text; no drafter",
    colour="brown",
    width=ByLayout(block=16, adapted=8, aligned="window"),
    needs_drafter=False,
    chooses_width=True,
    version=2,
)
