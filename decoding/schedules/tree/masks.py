"""Step 5 decides where the masks should start, and estimates what they should win in the next call.

Masks for positions that this call will resolve anyway are wasted. So where the tree's favourite path is likely to pass,
the masks start some way along it, and read it. If the verifier leaves the path sooner, their guesses are dropped.
"""

from collections.abc import Sequence
from itertools import pairwise
from operator import mul
from typing import NamedTuple

from decoding.core.layout import Branch, Layout
from decoding.core.proposing import Guesses
from decoding.core.settings import LaneSettings
from decoding.schedules.tree.growing import Node, favourite_path

# These constants are a rough model, chosen on training prompts. A mask's hit rate is how often its best guess is right.
FIRST_HIT_RATE = 0.55  # This rate is assumed for the first mask, until it has been tried.
PRIOR_CALLS = 2  # An assumed rate counts for this many calls.
FADING = 0.25  # An untried mask's rate is that of the mask before it, times the first mask's rate to this power.
RUNS_ON = 0.15  # Right guesses come in runs. After one, the chance of another is the first mask's rate to this power.
ONLY_THE_MASK_KNOWS = 0.5  # No other source would have supplied this share of a mask's right guesses.
ONLY_THE_MASK_KNOWS_BESIDE_A_HEAD = 0.1  # A head guesses nearly as well from the verifier's newest row.


def most_masks(layout: Layout, settings: LaneSettings) -> int:
    """Return how many positions a call may guess. Their rows take at most half of the budget."""
    assert settings.max_rows is not None
    return max(masks for masks in range(settings.width) if layout.branch_rows(masks + 1) <= settings.max_rows // 2)


def branch_for(layout: Layout, after: int, masks: int) -> Branch:
    """Return the masks' branch. The verifier resolves the position after `after` nodes, so they begin one later."""
    return layout.branch(after, after + 1 + masks)


class Offer(NamedTuple):
    """An offer is the best place to start the masks, and what each number of them would win there."""

    after: int
    """The masks read this many nodes of the favourite path."""
    nodes_needed: int
    """The call must hold this many of the likeliest nodes to include those."""
    gains: list[float]
    """Entry n is the tokens that n masks should win."""


class MaskRecord:
    """This tracks how sure each mask has been in this answer, which says more, and sooner, than its few hits would."""

    def __init__(self, most: int, has_head: bool = False) -> None:
        self._most = most
        self._own_share = ONLY_THE_MASK_KNOWS_BESIDE_A_HEAD if has_head else ONLY_THE_MASK_KNOWS
        self._last_mask_count = most
        self._tries = [0] * most
        self._hits = [0.0] * most

    def observe(self, guesses: Sequence[Guesses]) -> None:
        self._last_mask_count = len(guesses)
        for mask, best in enumerate(guesses):
            self._tries[mask] += 1
            self._hits[mask] += next(iter(best.values()), 0.0)

    def best_offer(self, nodes: Sequence[Node]) -> Offer:
        """A mask helps only if this call stops short of it, and the next call gets that far.

        Let the masks start after s nodes. With rate[j] the hit rate of mask j, and ends[d] the chance that this call
        accepts exactly d nodes, the first n masks are expected to win

            gain(n) = ONLY_THE_MASK_KNOWS * share[s] * sum over i <= j < n of ends[s + i] * onward^(j - i) * rate[j]

        The call ends just before mask i, the next one gets through the j - i guesses between, and mask j is right.
        The start s is the one with the largest such sum, for as many masks as the last call had.
        """
        rates = self._hit_rates()
        onward = rates[0] ** RUNS_ON if rates else 0.0
        worth = [0.0]  # Entry i is what the masks are worth if mask i is the first that this call leaves unresolved.
        for rate in reversed(rates[: self._last_mask_count]):
            worth.insert(0, rate + onward * worth[0])
        favourite = favourite_path(nodes)
        deepest = max((len(node.path) for node in nodes), default=0)
        passes = [1.0] + [0.0] * (deepest + 1)  # Entry d is the chance that at least d nodes are accepted.
        for node in nodes:
            passes[len(node.path)] += node.chance
        endings = [this_far - further for this_far, further in pairwise(passes)]  # This is `ends` above.
        # Entry d is the chance that the accepted path is the favourite, given that it reaches depth d.
        shares = [1.0, *(nodes[index].chance / passes[depth] for depth, index in enumerate(favourite, 1))]
        worth_by_start = [share * sum(map(mul, endings[depth:], worth)) for depth, share in enumerate(shares)]
        after = worth_by_start.index(max(worth_by_start))

        arrives = 0.0
        gains = [0.0]
        for rate, ends_here in zip(rates, endings[after:] + [0.0] * self._most, strict=False):
            arrives = arrives * onward + shares[after] * ends_here
            gains.append(gains[-1] + self._own_share * rate * arrives)
        return Offer(after, favourite[after - 1] + 1 if after else 0, gains)

    def _hit_rates(self) -> list[float]:
        """Return each mask's mean confidence, drawn towards a little less than that of the mask before it."""
        rates: list[float] = []
        prior = FIRST_HIT_RATE
        for hits, tries in zip(self._hits, self._tries, strict=True):
            rates.append((hits + PRIOR_CALLS * prior) / (tries + PRIOR_CALLS))
            prior = rates[-1] * rates[0] ** FADING
        return rates
