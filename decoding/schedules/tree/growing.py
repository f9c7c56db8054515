"""Step 4: the likeliest paths, as a tree."""

from collections.abc import Container, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.limits import MAX_WIDTH
from decoding.schedules.candidates import Candidates
from decoding.schedules.tree.guide import guide_of

ROOT = -1  # as a parent: the verified text
UNGUESSED = 0.4  # where no mask has a guess, about how often the text or the phrases have the token


class Node(NamedTuple):
    chance: float
    """That the verifier accepts its whole path."""
    path: tuple[int, ...]
    """The tokens from the verified text down to this node."""
    parent: int
    source: str


class Thresholds(NamedTuple):
    """What the lane's time is worth at present, in tokens."""

    nodes: Sequence[float]
    """For the first node, the second and so on: the chance below which it does not pay."""
    guide: float
    """What asking the guide, or the head, about one position must be expected to win."""


class GuidedGrower:
    """It grows the trees of a drafter that has no sequential head."""

    def __init__(self, lane: Lane) -> None:
        self._output, self._guide = lane.output, guide_of(lane)
        self._sources = Candidates(lane.tokens, self._guide.phrase_shares)

    def observe(self, call: Call, masked_positions: range) -> None:
        self._sources.extend(call.outcome.tokens)
        if masked_positions:
            self._sources.store(call.outcome.guesses, masked_positions.start)

    def grow(self, thresholds: Thresholds, unwanted: Container[int]) -> list[Node]:
        """Return the likeliest nodes in order, while each pays for its place. So parents come before their children.

        Asking the guide is most of the time between calls. It can only help where a node is likely to be reached and
        the drafter is in doubt about what follows. Elsewhere a node's children are the drafter's guesses as they stand.
        """
        output, sources = self._output, self._sources
        deepest = min(MAX_WIDTH, output.end - output.frontier - 1)
        nodes: list[Node] = []
        waiting: list[tuple[float, int, int, str]] = []  # A heap gives its least first, so these chances are negated.
        chance, path, newest = 1.0, tuple[int, ...](), ROOT
        for least in thresholds.nodes:
            if len(path) < deepest and chance >= least and not (path and path[-1] in output.stop_tokens):
                children = sources.as_guessed(path)
                doubt = 1 - children[0][0] if children else UNGUESSED
                if (chance - least) * doubt >= thresholds.guide:
                    children = self._guide.rate(sources.clues(path))
                for child_chance, token, source in children:
                    if chance * child_chance >= least and token not in unwanted:
                        heappush(waiting, (-chance * child_chance, newest, token, source))
            if not waiting or -waiting[0][0] < least:
                break
            negated, parent, token, source = heappop(waiting)
            chance, path, newest = -negated, (*nodes[parent].path, token) if parent != ROOT else (token,), len(nodes)
            nodes.append(Node(chance, path, parent, source))
        return nodes


def favourite_path(nodes: Sequence[Node]) -> list[int]:
    """The indices of the root's likeliest child, its likeliest child, and so on."""
    indices = [ROOT]
    for index, node in enumerate(nodes):
        if node.parent == indices[-1]:
            indices.append(index)
    return indices[1:]


def as_draft(nodes: Sequence[Node], frontier: int) -> Draft:
    """The favourite path leads, because the masks read the leading rows, and keys that lead need not move."""
    order = dict.fromkeys([*favourite_path(nodes), *range(len(nodes))])
    row_of = {index: row for row, index in enumerate(order)} | {ROOT: ROOT}
    rows = [nodes[index] for index in order]
    return Draft(
        [frontier + len(node.path) - 1 for node in rows],
        [node.path[-1] for node in rows],
        own=True,
        parents=[row_of[node.parent] for node in rows],
        sources=[node.source for node in rows],
    )
