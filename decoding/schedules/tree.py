"""Packed-Tree, this project's extension: each call verifies a small tree of guesses and drafts one call ahead.

By the time a stale draft is verified, the tokens that it missed are known. So between calls the draft is rebuilt,
from the drafter's stored guesses and from what the newest tokens suggest.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from decoding.core.acceptance import Draft
from decoding.core.cache import Shape
from decoding.core.lane import Call, Lane
from decoding.core.layout import Branch, Layout
from decoding.core.profile import ByModel
from decoding.core.rows import LARGEST_TREE
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.limits import MAX_WIDTH
from decoding.schedules.drafting_ahead import MaskWorth, Node
from decoding.schedules.guessing import Guesser, Pace
from decoding.schedules.registry import register_schedule

Floats = NDArray[np.float64]

LEAST_CHANCE = 0.002


def packed_tree(lane: Lane) -> Iterator[Call]:
    budget = lane.settings.max_rows
    assert budget is not None
    guesser, pace, masks = Guesser(lane.guide, lane.tokens), Pace(), MaskWorth(reach(lane.layout, lane.settings))
    curve = lane.cost_curve.up_to(2 * budget)
    branch_rows = np.array([0, *(lane.layout.branch_rows(ahead + 1) for ahead in range(1, masks.most + 1))])
    prices = node_prices(curve[: budget + 1], int(branch_rows[:2].max()))
    # By the number of nodes, and then by how far the call drafts.
    rows = 1 + np.arange(len(prices) + 1)[:, None] + branch_rows
    costs = np.where(rows <= budget, curve[rows] + lane.cost_curve.drafting * (branch_rows > 0), np.inf)
    while not lane.finished:
        deepest = min(MAX_WIDTH, lane.output.end - lane.output.frontier - 1)
        least = [max(LEAST_CHANCE, pace.rate * price) for price in prices]
        nodes = grow(guesser, least, deepest, lane.output.stop_tokens)

        # Choose how many nodes and how many masks to send, by what they should win less what they cost.
        after, nodes_needed, mask_gains = masks.best_start(nodes)
        profits = np.add.outer([0.0, *accumulate(-node.doubt for node in nodes)], mask_gains)
        profits -= pace.rate * costs[: len(profits)]
        profits[:nodes_needed, 1:] = -np.inf
        size, ahead = divmod(int(profits.argmax()), len(branch_rows))

        frontier = lane.output.frontier
        branches = [lane.layout.branch(after, after + ahead + 1)] if ahead else []
        call = lane.forward(as_draft(nodes[:size], frontier), branches)
        outcome = lane.verify(call)
        lane.commit(call)
        guesser.extend(outcome.tokens)
        if outcome.guesses:
            first_guessed = frontier + after + 1
            call.kept = range(lane.output.frontier, first_guessed + ahead)
            guesser.store(outcome.guesses, first_guessed)
            masks.observe(outcome.guesses)
        pace.add(len(outcome.tokens), costs.item(size, ahead))
        yield call


def reach(layout: Layout, settings: LaneSettings) -> int:
    """How many positions past the next a call may draft for. The branch takes at most half of the budget."""
    assert settings.max_rows is not None
    half = settings.max_rows // 2
    return max(ahead for ahead in range(settings.width) if layout.branch_rows(ahead + 1) <= half)


def node_prices(curve: Floats, drafting_rows: int) -> list[float]:
    """For each further node beside the shortest branch, the least that it can cost, alone or with those after it."""
    last = len(curve) - 1
    prices = []
    for nodes in range(min(last - 1, LARGEST_TREE)):
        rows = min(1 + drafting_rows + nodes, last - 1)
        prices.append(float(((curve[rows + 1 :] - curve[rows]) / np.arange(1, last - rows + 1)).min()))
    return prices


def grow(guesser: Guesser, least: Sequence[float], deepest: int, stops: set[int]) -> list[Node]:
    """The likeliest paths in order, while each has the `least` chance for its place. Parents precede children."""
    nodes: list[Node] = []
    waiting: list[Node] = []
    parent = Node(-1.0, (), "")
    for needed in least:
        if -parent.doubt < needed:  # no later node is likelier
            break
        if len(parent.path) < deepest and not stops.intersection(parent.path[-1:]):
            for chance, token, source in guesser.candidates(parent.path):
                if -parent.doubt * chance >= needed:
                    heapq.heappush(waiting, Node(parent.doubt * chance, (*parent.path, token), source))
        if not waiting or -waiting[0].doubt < needed:
            break
        nodes.append(parent := heapq.heappop(waiting))
    return nodes


def as_draft(nodes: Sequence[Node], frontier: int) -> Draft:
    """Depth first and likeliest first, so that the favourite path is the leading rows and its keys need not move."""
    rank = {node.path: index for index, node in enumerate(nodes)}
    ordered = sorted(nodes, key=lambda node: [rank[node.path[:depth]] for depth in range(1, len(node.path) + 1)])
    place = {node.path: index for index, node in enumerate(ordered)}
    return Draft(
        [frontier + len(node.path) - 1 for node in ordered],
        [node.path[-1] for node in ordered],
        own=True,
        parents=[place.get(node.path[:-1], -1) for node in ordered],
        sources=[node.source for node in ordered],
    )


def _longest_branch(layout: Layout, settings: LaneSettings) -> Branch:
    return layout.branch(0, reach(layout, settings) + 1)


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    """A path of `drafted` guesses, and a second guess for each of its first two positions."""
    parents = [*range(-1, drafted - 1), *(parent for parent in (0, -1) if parent < drafted - 1)]
    return [Outline(len(parents), [_longest_branch(layout, settings)], parents=parents)]


def bound(layout: Layout, settings: LaneSettings) -> Shape:
    assert settings.max_rows is not None
    base = min(settings.max_rows, 1 + LARGEST_TREE)
    drafting = layout.branch_rows(reach(layout, settings) + 1)
    return Shape(min(settings.max_rows, base + drafting), base, drafting)


register_schedule(
    "tree",
    packed_tree,
    title="Packed-Tree",
    tagline="our extension: a refreshed tree",
    colour="purple",
    width=ByModel(block=31, adapted=8),
    max_rows=ByModel(block=64, aligned=64, adapted=10),
    outline=outline,
    bound=bound,
    needs_left_to_right=True,
)
