"""Branched-SS is this project's extension. It spends a row budget on the branches most likely to be used.

Every choice here reads only the two largest probabilities of each stored distribution. Reading the probability of
the token drawn would make the cut depend on the draw, and bias sampling.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.core.layout import Branch, Layout
from decoding.core.profile import ByLayout
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.schedules.one_call import one_call
from decoding.schedules.registry import register_schedule

Floats = NDArray[np.float64]

# These constants are a rough model of acceptance, fitted on classroom training problems.
TIE_RISK = 0.75  # This is the chance of rejection when the drafter's two best tokens are level.
TIE_SHARPNESS = 2.2  # This sets how fast that risk falls as the best token pulls ahead.
OPTIMISM = 0.05  # A token with no close rival is accepted with the chance confidence ** OPTIMISM.
DOUBT = 0.55  # For each accepted token that a branch did not see, its value is scaled by confidence ** DOUBT.
STALE_FLOOR = 0.5  # A branch keeps this share of its value, however stale it is.
AFTER_REJECTION = 0.9  # A draft is worth this much after a correction, if it is worth 1 after a bonus.
AFTER_ENDING = 0.1  # It is worth this much after a token that was expected to end the answer.
ROW_PRICE = 2  # A draft token earns its row if its chance of acceptance is at least this, divided by the budget.
CANDIDATES = 10  # Beside branch 0, this many starting points are considered.

# The lane estimates the chance that one more draft token passes. It starts from these counts, and keeps to this range.
PRIOR_ACCEPTED = 4
PRIOR_REJECTED = 1
LEAST_SURVIVAL = 0.5
MOST_SURVIVAL = 0.93


def branched(lane: Lane) -> Iterator[Call]:
    budget = lane.settings.max_rows
    assert budget is not None
    greedy = lane.settings.sampling.greedy
    accepted, rejected = PRIOR_ACCEPTED, PRIOR_REJECTED

    def choose(draft: Draft) -> tuple[Draft, Sequence[Branch]]:
        survival = min(MOST_SURVIVAL, max(LEAST_SURVIVAL, accepted / (accepted + rejected)))
        rows = budget - lane.pending_rows
        unresolved = lane.unresolved
        # Greedy tokens follow from the distributions, so there it is safe to see that the answer is about to end.
        stops = [i for i, token in enumerate(draft.tokens) if greedy and token in lane.output.stop_tokens]
        if stops:
            draft = draft.at(unresolved[: stops[0]])
        verified, branches = spend_rows(lane.layout, draft, lane.width, len(unresolved), rows, survival, bool(stops))
        return draft.at(unresolved[:verified]), branches

    for call in one_call(lane, choose, pad_to=0):
        accepted += call.outcome.accepted
        if call.outcome.accepted < len(call.draft):
            rejected += 1
        yield call


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    """Outline the call for a draft in which every fourth token is doubtful."""
    assert settings.max_rows is not None
    best = [0.55 if rank % 4 == 2 else 0.99 for rank in range(drafted)]
    example = Draft(confidence=best, runner_up=[1 - value for value in best])
    window = settings.width if layout.any_order else 2 * settings.width + 1
    return [Outline(*spend_rows(layout, example, settings.width, window, settings.max_rows - 1, survival=0.8))]


def spend_rows(
    layout: Layout, draft: Draft, width: int, window: int, rows: int, survival: float, ending: bool = False
) -> tuple[int, list[Branch]]:
    """Return how many draft tokens to verify, and the branches that then most raise the expected next advance.

    `window` is the number of unresolved positions, and `rows` is the budget.

    `survival` is the chance that one more token of a fresh draft is accepted. With `ending`, the answer
    probably ends if the whole draft is accepted.
    """
    confidence = np.array(draft.confidence)
    chances = (1 - TIE_RISK * (draft.runner_up / confidence) ** TIE_SHARPNESS) * confidence**OPTIMISM
    verified = int(np.count_nonzero(chances.cumprod() * rows >= ROW_PRICE))
    # The branches keep a third of the rows, and at least enough to draft one token.
    while verified and layout.verifier_rows(verified) > rows - max(layout.branch_rows(2), rows // 3):
        verified -= 1
    reached = np.cumprod([1.0, *chances[:verified]])  # Entry h is the chance that at least h tokens are accepted.
    freshness = np.cumprod([1.0, *(confidence**DOUBT)[:verified]])
    lost = reached[:-1] - reached[1:]
    after_bonus = AFTER_ENDING if ending and verified == len(confidence) else 1
    outcomes = np.append(
        AFTER_REJECTION * lost, after_bonus * reached[-1]
    )  # Entry h weighs accepting exactly h tokens.
    # A branch is wanted where verification may stop, and just past a token that was in doubt.
    wanted = np.argsort(-(outcomes[1:] + lost), kind="stable")[:CANDIDATES] + 1
    starts = [0, *sorted(wanted.tolist())]
    runs = _expected_runs(width, round(survival, 2))

    def worth(start: int) -> Floats:
        """Return the weighted tokens that a branch at `start` should win next call, as [h - start, reach - 1]."""
        kept = STALE_FLOOR + (1 - STALE_FLOOR) * freshness[start:] / freshness[start]
        table: Floats = (outcomes[start:] * kept)[:, None] * runs[: verified + 1 - start]
        table[:, max(1, window - start) :] = -np.inf  # No branch may reach past the end of an any-order window.
        return table

    costs = np.array([layout.branch_rows(reach) for reach in range(1, width + 2)])
    spare = max(rows - layout.verifier_rows(verified), int(costs[0]))
    chosen = _best_cover(starts, [worth(start) for start in starts], costs, spare)
    return verified, [layout.branch(start, start + reach) for start, reach in chosen]


def _best_cover(starts: list[int], worths: list[Floats], costs: NDArray[np.int64], rows: int) -> list[tuple[int, int]]:
    """Solve a knapsack: choose the (start, reach) of the branches that are worth most within `rows`.

    A branch serves every h from its start until the next branch starts. `worths` has a table [h - start, reach - 1] for
    each of `starts`, and `costs` [reach - 1] gives the rows that a branch takes.
    """
    edges = np.array([*starts, len(worths[0])])
    left = np.arange(rows + 1) - costs[:, None]  # Entry [reach - 1, rows] is the rows left after such a branch.
    unaffordable = np.where(left < 0, -np.inf, 0)
    # Entry [i, rows] is the most that a branch at starts[i] and the later ones can win with that many rows.
    best = np.zeros((len(edges), rows + 1))
    choices = np.zeros((len(starts), rows + 1), dtype=int)
    for i, start in reversed(list(enumerate(starts))):
        served = worths[i].cumsum(0)[edges[i + 1 :] - start - 1]
        totals = served[:, :, None] + best[i + 1 :, np.maximum(left, 0)] + unaffordable
        flat = totals[::-1].reshape(-1, rows + 1)  # It is reversed so that a tie prefers fewer branches.
        choices[i], best[i] = flat.argmax(0), flat.max(0)
    # Follow the best choices from the first start. Each gives a branch's reach, and where the next branch starts.
    chosen = []
    i = 0
    while i < len(starts):
        from_last, longer = divmod(int(choices[i, rows]), len(costs))
        chosen.append((starts[i], longer + 1))
        i = len(starts) - from_last
        rows -= costs[longer]
    return chosen


@cache
def _expected_runs(width: int, survival: float) -> Floats:
    """Return how many of a branch's tokens should be accepted, as [accepted tokens that it did not see, reach - 1]."""
    unseen, beyond_start = np.ogrid[: width + 1, : width + 1]
    runs: Floats = survival * (1 - survival ** np.maximum(beyond_start - unseen, 0)) / (1 - survival)
    return runs


register_schedule(
    "branched",
    branched,
    title="Branched-SS",
    tagline="our extension: likely outcomes",
    colour="green",
    width=ByLayout(block=31, adapted=6, aligned="window"),
    max_rows=ByLayout(block=64, adapted=12, aligned=64),
    outline=outline,
    needs_confidence=True,
    drafts_past_width=True,
)
