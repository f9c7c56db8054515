"""What every way of running a network provides."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from torch import Tensor

from decoding.core.cache import Cache, CallSize
from decoding.core.cost import FLAT, CostCurve
from decoding.core.proposing import Head
from decoding.core.rows import Rows


class Engine(ABC):
    mode: str
    device: str = "cpu"
    dtype: str = "float32"
    version: str = ""
    """It changes with code that changes what a call costs."""
    on_cpu_kernels: bool = False
    """Whether it runs on our compiled kernels, which hold the weights as they are stored."""
    branches: bool = True
    """Whether a call may be anything but one chain of tokens."""
    pads_calls: bool = False
    """Whether a call costs as much as the smallest of its cache's shapes that holds it."""
    cost_curve: CostCurve = FLAT
    head: Head | None = None
    """The drafter's sequential head, in the form that suits this engine."""
    notice: str | None = None
    """What a user should know about this engine, such as why a faster path is not in use."""

    @abstractmethod
    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        """Room for `capacity` rows. Runs off the clock, and so does any preparation for calls of `sizes`."""

    @abstractmethod
    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        """Run one forward pass, and return float32 logits for `rows.read`.

        It leaves those rows' states in `cache.states`. A fast path also adds to `cache.tuned_calls`.
        """

    @abstractmethod
    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        """Copy the keys and values in `slots` to consecutive slots, from `to` on."""

    @contextmanager
    def own_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Iterator[Cache]:
        cache = self.new_cache(capacity, sizes)
        try:
            yield cache
        finally:
            self.release(cache)

    def batched_call(self, rows: Rows, context: int, batch: int) -> Callable[[], Tensor]:
        """For timing: one call for `batch` sequences, each with these rows after `context` cached tokens."""
        cache = self.new_cache(context + len(rows))
        # Copying also writes every page. Unwritten ones would all be one page, which stays in the L1 cache.
        self.pick_sequences(cache, [0] * batch)
        cache.length = context
        return partial(self.forward, rows, cache)

    def pick_sequences(self, cache: Cache, indices: Sequence[int]) -> None:
        """Make `cache` a batch of copies of these, among the sequences that it holds. A new cache holds one."""
        raise NotImplementedError

    def continue_sequences(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Append [batch, count] tokens, and return the logits that follow each sequence. It sets `cache.states`."""
        raise NotImplementedError

    def working_clock(self) -> float:
        """It stands still while other programs keep a call waiting. A GPU's calls never wait for them."""
        return time.thread_time() if self.device == "cpu" else time.perf_counter()

    def timed_forward(self, rows: Rows, cache: Cache) -> Tensor:
        started = time.perf_counter()
        logits = self.forward(rows, cache)
        cache.add_time(time.perf_counter() - started)
        return logits

    def settle(self, cache: Cache) -> None:  # noqa: B027 (only a GPU has anything to wait for)
        """Wait for the calls to end, so that clocks can be read."""

    def release(self, cache: Cache) -> None:
        cache.storage = None

    def add_notice(self, text: str) -> None:
        self.notice = f"{self.notice} {text}" if self.notice else text
