"""The tuned GPU engine: calls padded to fixed shapes over a static cache, and replayed as CUDA graphs."""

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
from decoding.engines.self_check import PROBE_PREFIX, SAME_ARITHMETIC, disagreement, padded_eagerly, probe_logits
from decoding.network.layer import EAGER_HALVES
from decoding.network.transformer import Drafter, Network, attention, split_attention

CAPACITY_STEP = 256  # so that prompts of similar lengths share their graphs
LONGEST_UNSPLIT = 1024  # keys; below this, splitting them would add more in kernels than it saves
FREE_ROWS = CostCurve(((1, 1.0),), planning=0.035)
"""A small model's calls on this engine show what a lane does where rows are free, as they nearly are on a large GPU."""


def spans(capacity: int) -> list[int]:
    """The numbers of slots that a step may attend over. They double, so a call reads at most twice what is filled."""
    doubling = (CAPACITY_STEP << times for times in range(capacity.bit_length()))
    return [*(span for span in doubling if span < capacity), capacity]


class GraphEngine(EagerEngine):
    halves = EAGER_HALVES
    pads_calls = True
    toy_curve = FREE_ROWS

    def __init__(self, network: Network, drafter: Drafter | None, device: str, dtype: torch.dtype) -> None:
        super().__init__(network, drafter, device, dtype)
        self.store = graph_store(str(self.network.norm.device))
        self.mode = "CUDA graphs" if self.store.captures else "fixed shapes, not captured"
        self._working = True
        # The store must not hold the engine itself, or unloading a model would never free it.
        self._identity = object()
        weakref.finalize(self, self.store.drop_soon).atexit = False

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        if not (self._working and sizes):
            return super().new_cache(capacity)
        try:
            return self._prepared_cache(capacity, sizes)
        except RuntimeError as error:
            # Exhausted memory is this race's problem alone, and a failed device is beyond any fallback.
            if hardware.out_of_memory(error) or hardware.device_fault():
                raise
            self._working, self.mode = False, EagerEngine.mode
            self.add_notice(f"CUDA graphs are off and calls run eagerly: {str(error).splitlines()[0]}")
            return super().new_cache(capacity)

    def _prepared_cache(self, capacity: int, sizes: Sequence[CallSize]) -> Cache:
        capacity = -(-(capacity + PROBE_PREFIX) // CAPACITY_STEP) * CAPACITY_STEP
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
        storage.keys_and_values.zero_()  # a masked NaN left by an earlier run would still spread
        storage.lane_sizes, storage.timers = buckets, []
        return Cache(storage)

    def release(self, cache: Cache) -> None:
        storage = cache.storage
        super().release(cache)
        if isinstance(storage, StaticStorage):
            self.store.release(storage)

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        # The prompt's call is eager in every lane, even where a short prompt would fit one lane's graph.
        if self._working and cache.calls and isinstance(cache.storage, StaticStorage):
            needs_lora = bool(self.drafter) and rows.draft_from < len(rows)
            for size in cache.storage.lane_sizes:
                if size.rows >= len(rows) and size.lora >= needs_lora and size.span >= cache.length + size.rows:
                    cache.tuned_calls += 1
                    return self._replay(cache.storage.steps[size], size, rows, cache)
        return super().forward(rows, cache)

    def batched_call(self, rows: Rows, context: int, batch: int) -> Callable[[], Tensor]:
        span = -(-(context + len(rows)) // CAPACITY_STEP) * CAPACITY_STEP
        table = torch.tensor(row_table(rows, context), device=self.device)
        # A batch already gives every part of the card some keys to read.
        attend = split_attention if span > LONGEST_UNSPLIT and batch == 1 else attention
        step_here = partial(step, self.network, None, halves=self.halves, attention=attend)
        run = partial(step_here, table, self.allocate(span, batch), len(rows.read))
        # A store of its own, so that the graph and its cache go when the call does.
        fixed = GraphStore(str(self.network.norm.device)).capture(table, run)
        return lambda: fixed.replay()[:, : self.network.vocab]  # each row's state follows its logits

    def _checked_step(self, storage: StaticStorage, size: Bucket) -> FixedStep:
        """Capture one size, then compare its replays, full and padded, with the same arithmetic run eagerly.

        In 16 bits, a real model's logits move by a tenth of their spread when only the shape of a call changes. That
        is as much as a fault may show. With the shape and the operations kept the same, rounding is the same too.
        """
        table = torch.tensor(row_table(Rows(), 0, size.rows), device=self.device)
        drafter, attended = self.drafter if size.lora else None, storage.keys_and_values[..., : size.span, :]
        attend = split_attention if size.span > LONGEST_UNSPLIT else attention
        options: dict[str, Any] = {"halves": self.halves, "attention": attend}
        fixed = self.store.capture(table, partial(step, self.network, drafter, table, attended, size.rows, **options))
        reference = partial(padded_eagerly, self.network, drafter, attended, size.rows, options)
        prefill, vocab = super().forward, self.network.arch.vocab
        for rows in (size.rows, (size.rows + 1) // 2):
            drafting, results = size.lora * rows // 2, []
            for forward in (partial(self._replay, fixed, size), reference):
                storage.keys_and_values.zero_()  # or a graph that writes no keys would find the other's
                results.append(probe_logits(prefill, forward, Cache(storage), vocab, rows - drafting, drafting))
            if not disagreement(*results) <= SAME_ARITHMETIC:
                raise RuntimeError("a fixed-shape step disagreed with the eager path.")
        return fixed

    def _replay(self, fixed: FixedStep, size: Bucket, rows: Rows, cache: Cache) -> Tensor:
        table = torch.tensor(row_table(rows, cache.length, size.rows), device="cpu")
        fixed.table.copy_(table, non_blocking=fixed.table.is_cuda)
        feed_last_token(fixed.table, rows)
        return split_result(fixed.replay()[: len(rows.read)].clone(), self.network.vocab, cache)
