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


def lookup(lane: Lane) -> Iterator[Call]:
    sources = Candidates(lane.tokens, phrases={})
    unwanted = unwanted_tokens(lane)
    pace = Pace()
    rows_of = [1 + lane.layout.verifier_rows(length) for length in range(lane.width + 1)]
    costs = lane.cost_curve.up_to(rows_of[-1])[rows_of]  # Entry n is the cost of verifying n guesses.
    while not lane.finished:
        chain, chances = likeliest_chain(sources, lane.width, next(unwanted))
        # Send the length whose expected tokens most exceed what the lane wins anyway at that cost.
        length = int((np.cumsum(chances) - pace.rate * costs[: len(chances)]).argmax())
        draft = lane.own_draft(chain[:length])
        draft.sources = [TEXT] * len(draft)
        call = lane.step(draft)
        sources.extend([token for _, token in call.emitted])
        pace.add(len(call.emitted), costs[length])
        yield call


def likeliest_chain(sources: Candidates, width: int, unwanted: Container[int]) -> tuple[list[int], list[float]]:
    """Return the likeliest next tokens, and the chance that the first 0, 1, 2 and so on of them are right."""
    chain: list[int] = []
    chances = [1.0]
    while len(chain) < width and chances[-1] > LEAST_CHANCE:
        clues = sources.clues(chain)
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
