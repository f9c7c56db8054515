"""The tuned GPU engine pads calls to fixed shapes over a static cache, and replays them as CUDA graphs."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from decoding.core.cache import Cache, CallSize
from decoding.core.cost import CostCurve
from decoding.core.rows import Rows
from decoding.engines import hardware
from decoding.engines.eager import EagerEngine, feed_last_token, row_table, split_result, step
from decoding.engines.graph_store import Bucket, FixedStep, GraphStore, StaticStorage, graph_store
from decoding.engines.self_check import (
    PROBE_PREFIX,
    SAME_ARITHMETIC,
    SelfCheckError,
    disagreement,
    padded_eagerly,
    probe_logits,
)
from decoding.errors import first_line
from decoding.network.layer import EAGER_HALVES
from decoding.network.transformer import Drafter, Network, attention, split_attention

CAPACITY_STEP = 256
"""A cache's capacity is a multiple of this, so that prompts of similar lengths share their graphs."""
LONGEST_UNSPLIT = 1024
"""Up to this many keys, `split_attention` would add more in kernels than it saves."""
FREE_ROWS = CostCurve(((1, 1.0),), planning=0.035)
"""A small model's calls on this engine show what a lane does where rows are free, as they nearly are on a large GPU."""


def spans(capacity: int) -> list[int]:
    """Return the numbers of slots that a step may attend over.

    They double, so it reads at most twice what is filled.
    """
    doubling = (CAPACITY_STEP << times for times in range(capacity.bit_length()))
    return [*(span for span in doubling if span < capacity), capacity]


def _round_up_capacity(slots: int) -> int:
    return math.ceil(slots / CAPACITY_STEP) * CAPACITY_STEP


class GraphEngine(EagerEngine):
    """This engine replays a graph for each call that fits a prepared shape, and runs any other call eagerly."""

    halves = EAGER_HALVES
    pads_calls = True
    toy_curve = FREE_ROWS

    def __init__(self, network: Network, drafter: Drafter | None, device: str, dtype: torch.dtype) -> None:
        super().__init__(network, drafter, device, dtype)
        self.store = graph_store(str(self.network.norm.device))
        self.mode = "CUDA graphs" if self.store.captures else "fixed shapes, not captured"
        self._uses_graphs = True
        # The store must not hold the engine itself, or unloading a model would never free it.
        self._identity = object()
        weakref.finalize(self, self.store.drop_soon).atexit = False

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        if not (self._uses_graphs and sizes):
            return super().new_cache(capacity)
        try:
            return self._prepared_cache(capacity, sizes)
        except RuntimeError as error:
            # Exhausted memory is this race's problem alone, and a failed device is beyond any fallback.
            if hardware.out_of_memory(error) or hardware.device_fault():
                raise
            self._uses_graphs = False
            self.mode = EagerEngine.mode
            self.failed_self_check |= isinstance(error, SelfCheckError)
            self.add_notice(f"CUDA graphs are off and calls run eagerly: {first_line(error)}")
            return super().new_cache(capacity)

    def _prepared_cache(self, capacity: int, sizes: Sequence[CallSize]) -> Cache:
        """Return a static cache that has a checked step for each of `sizes`, at every span."""
        capacity = _round_up_capacity(capacity + PROBE_PREFIX)
        buckets = sorted(
            Bucket(size.rows, bool(self.drafter and size.drafting), span)
            for size in sizes
            for span in spans(capacity)
            if span >= PROBE_PREFIX + size.rows
        )
        with self.store.lock:
            storage = None
            try:
                storage = self.store.acquire(self._identity, capacity, buckets, partial(self.allocate, capacity))
                for bucket in buckets:
                    if bucket not in storage.steps:
                        storage.steps[bucket] = self._checked_step(storage, bucket)
            except BaseException:
                self.store.release(storage)
                self.store.drop_soon()
                raise
        storage.keys_and_values.zero_()  # A masked NaN left by an earlier run would still spread.
        storage.lane_buckets = buckets
        storage.timers = []
        return Cache(storage)

    def release(self, cache: Cache) -> None:
        storage = cache.storage
        super().release(cache)
        if isinstance(storage, StaticStorage):
            self.store.release(storage)

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        # The prompt's call is eager in every lane, even where a short prompt would fit one lane's graph.
        if self._uses_graphs and cache.calls and isinstance(cache.storage, StaticStorage):
            needs_lora = bool(self.drafter) and rows.draft_from < len(rows)
            for bucket in cache.storage.lane_buckets:
                fits = bucket.rows >= len(rows) and bucket.span >= cache.length + bucket.rows
                if fits and (bucket.lora or not needs_lora):
                    cache.tuned_calls += 1
                    return self._replay(cache.storage.steps[bucket], bucket, rows, cache)
        return super().forward(rows, cache)

    def batched_call(self, rows: Rows, context: int, batch: int) -> Callable[[], Tensor]:
        span = _round_up_capacity(context + len(rows))
        table = torch.tensor(row_table(rows, context), device=self.device)
        # A batch already gives every part of the card some keys to read.
        attend = split_attention if span > LONGEST_UNSPLIT and batch == 1 else attention
        step_here = partial(step, self.network, None, halves=self.halves, attention=attend)
        run = partial(step_here, table, self.allocate(span, batch), len(rows.read))
        # It gets a store of its own, so that the graph and its cache go when the call does.
        fixed = GraphStore(str(self.network.norm.device)).capture(table, run)
        return lambda: fixed.replay()[:, : self.network.vocab]  # Each row's state follows its logits.

    def _checked_step(self, storage: StaticStorage, bucket: Bucket) -> FixedStep:
        """Capture one bucket, then compare its replays, full and padded, with the same arithmetic run eagerly.

        In 16 bits, a real model's logits move by a tenth of their spread when only the shape of a call changes. That
        is as much as a fault may show. With the shape and the operations kept the same, rounding is the same too.
        """
        table = torch.tensor(row_table(Rows(), 0, bucket.rows), device=self.device)
        drafter = self.drafter if bucket.lora else None
        attended = storage.keys_and_values[..., : bucket.span, :]
        attend = split_attention if bucket.span > LONGEST_UNSPLIT else attention
        options: dict[str, Any] = {"halves": self.halves, "attention": attend}
        fixed = self.store.capture(table, partial(step, self.network, drafter, table, attended, bucket.rows, **options))
        reference = partial(padded_eagerly, self.network, drafter, attended, bucket.rows, options)
        prefill, vocab = super().forward, self.network.arch.vocab
        for rows in (bucket.rows, (bucket.rows + 1) // 2):
            drafting = rows // 2 if bucket.lora else 0
            results = []
            for forward in (partial(self._replay, fixed, bucket), reference):
                storage.keys_and_values.zero_()  # Otherwise a graph that writes no keys would find the other's.
                results.append(probe_logits(prefill, forward, Cache(storage), vocab, rows - drafting, drafting))
            if not disagreement(*results) <= SAME_ARITHMETIC:  # Written this way round, it refuses NaN too.
                raise SelfCheckError("a fixed-shape step disagreed with the eager path.")
        return fixed

    def _replay(self, fixed: FixedStep, bucket: Bucket, rows: Rows, cache: Cache) -> Tensor:
        table = torch.tensor(row_table(rows, cache.length, bucket.rows), device="cpu")
        fixed.table.copy_(table, non_blocking=fixed.table.is_cuda)
        feed_last_token(fixed.table, rows)
        return split_result(fixed.replay()[: len(rows.read)].clone(), self.network.vocab, cache)
