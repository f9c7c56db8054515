"""Lookup: guess that the text goes on as it did after the same words before. It needs no drafter.

The idea is published as prompt lookup decoding. Here it is the control for how much of Packed-Tree's gain is lookup's.
"""

from collections.abc import Iterator

import numpy as np

from decoding.core.guide import general_guide
from decoding.core.lane import Call, Lane
from decoding.core.profile import ByModel
from decoding.schedules.guessing import TEXT, Guesser, Pace
from decoding.schedules.registry import register_schedule

LEAST_CHANCE = 0.02


def lookup(lane: Lane) -> Iterator[Call]:
    guesser, pace = Guesser(general_guide(), lane.tokens), Pace()
    rows_of = [1 + lane.layout.verifier_rows(length) for length in range(lane.width + 1)]
    costs = lane.cost_curve.up_to(rows_of[-1])[rows_of]
    while not lane.finished:
        chain: list[int] = []
        reach = [1.0]  # the chance that the chain is right up to each length
        while len(chain) < lane.width and reach[-1] > LEAST_CHANCE and (candidates := guesser.candidates(chain)):
            best = max(candidates)
            chain.append(best.token)
            reach.append(reach[-1] * best.chance)
        length = int((np.cumsum(reach) - pace.rate * costs[: len(reach)]).argmax())
        draft = lane.own_draft(chain[:length])
        draft.sources = [TEXT] * len(draft)
        call = lane.step(draft)
        guesser.extend([token for _, token in call.emitted])
        pace.add(len(call.emitted), costs[length])
        yield call


register_schedule(
    "lookup",
    lookup,
    title="Lookup",
    tagline="copies earlier text; no drafter",
    colour="brown",
    width=ByModel(block=16, adapted=8),
    needs_drafter=False,
)
