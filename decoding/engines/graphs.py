"""The tuned GPU engine: calls padded to fixed shapes over a static cache, replayed as CUDA graphs."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from decoding.core.rows import Rows
from decoding.engines.eager import EagerEngine, TorchStorage, row_table
from decoding.engines.engine import Cache, Shape
from decoding.engines.self_check import disagreement, probe_logits, tolerance

# A graph is bound to its cache's memory, so these two bound the number of graphs kept.
IDLE_CACHES = 6
GRAPHS_PER_CACHE = 6
IDLE_CACHE_BYTES = 4 * 2**30
CAPACITY_STEP = 256


@dataclass
class FixedStep:
    table: Tensor
    replay: Callable[[], Tensor]


def padded_table(rows: Rows, cached: int, plain: int, drafting: int) -> list[list[int]]:
    """`row_table` at a fixed size, with drafting rows moved to start at `plain`. Nothing sees a filler row."""
    split = rows.draft_from if drafting else len(rows)
    shift = plain - split
    fixed = Rows(read=[row + shift * (row >= split) for row in rows.read])
    for first, last, offset, size in ((0, split, 0, plain), (split, len(rows), shift, drafting)):
        fixed.tokens += rows.tokens[first:last]
        fixed.positions += rows.positions[first:last]
        fixed.sees += rows.sees[first:last]
        fixed.group_starts += [start + offset for start in rows.group_starts[first:last]]
        fixed.group_ends += [end + offset for end in rows.group_ends[first:last]]
        filler = [0] * (size - (last - first))
        fixed.add("filler", filler, filler, sees=0, within="self")
    return row_table(fixed, cached)


class GraphEngine(EagerEngine):
    """Off CUDA it runs the same fixed-shape step without capturing it, which is how that step is tested."""

    mode = "CUDA graphs"
    stored_name = "GraphEngine"
    _idle: list[TorchStorage] | None = None
    _lock = threading.Lock()

    def new_cache(self, capacity: int, shapes: Sequence[Shape] = ()) -> Cache:
        if self.notice:
            return super().new_cache(capacity)
        # Without a LoRA, drafting rows are like any others and need no place of their own.
        sizes = [(shape.plain, shape.drafting) if self.drafter else (shape.rows, 0) for shape in shapes]
        capacity += max(map(sum, sizes), default=0)
        with self._lock:
            storage = self._storage(-(-capacity // CAPACITY_STEP) * CAPACITY_STEP, sizes)
            try:
                for size in sizes:
                    if size not in storage.graphs:
                        self._prepare(storage, size)
            except RuntimeError as error:
                self.mode, self._idle = EagerEngine.mode, None
                self.notice = f"CUDA graphs are off and calls run eagerly: {str(error).splitlines()[0]}"
        storage.keys_and_values.zero_()  # a masked NaN left by an earlier run would still spread
        return Cache(storage)

    def release(self, cache: Cache) -> None:
        with self._lock:
            idle = [*(self._idle or []), cache.storage][-IDLE_CACHES:]
            while sum(storage.keys_and_values.nbytes for storage in idle) > IDLE_CACHE_BYTES:
                idle.pop(0)
            self._idle = None if self.notice else idle
        super().release(cache)

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        drafting = len(rows) - rows.draft_from if self.drafter else 0
        fitting = [size for size in cache.storage.graphs if size[0] >= len(rows) - drafting and size[1] >= drafting]
        if self.notice or not fitting or not cache.length:
            return super().forward(rows, cache)
        return self._replay(rows, cache, min(fitting, key=sum))

    def _replay(self, rows: Rows, cache: Cache, size: tuple[int, int]) -> Tensor:
        fixed: FixedStep = cache.storage.graphs[size]
        fixed.table.copy_(torch.tensor(padded_table(rows, cache.length, *size), device="cpu"), non_blocking=True)
        return fixed.replay()[: len(rows.read)].clone()  # the next replay overwrites the graph's output

    def _storage(self, capacity: int, sizes: list[tuple[int, int]]) -> TorchStorage:
        """An idle cache of this capacity, preferring one that already has these graphs."""
        idle = self._idle or []
        matching = [i for i, storage in enumerate(idle) if storage.keys_and_values.shape[-2] == capacity]
        if not matching:
            fresh: TorchStorage = super().new_cache(capacity).storage
            return fresh
        storage = idle.pop(max(matching, key=lambda i: sum(size in idle[i].graphs for size in sizes)))
        if len(storage.graphs.keys() | sizes) > GRAPHS_PER_CACHE:
            storage.graphs.clear()
        return storage

    def _prepare(self, storage: TorchStorage, size: tuple[int, int]) -> None:
        """Capture one shape, then compare a replay on other inputs with the eager path."""
        plain, drafting = size
        table = torch.tensor(padded_table(Rows(), 0, plain, drafting), device=self.device)
        span = storage.keys_and_values.shape[-2]
        storage.keys_and_values.zero_()
        storage.graphs[size] = FixedStep(
            table, self._capture(lambda: self.step(table, storage, span, plain, sum(size)))
        )
        eager, vocab = super().forward, self.network.arch.vocab
        expected = probe_logits(eager, eager, Cache(storage), vocab, plain, drafting)
        found = probe_logits(eager, lambda r, c: self._replay(r, c, size), Cache(storage), vocab, plain, drafting)
        if not disagreement(found, expected) <= tolerance(self.dtype):
            raise RuntimeError("a replayed graph disagreed with the eager path.")

    def _capture(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        if not self.device.startswith("cuda"):
            return step
        with torch.cuda.device(self.device):
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):  # lazy initialisation must happen before capture
                step()
                step()
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                logits = step()

        def replay() -> Tensor:
            graph.replay()
            return logits

        return replay
