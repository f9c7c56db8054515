"""Branched-SS, this project's extension: spend a row budget on the branches most likely to be used.

Every choice here reads only `Draft.confidence`, the peak of each stored distribution. Reading the probability of
the token drawn would make the cut depend on the draw, and bias sampling.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from decoding.acceptance import Draft
from decoding.lane import Call, Lane
from decoding.layouts import Branch, Layout
from decoding.schedules.one_call import one_call

# A rough model of the next draft, fitted on training prompts.
OPTIMISM = 0.6  # a token is accepted with chance confidence ** this: reaching it means its context was right
STALENESS = 0.93  # what a draft is worth for each accepted token that its branch did not see
ROW_PRICE = 2.0  # a verifier row must be accepted with at least this chance, divided by the budget
CANDIDATES = 8


def branched(lane: Lane) -> Iterator[Call]:
    budget = lane.settings.max_rows
    assert budget is not None
    accepted = rejected = 1.0

    def choose(slots: Sequence[int], draft: Draft) -> tuple[Draft, Sequence[Branch]]:
        survival = min(0.95, max(0.5, accepted / (accepted + rejected)))
        rows = budget - lane.pending_rows
        verified, branches = spend_rows(lane.layout, draft.confidence, lane.width, len(slots), rows, survival)
        return draft.at(slots[:verified]), branches

    for call in one_call(lane, choose, pad_to=0):
        accepted += call.outcome.accepted
        rejected += call.outcome.accepted < len(call.draft)
        yield call


def spend_rows(
    layout: Layout, confidence: Sequence[float], width: int, slots: int, rows: int, survival: float
) -> tuple[int, list[Branch]]:
    """How many draft tokens to verify, and the branches that then most raise the expected next advance.

    `survival` is the chance that one more token of a fresh draft is accepted.
    """
    reached = np.cumprod([1.0, *np.power(confidence, OPTIMISM)])
    verified = int(np.count_nonzero(reached[1:] >= min(0.5, ROW_PRICE / max(rows, 1))))
    while verified and layout.verifier_rows(verified) > rows - max(layout.branch_rows(2), rows // 3):
        verified -= 1
    stops = reached[: verified + 1] - np.append(reached[1 : verified + 1], 0)
    likely = np.argsort(-stops[1:], kind="stable")[:CANDIDATES] + 1
    starts = [0, *sorted(likely.tolist())]
    spare = max(rows - layout.verifier_rows(verified), layout.branch_rows(1))
    worth = _worth(width, round(survival, 2))
    costs = np.array([layout.branch_rows(reach) for reach in range(1, width + 2)])
    left = np.arange(spare + 1) - costs[:, None]  # [reach - 1, rows before] -> rows after

    # A knapsack from the last candidate back. best[i, b]: the most that outcomes from starts[i] on can be worth
    # with b rows, given a branch at starts[i]; it serves them until the next branch takes over.
    edges = np.array([*starts, verified + 1])
    best = np.zeros((len(edges), spare + 1))
    choices = np.zeros((len(starts), spare + 1), dtype=int)
    for i, start in reversed(list(enumerate(starts))):
        served = np.cumsum(stops[start:, None] * worth[: verified + 1 - start], axis=0)[edges[i + 1 :] - start - 1]
        served[:, max(1, slots - start) :] = -np.inf  # an any-order window ends
        totals = np.where(left >= 0, served[:, :, None] + best[i + 1 :, np.maximum(left, 0)], -np.inf)
        flat = totals.reshape(-1, spare + 1)[::-1]  # reversed, so that a tie prefers no further branch
        choices[i], best[i] = len(flat) - 1 - flat.argmax(0), flat.max(0)
    branches, i = [], 0
    while i < len(starts):
        skipped, longer = divmod(int(choices[i, spare]), width + 1)
        branches.append(layout.branch(starts[i], starts[i] + longer + 1))
        i, spare = i + skipped + 1, spare - costs[longer]
    return verified, branches


@cache
def _worth(width: int, survival: float) -> NDArray[np.float64]:
    """[accepted tokens that a branch did not see, its reach - 1] -> draft tokens that the next call should accept."""
    unseen, usable = np.ogrid[: width + 1, : width + 1]
    run: NDArray[np.float64] = survival * (1 - survival ** np.maximum(usable - unseen, 0)) / (1 - survival)
    return run * STALENESS**unseen
