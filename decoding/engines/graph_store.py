"""A graph store owns every CUDA graph of a device, and all the memory that they use.

Graphs captured on one stream share a cuBLAS workspace, and destroying any one of them frees it under the others
(pytorch/pytorch#193402). So no graph is ever destroyed alone, whichever model it belongs to and even if its capture
failed. They all go together, at a moment when no lane is running.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from decoding.engines import memory
from decoding.engines.eager import TorchStorage

# Past either limit everything is dropped, and the next race captures what it needs again, off the clock.
MOST_GRAPHS = 96
IDLE_SHARE = 0.1
"""Idle caches and results may take this share of the memory that would be free without them."""


class Bucket(NamedTuple):
    """A bucket is the shape of a fixed step. Buckets sort with the cheapest first."""

    rows: int
    lora: bool
    span: int
    """The step attends over this many slots of the cache."""


@dataclass
class FixedStep:
    """A fixed step is a forward pass that always reads its rows from `table` [9, rows], as `row_table` lays it out."""

    table: Tensor
    step: Callable[[], Tensor]
    """Holding this keeps the weights alive, which a graph knows only by their addresses."""
    graph: Any = None
    result: Tensor | None = None

    def replay(self) -> Tensor:
        """Return the result [rows, vocab + hidden]. Graphs share their memory, so any later replay may overwrite it."""
        if self.result is None:
            return self.step()
        self.graph.replay()
        return self.result


@dataclass(eq=False)
class StaticStorage(TorchStorage):
    """This cache stays at one address, and keeps the steps that were captured over it."""

    owner: object = None
    steps: dict[Bucket, FixedStep] = field(default_factory=dict)
    lane_buckets: Sequence[Bucket] = ()
    """The present lane asked for these. It replays no others, so earlier lanes cannot change its speed."""
    in_use: bool = False


class GraphStore:
    """The store lends caches to lanes, captures steps over them, and drops them all together."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.captures = device.startswith("cuda")
        """Off CUDA the same fixed-shape steps run without being captured."""
        self.lock = threading.RLock()
        self._storages: list[StaticStorage] = []
        self._steps: list[FixedStep] = []
        self._stream: Any = None
        self._pool: Any = None
        self._drop_is_due = False
        self._lanes = 0

    def acquire(
        self, owner: object, capacity: int, buckets: Sequence[Bucket], allocate: Callable[[], Tensor]
    ) -> StaticStorage:
        """Lend an idle cache of this owner and capacity, or else a new one. Prefer one that has these steps already.

        `release` must follow, even if this fails.
        """
        self._lanes += 1  # This comes first, because collecting garbage can ask for a drop at any moment.
        idle = [
            storage
            for storage in self._storages
            if not storage.in_use and storage.owner is owner and storage.capacity == capacity
        ]
        if idle:
            storage = max(idle, key=lambda storage: len(storage.steps.keys() & buckets))
        else:
            storage = StaticStorage(allocate(), owner=owner)
            self._storages.append(storage)
        storage.in_use = True
        return storage

    def release(self, storage: StaticStorage | None) -> None:
        with self.lock:
            if storage is not None:
                storage.in_use = False
            self._lanes -= 1
            self._drop_if_due()

    def drop_soon(self) -> None:
        """Let go of everything: now, or as soon as the last lane that is running ends."""
        with self.lock:
            self._drop_is_due = True
            self._drop_if_due()

    def capture(self, table: Tensor, step: Callable[[], Tensor]) -> FixedStep:
        """Capture `step`, which reads its rows from `table` [9, rows], as a CUDA graph."""
        fixed = FixedStep(table, step)
        self._steps.append(fixed)  # It is listed before anything can fail, so that it is never destroyed alone.
        if not self.captures:
            return fixed
        with torch.cuda.device(self.device):
            self._stream = self._stream or torch.cuda.Stream()
            self._pool = self._pool or torch.cuda.graph_pool_handle()
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                step()  # Libraries set themselves up on first use, which capture forbids.
                step()
                torch.cuda.synchronize()
                # `torch.cuda.graph` would empty the allocator's cache, which a lane would refill on its clock.
                fixed.graph = torch.cuda.CUDAGraph()
                fixed.graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    fixed.result = step()
                finally:
                    fixed.graph.capture_end()
        return fixed

    def held(self) -> tuple[int, int]:
        """Return the number of graphs, and the bytes of their caches and results."""
        tensors = [storage.keys_and_values for storage in self._storages] + [step.result for step in self._steps]
        return len(self._steps), sum(tensor.nbytes for tensor in tensors if tensor is not None)

    def _holds_too_much(self) -> bool:
        graphs, size = self.held()
        return graphs > MOST_GRAPHS or size > IDLE_SHARE * (size + memory.free_bytes(self.device))

    def _drop_if_due(self) -> None:
        if not self._lanes and (self._drop_is_due or self._holds_too_much()):
            self._drop()
            # A reset only marks the pool as free, and no capture can take such memory (pytorch/pytorch#159594).
            torch.cuda.empty_cache()

    def _drop(self) -> None:
        # Each is reset by hand, because a traceback may still hold a graph. It would then be destroyed later, alone.
        for fixed in self._steps:
            fixed.result = None
            if fixed.graph is not None:
                fixed.graph.reset()
        for storage in self._storages:
            storage.steps.clear()
        self._storages, self._steps = [], []
        self._pool = None
        self._drop_is_due = False


@cache
def graph_store(device: str) -> GraphStore:
    """Return the device's store. `device` must be spelled in full, as in "cuda:0", so that each has only one."""
    return GraphStore(device)
