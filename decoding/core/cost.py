"""What a call's rows cost on an engine, for a schedule that weighs each row against what it may win."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class ModelSize(NamedTuple):
    """All that the cost of a call depends on, of a model's shape."""

    layers: int
    parameters: int
    weights_read: int
    """By each call: every projection and the head, but not the embedding."""
    query_width: int
    """Features of one row in one layer, over all heads."""
    key_width: int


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

    def up_to(self, rows: int) -> NDArray[np.float64]:
        """Entry n is the cost of a call of n rows."""
        counts, costs = np.array(self.points).T
        return np.asarray(np.interp(np.arange(rows + 1), counts, costs))


FLAT = CostCurve(((1, 1.0),))
"""Rows and planning are free."""
