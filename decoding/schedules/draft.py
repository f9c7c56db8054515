"""A draft model: a second, smaller model guesses a token at a time, and the main model verifies them in one call.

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
"""Of the probability that the draft model gives its own guess."""
FIRST_CHANCES = (0.3, 0.45, 0.6, 0.72, 0.85, 0.96)
FIRST_USUAL_CHANCE = 0.7
FIRST_WEIGHT = 4  # those first chances count for this many guesses

Guesses = tuple[list[int], list[float], Tensor]
"""The tokens, the probability of each, and the distributions that they came from."""


class Record:
    """How often this answer's guesses have passed, by how sure the draft model was of them."""

    def __init__(self) -> None:
        self._passed, self._tested = [0] * len(FIRST_CHANCES), [0] * len(FIRST_CHANCES)

    @property
    def usual_chance(self) -> float:
        return (sum(self._passed) + FIRST_WEIGHT * FIRST_USUAL_CHANCE) / (sum(self._tested) + FIRST_WEIGHT)

    def chance(self, confidence: float) -> float:
        band = bisect(BANDS, confidence)
        return (self._passed[band] + FIRST_WEIGHT * FIRST_CHANCES[band]) / (self._tested[band] + FIRST_WEIGHT)

    def add(self, confidences: Sequence[float], accepted: int) -> None:
        """Guesses after the first rejection were never tested."""
        for rank, confidence in enumerate(confidences[: accepted + 1]):
            self._tested[bisect(BANDS, confidence)] += 1
            self._passed[bisect(BANDS, confidence)] += rank < accepted


def draft_with_a_model(lane: Lane) -> Iterator[Call]:
    record, pace = Record(), Pace()
    row_costs = lane.cost_curve.up_to(lane.width + 1)[1:].tolist()
    costs = [cost + guesses * lane.draft_model.cost for guesses, cost in enumerate(row_costs)]
    guess = guess_while_it_pays if lane.draft_model.on_cpu else guess_without_waiting
    while not lane.finished:
        # The verifier adds a token of its own, so the answer's last place needs no guess.
        room = lane.output.end - lane.output.frontier - 1
        tokens, confidences, q = guess(lane, record, costs[: room + 1], pace)
        require_finite(confidences, "The draft model")
        draft = lane.own_draft(tokens)
        draft.q = q
        call = lane.step(draft)
        record.add(confidences, call.outcome.accepted)
        pace.add(len(call.emitted), costs[len(tokens)])
        yield call


def guess_while_it_pays(lane: Lane, record: Record, costs: Sequence[float], pace: Pace) -> Guesses:
    """On a CPU it costs nothing to look at each guess, and to stop after a doubtful one."""
    sampling = lane.settings.sampling
    tokens: list[int] = []
    confidences, distributions, all_pass = [], [], 1.0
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


def guess_without_waiting(lane: Lane, record: Record, costs: Sequence[float], pace: Pace) -> Guesses:
    """A GPU stands idle while the host looks at a guess, so there the number of guesses is settled beforehand."""
    sampling, count = lane.settings.sampling, 1
    while more_pays(record.usual_chance**count, record.usual_chance, costs[count:], pace):
        count += 1

    def choose(logits: Tensor) -> tuple[Tensor, Tensor]:
        q = sampling.probabilities(logits)
        return q.argmax(-1) if sampling.greedy else draw(q, send([lane.random.random()], q, torch.float32)), q

    return lane.draft_model.guess_ahead(count, choose)


def more_pays(all_pass: float, usual_chance: float, costs: Sequence[float], pace: Pace) -> bool:
    """Whether some further guesses would win more tokens than the lane wins anyway in the time that they take.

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
