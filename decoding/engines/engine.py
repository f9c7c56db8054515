"""`Engine` is the interface that every way of running a network provides."""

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
    """An engine holds a network's weights on a device, makes caches, and runs rows through the network."""

    mode: str
    """Results name the engine by these words, such as "CUDA graphs"."""
    device: str = "cpu"
    dtype: str = "float32"
    version: str = ""
    """The version changes with any code that changes what a call costs. Benchmark folders store it."""
    on_cpu_kernels: bool = False
    """This is true on our compiled kernels, which hold the weights as they are stored."""
    branches: bool = True
    """This is true if a call may hold a tree or masks, and false if it must be one chain of tokens."""
    pads_calls: bool = False
    """This is true if a call is padded to, and costs as much as, the smallest prepared size that holds it."""
    cost_curve: CostCurve = FLAT
    """The curve gives the cost of a call by its rows. Schedules plan with it."""
    head: Head | None = None
    """This is the drafter's sequential head, in the form that suits this engine."""
    notice: str | None = None
    """The notice is what a user should know about this engine, such as why a faster path is not in use."""
    failed_self_check: bool = False
    """This is true if a faster path was given up because its results were wrong, and not because it could not run."""

    @abstractmethod
    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        """Allocate a cache for `capacity` rows, and prepare for calls of `sizes`. No lane's clock counts this."""

    @abstractmethod
    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        """Run one forward pass, and return the float32 logits [rows read, vocab] of `rows.read`.

        It leaves those rows' states in `cache.states`. A fast path also adds to `cache.tuned_calls`.
        """

    @abstractmethod
    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        """Copy the keys and values in `slots` to consecutive slots, from `to` on."""

    @contextmanager
    def own_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Iterator[Cache]:
        """Yield a new cache, and release it afterwards."""
        cache = self.new_cache(capacity, sizes)
        try:
            yield cache
        finally:
            self.release(cache)

    def batched_call(self, rows: Rows, context: int, batch: int) -> Callable[[], Tensor]:
        """Return a call to time, which runs these rows for `batch` sequences, each after `context` cached tokens."""
        cache = self.new_cache(context + len(rows))
        # Copying also writes every page. Unwritten ones would all be one page, which stays in the L1 cache.
        self.pick_sequences(cache, [0] * batch)
        cache.length = context
        return partial(self.forward, rows, cache)

    def pick_sequences(self, cache: Cache, indices: Sequence[int]) -> None:
        """Make `cache` a batch of copies of its sequences at `indices`. A new cache holds one sequence."""
        raise NotImplementedError

    def continue_sequences(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Append `tokens` [batch, count], and return the logits [batch, vocab] after them. Set `cache.states` too."""
        raise NotImplementedError

    def working_clock(self) -> float:
        """Return seconds on a clock that stops while other programs keep a call waiting. On a GPU they never do."""
        return time.thread_time() if self.device == "cpu" else time.perf_counter()

    def timed_forward(self, rows: Rows, cache: Cache) -> Tensor:
        """Run `forward`, and add its time to the cache. On a GPU, that time is known only after `settle`."""
        started = time.perf_counter()
        logits = self.forward(rows, cache)
        cache.add_time(time.perf_counter() - started)
        return logits

    def settle(self, cache: Cache) -> None:  # noqa: B027 (only a GPU has anything to wait for)
        """Wait for the calls to end, so that clocks can be read."""

    def release(self, cache: Cache) -> None:
        """Give back the cache's memory. The cache cannot be used again."""
        cache.storage = None

    def add_notice(self, text: str) -> None:
        self.notice = f"{self.notice} {text}" if self.notice else text
