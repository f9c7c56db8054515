"""Step 6 decides how many nodes and masks pay for themselves.

Costs come from the engine's curve, which is measured before a race and never during one.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from decoding.core.cost import CostCurve
from decoding.core.lane import Lane
from decoding.core.layout import Layout
from decoding.core.rows import LARGEST_TREE
from decoding.schedules.pace import Pace
from decoding.schedules.tree.growing import Node, Thresholds
from decoding.schedules.tree.masks import Offer, most_masks

NODE_SHARE = 0.1
"""Placing a node takes about this share of the time of asking the guide."""
LEAST_COST = 0.0005
"""A node costs this much even where rows and planning are free, so that no tree fills with hopeless nodes."""


class Prices:
    """This turns the costs of rows and of planning into tokens, at the lane's present pace."""

    def __init__(self, lane: Lane) -> None:
        assert lane.settings.max_rows is not None
        self._curve = lane.cost_curve
        self._pace = Pace()
        most = most_masks(lane.layout, lane.settings)
        self._node_costs, self._call_costs = _cost_tables(self._curve, lane.layout, lane.settings.max_rows, most)
        self._mask_gains = [0.0] * (most + 1)
        self._displaced: list[tuple[int, int]] = []
        """Each (node, masks) pair says that the node with this index no longer fits beside that many masks."""
        for masks in range(1, most + 1):
            node = lane.settings.max_rows - 1 - lane.layout.branch_rows(masks + 1)
            if node < len(self._node_costs):
                self._displaced.append((node, masks))

    def thresholds(self) -> Thresholds:
        rate = self._pace.rate
        nodes = [rate * cost for cost in self._node_costs]
        # Once the budget is full, a further node takes a mask's row. The last call tells what that mask would win.
        for node, masks in self._displaced:
            nodes[node] += self._mask_gains[masks] - self._mask_gains[masks - 1]
        return Thresholds(nodes, rate * self._curve.planning)

    def best_call(self, nodes: Sequence[Node], offer: Offer) -> tuple[int, int]:
        """Return how many nodes and masks to send: those with the most gain beyond what their cost would win."""
        self._mask_gains = offer.gains
        # The table is [nodes, masks]. It holds the tokens that such a call should win, less what its cost would.
        profits = self._call_costs[: len(nodes) + 1] * -self._pace.rate
        profits += np.array([0.0, *accumulate([node.chance for node in nodes])])[:, None]
        profits += np.array(offer.gains)
        if offer.nodes_needed:
            profits[: offer.nodes_needed, 1:] = -np.inf
        return divmod(int(profits.argmax()), len(offer.gains))

    def record_call(self, tokens: int, node_count: int, mask_count: int) -> None:
        self._pace.add(tokens, self._call_costs.item(node_count, mask_count))


@lru_cache(maxsize=64)
def _cost_tables(curve: CostCurve, layout: Layout, budget: int, most: int) -> tuple[list[float], NDArray[np.float64]]:
    """Return the cost of each further node with its planning, and that of a whole call's rows as [nodes, masks]."""
    cost_by_rows = curve.up_to(2 * budget)
    mask_rows = np.array([0, *(layout.branch_rows(masks + 1) for masks in range(1, most + 1))])
    row_costs = _row_costs(cost_by_rows[: budget + 1], int(mask_rows[:2].max()))
    rows = 1 + np.arange(len(row_costs) + 1)[:, None] + mask_rows
    call_costs = np.where(rows <= budget, cost_by_rows[rows] + curve.drafting * (mask_rows > 0), np.inf)
    return [max(LEAST_COST, cost + NODE_SHARE * curve.planning) for cost in row_costs], call_costs


def _row_costs(cost_by_rows: NDArray[np.float64], mask_rows: int) -> list[float]:
    """Return the least that each further node's row can cost, beside the fewest masks.

    A curve may step up and then stay level. So a row's cost is the least that it can average with the rows after it.
    """
    budget = len(cost_by_rows) - 1
    costs = []
    for nodes in range(min(budget - 1, LARGEST_TREE)):
        rows = min(1 + mask_rows + nodes, budget - 1)
        extra_costs, extra_rows = cost_by_rows[rows + 1 :] - cost_by_rows[rows], np.arange(1, budget - rows + 1)
        costs.append(float((extra_costs / extra_rows).min()))
    return costs
