"""A lane's cache of keys and values, and the sizes of call that an engine prepares it for."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor


class CallSize(NamedTuple):
    """The most rows that one kind of call can have: in all, for the base model alone, and with the drafter's LoRA."""

    rows: int
    base: int
    drafting: int


@dataclass
class Cache:
    """Allocated once. A call writes its rows from slot `length` on, and the lane then sets how many stay."""

    storage: Any
    length: int = 0
    calls: int = 0
    """Forward passes that have used this cache."""
    tuned_calls: int = 0
    """How many of them took the engine's fast path."""
    model_seconds: float = 0.0
    """Time spent inside them."""
    call_seconds: list[float] = field(default_factory=list)
    states: Tensor | None = None
    """[rows read, width]. These are the last call's inputs to the output matrix, which a sequential head reads."""

    def add_time(self, seconds: float) -> None:
        self.model_seconds += seconds
        self.call_seconds.append(seconds)
