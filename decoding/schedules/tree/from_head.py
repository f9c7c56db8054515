"""A drafter's sequential head does steps 1 to 4 itself, in place of the candidates and the guide.

The head runs after verifying. So it reads the tokens that the masks did not know, and the newest verifier row.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from decoding.core.lane import Call, Lane
from decoding.core.proposing import Guesser
from decoding.limits import MAX_WIDTH
from decoding.schedules.candidates import DRAFTER, TEXT
from decoding.schedules.repeats import Repeats
from decoding.schedules.tree.growing import ROOT, Node, Thresholds

GOOD_CHILD = 0.9
"""A node is worth asking about if a child with this share of its chance would earn a row."""


class Candidate(NamedTuple):
    chance: float
    path: tuple[int, ...]
    source: str


class HeadGrower:
    """This grows the trees of a drafter that has a sequential head."""

    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._repeats = Repeats(lane.tokens)
        self._guesser: Guesser | None = None
        self._newest = 0
        self._masked_positions = range(0)

    def observe(self, call: Call, masked_positions: range) -> None:
        """Take in a committed call, whose masks guessed at `masked_positions`."""
        self._repeats.extend(call.outcome.tokens)
        self._newest = call.outcome.tokens[-1]
        self._masked_positions = masked_positions
        self._guesser = self._lane.guesser_after(call)

    def grow(self, thresholds: Thresholds, unwanted: Container[int]) -> list[Node]:
        """Return the likeliest nodes in order, so that parents come before their children.

        The tree grows a level at a time. The head then reads its weights once for all the nodes of a level, and a GPU
        is waited for only once.
        """
        output = self._lane.output
        kept: list[Candidate] = []
        parents = [Candidate(1.0, (), "")] if self._guesser else []
        for depth in range(min(MAX_WIDTH, output.end - output.frontier - 1)):
            is_full = len(kept) == len(thresholds.nodes)
            least = kept[-1].chance if is_full else thresholds.nodes[len(kept)]
            parents = [parent for parent in parents if GOOD_CHILD * parent.chance > least]
            if not parents or sum(GOOD_CHILD * parent.chance - least for parent in parents) < thresholds.guide:
                break
            children = self._children(parents, output.frontier + depth)
            wanted = [child for child in children if child.path[-1] not in unwanted]
            kept = _those_that_pay(kept + wanted, thresholds.nodes)
            parents = [each for each in kept if len(each.path) > depth and each.path[-1] not in output.stop_tokens]
        index_of = {(): ROOT} | {each.path: index for index, each in enumerate(kept)}
        return [Node(chance, path, index_of[path[:-1]], source) for chance, path, source in kept]

    def _children(self, parents: Sequence[Candidate], position: int) -> list[Candidate]:
        assert self._guesser
        mask = self._masked_positions.index(position) if position in self._masked_positions else None
        repeats = [self._repeats.after(parent.path) for parent in parents]
        guesses = self._guesser.guesses([(self._newest, *parent.path) for parent in parents], mask, repeats)
        return [
            # One token in common with earlier text is too little to call the guess a copy.
            Candidate(chance * probability, (*path, token), TEXT if strength > 1 and token == repeated else DRAFTER)
            for (chance, path, _), (repeated, strength), best in zip(parents, repeats, guesses, strict=True)
            for token, probability in best.items()
            if probability <= 1  # This leaves out NaN, and keeps every child behind its parent.
        ]


def _those_that_pay(candidates: list[Candidate], least_chances: Sequence[float]) -> list[Candidate]:
    """Return the likeliest first, up to one that is below its place's threshold. Among equals the older stays ahead."""
    candidates.sort(key=lambda each: -each.chance)
    paying = []
    for candidate, least in zip(candidates, least_chances, strict=False):
        if not candidate.chance >= least:
            break
        paying.append(candidate)
    return paying
