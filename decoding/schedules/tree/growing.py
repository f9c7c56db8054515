"""Step 4 grows a tree from the likeliest paths."""

from collections.abc import Container, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.limits import MAX_WIDTH
from decoding.schedules.candidates import Candidates
from decoding.schedules.tree.guide import guide_of

ROOT = -1
"""As a node's parent, this stands for the verified text."""
UNGUESSED = 0.4
"""Where no mask has a guess, the text or the phrases have the right token about this often."""


class Node(NamedTuple):
    chance: float
    """This is the probability that the verifier accepts the node's whole path."""
    path: tuple[int, ...]
    """These are the tokens from the verified text down to this node."""
    parent: int
    source: str


class Thresholds(NamedTuple):
    """The thresholds say what the lane's time is worth at present, in tokens."""

    nodes: Sequence[float]
    """Entry n is the chance below which node n does not pay."""
    guide: float
    """Asking the guide, or the head, about one position pays if it is expected to win this much."""


class GuidedGrower:
    """This grows the trees of a drafter that has no sequential head."""

    def __init__(self, lane: Lane) -> None:
        self._output = lane.output
        self._guide = guide_of(lane)
        self._sources = Candidates(lane.tokens, self._guide.phrase_shares)

    def observe(self, call: Call, masked_positions: range) -> None:
        """Take in a committed call, whose masks guessed at `masked_positions`."""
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
        # These three describe the node that was placed last, whose children join the heap next.
        newest = ROOT
        chance = 1.0
        path: tuple[int, ...] = ()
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
            newest = len(nodes)
            chance = -negated
            path = (token,) if parent == ROOT else (*nodes[parent].path, token)
            nodes.append(Node(chance, path, parent, source))
        return nodes


def favourite_path(nodes: Sequence[Node]) -> list[int]:
    """Return the indices of the root's likeliest child, that node's likeliest child, and so on."""
    indices = [ROOT]
    for index, node in enumerate(nodes):
        if node.parent == indices[-1]:
            indices.append(index)
    return indices[1:]


def as_draft(nodes: Sequence[Node], frontier: int) -> Draft:
    """Arrange nodes as a draft whose first position is `frontier`.

    The favourite path goes first, because the masks read the leading rows, and keys that lead need not move.
    """
    indices = dict.fromkeys([*favourite_path(nodes), *range(len(nodes))])
    row_of = {index: row for row, index in enumerate(indices)} | {ROOT: ROOT}
    rows = [nodes[index] for index in indices]
    return Draft(
        [frontier + len(node.path) - 1 for node in rows],
        [node.path[-1] for node in rows],
        own=True,
        parents=[row_of[node.parent] for node in rows],
        sources=[node.source for node in rows],
    )
