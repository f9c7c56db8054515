"""One lane's settings, once they have been checked. They are plain data, so they can cross to another process."""

from dataclasses import dataclass
from typing import Literal

from decoding.core.sampling import Sampling

Order = Literal["ltr", "confidence"]


@dataclass(frozen=True)
class LaneSettings:
    schedule: str
    width: int
    """The paper's W. It is 0 for plain left-to-right decoding, which has none."""
    max_new_tokens: int
    sampling: Sampling
    order: Order = "ltr"
    max_rows: int | None = None
    """The row budget of a schedule that has one."""
