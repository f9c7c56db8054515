"""Branched-SS, this project's extension: spend a row budget on the branches most likely to be used.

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

# A rough model of acceptance, fitted on classroom training problems.
TIE_RISK = 0.75  # the chance of rejection when the drafter's two best tokens are level
TIE_SHARPNESS = 2.2  # how fast that risk falls as the best token pulls ahead
OPTIMISM = 0.05  # a token with no close rival is accepted with chance confidence ** this
DOUBT = 0.55  # a branch loses value as confidence ** this, for each accepted token that it did not see
STALE_FLOOR = 0.5  # the share of its value that a branch keeps however stale it is
AFTER_REJECTION = 0.9  # what a draft is worth after a correction, beside one after a bonus
AFTER_ENDING = 0.1  # and after a token that was expected to end the answer
ROW_PRICE = 2  # a draft token earns its row if its chance of acceptance is at least this, divided by the budget
CANDIDATES = 10


def branched(lane: Lane) -> Iterator[Call]:
    budget = lane.settings.max_rows
    assert budget is not None
    greedy, accepted, rejected = lane.settings.sampling.greedy, 4, 1

    def choose(draft: Draft) -> tuple[Draft, Sequence[Branch]]:
        survival = min(0.93, max(0.5, accepted / (accepted + rejected)))
        rows, unresolved = budget - lane.pending_rows, lane.unresolved
        # Greedy tokens follow from the distributions, so there it is safe to see that the answer is about to end.
        stops = [i for i, token in enumerate(draft.tokens) if greedy and token in lane.output.stop_tokens]
        draft = draft.at(unresolved[: stops[0]]) if stops else draft
        verified, branches = spend_rows(lane.layout, draft, lane.width, len(unresolved), rows, survival, bool(stops))
        return draft.at(unresolved[:verified]), branches

    for call in one_call(lane, choose, pad_to=0):
        accepted += call.outcome.accepted
        rejected += call.outcome.accepted < len(call.draft)
        yield call


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    """For a draft in which every fourth token is doubtful."""
    assert settings.max_rows is not None
    best = [0.55 if rank % 4 == 2 else 0.99 for rank in range(drafted)]
    example = Draft(confidence=best, runner_up=[1 - value for value in best])
    window = settings.width if layout.any_order else 2 * settings.width + 1
    return [Outline(*spend_rows(layout, example, settings.width, window, settings.max_rows - 1, 0.8))]


def spend_rows(
    layout: Layout, draft: Draft, width: int, window: int, rows: int, survival: float, ending: bool = False
) -> tuple[int, list[Branch]]:
    """How many draft tokens to verify, and the branches that then most raise the expected next advance.

    `survival` is the chance that one more token of a fresh draft is accepted. With `ending`, the answer
    probably ends if the whole draft is accepted.
    """
    confidence = np.array(draft.confidence)
    chances = (1 - TIE_RISK * (draft.runner_up / confidence) ** TIE_SHARPNESS) * confidence**OPTIMISM
    verified = int(np.count_nonzero(chances.cumprod() * rows >= ROW_PRICE))
    while verified and layout.verifier_rows(verified) > rows - max(layout.branch_rows(2), rows // 3):
        verified -= 1
    reached, freshness = (np.cumprod([1.0, *factors[:verified]]) for factors in (chances, confidence**DOUBT))
    lost = reached[:-1] - reached[1:]
    after_bonus = AFTER_ENDING if ending and verified == len(confidence) else 1
    outcomes = np.append(AFTER_REJECTION * lost, after_bonus * reached[-1])  # the weight of each h
    # A branch is wanted where verification may stop, and just past a token that was in doubt.
    wanted = np.argsort(-(outcomes[1:] + lost), kind="stable")[:CANDIDATES] + 1
    starts = [0, *sorted(wanted.tolist())]
    runs = _expected_runs(width, round(survival, 2))

    def worth(start: int) -> Floats:
        """[h - start, reach - 1]: the weighted draft tokens that a branch at `start` should win in the next call."""
        kept = STALE_FLOOR + (1 - STALE_FLOOR) * freshness[start:] / freshness[start]
        table: Floats = (outcomes[start:] * kept)[:, None] * runs[: verified + 1 - start]
        table[:, max(1, window - start) :] = -np.inf  # an any-order window ends
        return table

    costs = np.array([layout.branch_rows(reach) for reach in range(1, width + 2)])
    spare = max(rows - layout.verifier_rows(verified), int(costs[0]))
    chosen = _best_cover(starts, [worth(start) for start in starts], costs, spare)
    return verified, [layout.branch(start, start + reach) for start, reach in chosen]


def _best_cover(starts: list[int], worths: list[Floats], costs: NDArray[np.int64], rows: int) -> list[tuple[int, int]]:
    """A knapsack: the (start, reach) of branches within `rows`, each serving every h until the next one starts."""
    edges = np.array([*starts, len(worths[0])])
    left = np.arange(rows + 1) - costs[:, None]  # [reach - 1, rows before] -> rows after
    unaffordable = np.where(left < 0, -np.inf, 0)
    best = np.zeros((len(edges), rows + 1))  # [i, rows]: the most that a branch at starts[i] and later ones can win
    choices = np.zeros((len(starts), rows + 1), dtype=int)
    for i, start in reversed(list(enumerate(starts))):
        served = worths[i].cumsum(0)[edges[i + 1 :] - start - 1]
        totals = served[:, :, None] + best[i + 1 :, np.maximum(left, 0)] + unaffordable
        flat = totals[::-1].reshape(-1, rows + 1)  # reversed, so that a tie prefers fewer branches
        choices[i], best[i] = flat.argmax(0), flat.max(0)
    chosen, i = [], 0
    while i < len(starts):
        from_last, longer = divmod(int(choices[i, rows]), len(costs))
        chosen.append((starts[i], longer + 1))
        i, rows = len(starts) - from_last, rows - costs[longer]
    return chosen


@cache
def _expected_runs(width: int, survival: float) -> Floats:
    """[accepted tokens that a branch did not see, its reach - 1] -> the accepted length of what is left of it."""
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
