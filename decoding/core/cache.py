"""This module defines a lane's cache of keys and values, and the sizes of call that an engine prepares it for."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor


class CallSize(NamedTuple):
    """These are the most rows that one kind of call has: in all, without the drafter's LoRA, and with it."""

    rows: int
    base: int
    drafting: int


@dataclass
class Cache:
    """A cache is allocated once. A call writes its rows from slot `length` on, and the lane then sets how many stay."""

    storage: Any
    """The keys and values are held in whatever form the engine likes."""
    length: int = 0
    calls: int = 0
    """This many forward passes have used the cache."""
    tuned_calls: int = 0
    """This many of those passes took the engine's fast path."""
    model_seconds: float = 0.0
    """This is the total time inside those passes."""
    call_seconds: list[float] = field(default_factory=list)
    states: Tensor | None = None
    """These are the last call's inputs to the output matrix [rows read, hidden]. A sequential head reads them."""

    def add_time(self, seconds: float) -> None:
        self.model_seconds += seconds
        self.call_seconds.append(seconds)
