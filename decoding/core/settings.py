"""These are one lane's settings after checking. They are plain data, so they can cross to another process."""

from dataclasses import dataclass
from typing import Literal

from decoding.core.sampling import Sampling

Order = Literal["ltr", "confidence"]
"""Positions are decoded left to right, or else with the most confident first."""


@dataclass(frozen=True)
class LaneSettings:
    schedule: str
    width: int
    """This is the paper's W. It is 0 for plain left-to-right decoding, which has none."""
    max_new_tokens: int
    sampling: Sampling
    order: Order = "ltr"
    max_rows: int | None = None
    """This is the row budget, if the schedule keeps to one."""
