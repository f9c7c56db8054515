"""The one model of cost: a call's time, by its rows. Planners, projections and a host's estimates all read it.

A curve is measured where the engine runs (engines/row_costs.py), or priced for other hardware (costs/pricing.py).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class ModelSize(NamedTuple):
    """All that the cost of a call depends on, of a model's shape."""

    layers: int
    parameters: int
    weights_read: int
    """By one token: every projection that it passes and the head, but not the embedding."""
    query_width: int
    """Features of one row over all heads, in an average layer. So are the two widths below."""
    key_width: int
    """Of the keys that are kept for the whole text."""
    window_width: int = 0
    """Of the keys that are kept only for the last `window` tokens."""
    window: int = 0
    state: int = 0
    """The numbers that recurrent layers keep for a sequence, however long it is."""
    experts: int = 0
    """The weights of all routed experts, and those of them that count towards `weights_read`."""
    experts_read: int = 0
    weight_bits: int = 0
    """For a weight, if its release is quantised."""
    context: int = 0
    """The most tokens that it was made for, if that is known."""


@dataclass(frozen=True)
class CostCurve:
    """In units of a one-row call. A loaded model keeps one, so that a seed fixes a lane's calls."""

    points: tuple[tuple[int, float], ...]
    """(rows, cost), joined by straight lines."""
    drafting: float = 0.0
    """What the first drafting row adds beside that, by making the call read the drafter's LoRA."""
    planning: float = 0.0
    """What the host takes, between calls, to rate the candidates of one position."""
    one_row_ms: float | None = None
    """None for a curve that is stated, and not measured."""

    @classmethod
    def of(cls, ms_by_rows: Mapping[int, float], planning_ms: float = 0) -> "CostCurve":
        points = tuple((rows, ms / ms_by_rows[1]) for rows, ms in sorted(ms_by_rows.items()))
        return cls(points, planning=planning_ms / ms_by_rows[1], one_row_ms=ms_by_rows[1])

    def seconds(self, rows: float) -> float:
        """Beyond its last point, a call costs in proportion to its rows."""
        assert self.one_row_ms is not None
        counts, costs = np.array(self.points).T
        return float(np.interp(rows, counts, costs) * max(1, rows / counts[-1]) * self.one_row_ms / 1000)

    def up_to(self, rows: int) -> NDArray[np.float64]:
        """Entry n is the cost of a call of n rows."""
        counts, costs = np.array(self.points).T
        return np.asarray(np.interp(np.arange(rows + 1), counts, costs))


FLAT = CostCurve(((1, 1.0),))
"""Rows and planning are free."""
