"""What every way of running a network provides."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from decoding.core.rows import Rows


class Shape(NamedTuple):
    """The most rows that one kind of call can have: in all, before `draft_from`, and from it on."""

    rows: int
    plain: int
    drafting: int


@dataclass
class Cache:
    """Allocated once. A call writes its rows from slot `length` on; the lane then sets how many stay."""

    storage: Any
    length: int = 0
    model_seconds: float = 0.0
    """Time spent inside the forward passes that used this cache."""


class Engine(ABC):
    mode: str
    stored_name: str
    """What a benchmark folder records, and compares when it resumes. It must never change."""
    device: str = "cpu"
    dtype: str = "float32"
    notice: str | None = None
    """Why a faster path is not in use, if one was expected."""

    @abstractmethod
    def new_cache(self, capacity: int, shapes: Sequence[Shape] = ()) -> Cache:
        """Room for `capacity` rows. Runs off the clock, and so does any preparation for calls of `shapes`."""

    @abstractmethod
    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        """One forward pass: float32 logits for `rows.read`."""

    def timed_forward(self, rows: Rows, cache: Cache) -> Tensor:
        started = time.perf_counter()
        logits = self.forward(rows, cache)
        cache.model_seconds += time.perf_counter() - started
        return logits

    def settle(self, cache: Cache) -> None:  # noqa: B027 (only a GPU has anything to wait for)
        """Wait for the last call to end, so that clocks can be read."""

    def release(self, cache: Cache) -> None:
        cache.storage = None
