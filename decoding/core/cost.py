"""A cost curve gives a call's time by its rows. Planners, projections and a host's estimates all read it.

A curve is measured where the engine runs (engines/row_costs.py), or priced for other hardware (costs/pricing.py).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class ModelSize(NamedTuple):
    """These numbers are all of a model's shape that the cost of a call depends on."""

    layers: int
    parameters: int
    weights_read: int
    """One token reads this many weights: every projection that it passes and the head, but not the embedding."""
    query_width: int
    """One row's queries have this many features over all heads, in an average layer."""
    key_width: int
    """This is the same count for the keys that are kept for the whole text."""
    window_width: int = 0
    """This is the same count for the keys that are kept only for the last `window` tokens."""
    window: int = 0
    state: int = 0
    """Recurrent layers keep this many numbers for a sequence, however long it is."""
    experts: int = 0
    """All routed experts together have this many weights."""
    experts_read: int = 0
    """This many of the experts' weights count towards `weights_read`."""
    weight_bits: int = 0
    """A quantised release has this many bits for a weight. It is 0 for any other."""
    context: int = 0
    """The model was made for at most this many tokens. It is 0 if that is not known."""


@dataclass(frozen=True)
class CostCurve:
    """A curve gives costs in units of a one-row call. A loaded model keeps one, so that a seed fixes a lane's calls."""

    points: tuple[tuple[int, float], ...]
    """Each point is (rows, cost), and straight lines join them."""
    drafting: float = 0.0
    """The first drafting row adds this cost too, because it makes the call read the drafter's LoRA."""
    planning: float = 0.0
    """Between calls, it costs the host this much to rate the candidates of one position."""
    one_row_ms: float | None = None
    """This is the time of a one-row call. It is None for a curve that is stated, and not measured."""

    @classmethod
    def of(cls, ms_by_rows: Mapping[int, float], planning_ms: float = 0) -> "CostCurve":
        """Make a curve from measured times, which must include that of one row."""
        points = tuple((rows, ms / ms_by_rows[1]) for rows, ms in sorted(ms_by_rows.items()))
        return cls(points, planning=planning_ms / ms_by_rows[1], one_row_ms=ms_by_rows[1])

    def seconds(self, rows: float) -> float:
        """Return the time of a call. Beyond the curve's last point, it grows in proportion to the rows."""
        assert self.one_row_ms is not None
        counts, costs = np.array(self.points).T
        return float(np.interp(rows, counts, costs) * max(1, rows / counts[-1]) * self.one_row_ms / 1000)

    def up_to(self, rows: int) -> NDArray[np.float64]:
        """Return an array [rows + 1] whose entry n is the cost of a call of n rows."""
        counts, costs = np.array(self.points).T
        return np.asarray(np.interp(np.arange(rows + 1), counts, costs))


FLAT = CostCurve(((1, 1.0),))
"""On this curve, further rows and planning are free."""
