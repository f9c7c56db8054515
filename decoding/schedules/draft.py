"""In this schedule a draft model guesses a token at a time, and the main model verifies the guesses in one call.

This is speculative decoding as it was first published (Leviathan et al., and Chen et al., both 2023).
"""

from bisect import bisect
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from decoding.core.lane import Call, Lane
from decoding.core.sampling import draw, draw_on_host, require_finite
from decoding.core.transfer import send
from decoding.schedules.pace import Pace
from decoding.schedules.registry import register_schedule

BANDS = (0.2, 0.4, 0.6, 0.8, 0.95)
"""These edges sort guesses into bands, by the probability that the draft model gives its own guess."""
PRIOR_CHANCES = (0.3, 0.45, 0.6, 0.72, 0.85, 0.96)
"""A guess in each band is assumed to pass with this chance, until some have been tested."""
PRIOR_USUAL_CHANCE = 0.7
PRIOR_WEIGHT = 4
"""An assumed chance counts for this many guesses."""

DraftGuesses = tuple[list[int], list[float], Tensor]
"""This holds the tokens, the probability of each, and the distributions [tokens, vocab] that they came from."""


class AcceptanceRecord:
    """This counts how often this answer's guesses have passed, by how sure the draft model was of them."""

    def __init__(self) -> None:
        self._passed = [0] * len(PRIOR_CHANCES)
        self._tested = [0] * len(PRIOR_CHANCES)

    @property
    def usual_chance(self) -> float:
        return (sum(self._passed) + PRIOR_WEIGHT * PRIOR_USUAL_CHANCE) / (sum(self._tested) + PRIOR_WEIGHT)

    def chance(self, confidence: float) -> float:
        band = bisect(BANDS, confidence)
        return (self._passed[band] + PRIOR_WEIGHT * PRIOR_CHANCES[band]) / (self._tested[band] + PRIOR_WEIGHT)

    def add(self, confidences: Sequence[float], accepted: int) -> None:
        """Count one draft's guesses, except those after the first rejection, which were never tested."""
        for rank, confidence in enumerate(confidences[: accepted + 1]):
            band = bisect(BANDS, confidence)
            self._tested[band] += 1
            if rank < accepted:
                self._passed[band] += 1


def draft_with_a_model(lane: Lane) -> Iterator[Call]:
    record = AcceptanceRecord()
    pace = Pace()
    row_costs = lane.cost_curve.up_to(lane.width + 1)[1:].tolist()
    # Entry n is the cost of an iteration with n guesses: n small calls, and one large call of n + 1 rows.
    costs = [cost + guesses * lane.draft_model.cost for guesses, cost in enumerate(row_costs)]
    guess = guess_while_it_pays if lane.draft_model.on_cpu else guess_without_waiting
    while not lane.finished:
        # The verifier adds a token of its own, so the answer's last place needs no guess.
        most_guesses = lane.output.end - lane.output.frontier - 1
        tokens, confidences, q = guess(lane, record, costs[: most_guesses + 1], pace)
        require_finite(confidences, "The draft model")
        draft = lane.own_draft(tokens)
        draft.q = q
        call = lane.step(draft)
        record.add(confidences, call.outcome.accepted)
        pace.add(len(call.emitted), costs[len(tokens)])
        yield call


def guess_while_it_pays(lane: Lane, record: AcceptanceRecord, costs: Sequence[float], pace: Pace) -> DraftGuesses:
    """Look at each guess, and stop after a doubtful one. On a CPU, looking costs nothing."""
    sampling = lane.settings.sampling
    tokens: list[int] = []
    confidences = []
    distributions = []
    all_pass = 1.0  # This is the chance that every guess so far is accepted.
    while True:
        q = sampling.probabilities(lane.draft_model.logits(tokens)[None])
        (chances,) = q.numpy()
        require_finite([chances.item(0)], "The draft model")
        token = int(chances.argmax()) if sampling.greedy else draw_on_host(chances, lane.random.random())
        tokens.append(token)
        confidences.append(chances.item(token))
        distributions.append(q)
        all_pass *= record.chance(confidences[-1])
        # Stopping may depend on what was drawn. Taking back a guess may not, or sampling would be biased.
        if token in lane.markers or not more_pays(all_pass, record.usual_chance, costs[len(tokens) :], pace):
            return tokens, confidences, torch.cat(distributions)


def guess_without_waiting(lane: Lane, record: AcceptanceRecord, costs: Sequence[float], pace: Pace) -> DraftGuesses:
    """Settle the number of guesses beforehand, because a GPU stands idle while the host looks at one."""
    sampling = lane.settings.sampling
    count = 1
    while more_pays(record.usual_chance**count, record.usual_chance, costs[count:], pace):
        count += 1

    def choose(logits: Tensor) -> tuple[Tensor, Tensor]:
        q = sampling.probabilities(logits)
        if sampling.greedy:
            return q.argmax(-1), q
        return draw(q, send([lane.random.random()], q, torch.float32)), q

    return lane.draft_model.guess_ahead(count, choose)


def more_pays(all_pass: float, usual_chance: float, costs: Sequence[float], pace: Pace) -> bool:
    """Tell whether further guesses would win more tokens than the lane wins anyway in the time that they take.

    `costs` are the iteration's, with no further guess, with one, and so on.
    """
    gain = 0.0
    for cost in costs[1:]:
        all_pass *= usual_chance
        gain += all_pass
        if gain > pace.rate * (cost - costs[0]):
            return True
    return False


register_schedule(
    "draft",
    draft_with_a_model,
    title="Draft model",
    tagline="a smaller model guesses",
    colour="teal",
    width=11,
    needs_drafter=False,
    needs_draft_model=True,
    needs_left_to_right=True,
    chooses_width=True,
    version=2,
)
