"""The eager engine runs torch operations on any device, over a preallocated cache."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.core.cache import Cache, CallSize
from decoding.core.cost import CostCurve
from decoding.core.rows import Rows, visibility
from decoding.core.transfer import send
from decoding.engines.engine import Engine
from decoding.engines.hardware import synchronize
from decoding.engines.head.in_torch import TorchHead
from decoding.engines.row_costs import measured_curve
from decoding.engines.timing import causal_rows
from decoding.network.layer import EAGER_HALVES, Drafting, LayerHalves
from decoding.network.transformer import Drafter, Network, attention, grouped_mask

SMALL_MODEL = 20e6
"""Below this many parameters, a call is mostly torch's own overhead."""
TOY_CURVE = CostCurve(((1, 1.0), (16, 1.35), (64, 2.1), (128, 3.2)), planning=0.035)
"""A small model is for lessons, whose calls should be the same on every machine. So its costs are not measured."""


@dataclass(eq=False)
class TorchStorage:
    """This is what a `Cache` holds on the eager and graph engines."""

    keys_and_values: Tensor
    """[layers, 2, batch, kv_heads, capacity, head_dim]. The keys come first."""
    timers: list[tuple[Any, Any]] = field(default_factory=list)
    """These are the CUDA events before and after each call whose time has not been read yet."""

    @property
    def capacity(self) -> int:
        return self.keys_and_values.shape[-2]


def row_table(rows: Rows, cached: int, size: int = 0) -> list[list[int]]:
    """Return all that `step` reads about its rows as one table [9, size], which reaches the device in one copy.

    Its lines are the tokens, the positions, the four numbers that say what a row sees, each row's slot in the cache,
    the rows to read, and a 1 for each drafting row. It is padded to `size` with filler rows, which see only the cache
    and themselves, and which nothing else sees.
    """
    count = len(rows)
    size = max(size, count)
    zeros = [0] * (size - count)
    return [
        rows.tokens + zeros,
        rows.positions + zeros,
        rows.sees + zeros,
        [*rows.group_starts, *range(count, size)],
        [*rows.group_ends, *range(count + 1, size + 1)],
        rows.skips + zeros,
        [*range(cached, cached + size)],
        rows.read + [0] * (size - len(rows.read)),
        [0] * rows.draft_from + [1] * (size - rows.draft_from),
    ]


def feed_last_token(table: Tensor, rows: Rows) -> None:
    """Write into `table` [9, size] a last token that is still on the device, so that the host need not wait for it."""
    if rows.last_token is not None:
        table[0, len(rows) - 1] = rows.last_token


@torch.no_grad()
def step(
    network: Network,
    drafter: Drafter | None,
    table: Tensor,
    keys_and_values: Tensor,
    reads: int,
    *,
    draft_from: int | None = None,
    prompt_rows: int = 0,
    batch_tokens: Tensor | None = None,
    halves: LayerHalves = EAGER_HALVES,
    attention: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = attention,
) -> Tensor:
    """Run one forward pass. It never asks the device for a value, so it can be captured as a CUDA graph.

    `table` [9, rows] is what `row_table` gave. The rows attend over all of `keys_and_values`
    [layers, 2, batch, kv_heads, slots, head_dim], and are written into it. The result is
    [batch * reads, vocab + hidden]: each read row's logits and then its state, so that a graph has one result.

    Without `draft_from`, the table tells which rows get the LoRA. The first `prompt_rows` rows are causal, and have
    nothing cached before them. Every sequence of a batch has the same rows, and the same tokens too unless there are
    `batch_tokens` [batch, rows].
    """
    tokens, positions, sees, starts, ends, skips, slots, read, drafts = table
    drafting: Drafting = 0
    if draft_from is not None:
        drafting = draft_from
    elif drafter:
        drafting = drafts[:, None].bool()
    # Columns count from the call's first row, so those of cached tokens are negative.
    columns = torch.arange(keys_and_values.shape[-2], device=table.device) - slots[:1]
    visible = visibility(sees[prompt_rows:], starts[prompt_rows:], ends[prompt_rows:], columns, skips[prompt_rows:])
    mask = grouped_mask(visible[None], network.arch, network.norm.dtype)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = keys_and_values[layer]
        keys.index_copy_(2, slots, k)
        values.index_copy_(2, slots, v)
        if not prompt_rows:
            return attention(q, keys, values, mask)
        # The prompt needs no explicit mask, which keeps memory linear in its length.
        k, v = (part[:, :, :prompt_rows].repeat_interleave(q.shape[1] // k.shape[1], 1) for part in (k, v))
        prompt = F.scaled_dot_product_attention(q[:, :, :prompt_rows], k, v, is_causal=True)
        if prompt_rows == len(tokens):
            return prompt
        return torch.cat([prompt, attention(q[:, :, prompt_rows:], keys, values, mask)], dim=2)

    by_sequence = tokens.expand(keys_and_values.shape[2], -1) if batch_tokens is None else batch_tokens
    inputs = F.embedding(by_sequence, network.embedding)
    hidden = network.hidden_states(inputs, positions[None], attend, drafter, drafting, halves)
    states = hidden.index_select(1, read[:reads]).flatten(0, 1)
    return torch.cat([F.linear(states, network.head), states], dim=1).float()


def split_result(result: Tensor, vocab: int, cache: Cache) -> Tensor:
    """Return the logits of a step's `result` [rows read, vocab + hidden], and leave its states in the cache."""
    cache.states = result[:, vocab:]
    return result[:, :vocab]


class EagerEngine(Engine):
    """This engine runs each call as ordinary torch operations. The others are checked against it."""

    mode = "eager"
    toy_curve = TOY_CURVE

    def __init__(self, network: Network, drafter: Drafter | None, device: str, dtype: torch.dtype) -> None:
        self.device = device
        self.dtype = str(dtype).removeprefix("torch.")
        if drafter and drafter.mask_embeddings is not None:
            masks = drafter.mask_embeddings.to(network.embedding.device, network.embedding.dtype)
            network = replace(network, embedding=torch.cat([network.embedding, masks]))
            drafter = drafter.map(lambda tensor: tensor.to(dtype))
        self.network = network.to(device, dtype)
        # A drafter without masks of its own is Nemotron's LoRA, which stays in float32, as the paper runs it.
        self.drafter = drafter and drafter.map(lambda tensor: tensor.to(device))
        if drafter and drafter.head:
            self.head = TorchHead(drafter.head, device)

    @cached_property
    def cost_curve(self) -> CostCurve:  # type: ignore[override]
        arch = self.network.arch
        return measured_curve(self, arch.size, arch.vocab) if self.network.parameters > SMALL_MODEL else self.toy_curve

    def allocate(self, capacity: int, batch: int = 1) -> Tensor:
        """Return zeros [layers, 2, batch, kv_heads, capacity, head_dim], on the network's device and in its dtype."""
        arch = self.network.arch
        return self.network.norm.new_zeros(arch.layers, 2, batch, arch.kv_heads, capacity, arch.head_dim)

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        return Cache(TorchStorage(self.allocate(capacity)))

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        opening = rows.segments[0]
        prompt_rows = opening.end if cache.length == 0 and opening.within == "causal" else 0
        table = send(row_table(rows, cache.length), self.network.norm)
        feed_last_token(table, rows)
        in_use = cache.storage.keys_and_values[..., : cache.length + len(rows), :]
        reads, first = len(rows.read), rows.draft_from
        result = step(self.network, self.drafter, table, in_use, reads, draft_from=first, prompt_rows=prompt_rows)
        return split_result(result, self.network.vocab, cache)

    def pick_sequences(self, cache: Cache, indices: Sequence[int]) -> None:
        stored = cache.storage.keys_and_values
        cache.storage = TorchStorage(stored.index_select(2, send(indices, stored)))

    def continue_sequences(self, tokens: Tensor, cache: Cache) -> Tensor:
        count = tokens.shape[1]
        rows = replace(causal_rows(cache.length, count, vocab=1), read=[count - 1])  # `tokens` replace the rows' own.
        table = send(row_table(rows, cache.length), self.network.norm)
        cache.length += count
        in_use = cache.storage.keys_and_values[..., : cache.length, :]
        result = step(self.network, None, table, in_use, 1, batch_tokens=tokens.to(table.device))
        return split_result(result, self.network.vocab, cache)

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        stored = cache.storage.keys_and_values
        stored[..., to : to + len(slots), :] = stored.index_select(-2, send(slots, stored))

    def timed_forward(self, rows: Rows, cache: Cache) -> Tensor:
        if not self.device.startswith("cuda"):
            started_at = time.perf_counter()
            logits = self.forward(rows, cache)
            synchronize(self.device)
            cache.add_time(time.perf_counter() - started_at)
            return logits
        stream = torch.cuda.current_stream(self.device)
        started = stream.record_event(torch.cuda.Event(enable_timing=True))
        logits = self.forward(rows, cache)
        cache.storage.timers.append((started, stream.record_event(torch.cuda.Event(enable_timing=True))))
        return logits

    def settle(self, cache: Cache) -> None:
        for started, ended in cache.storage.timers:
            if not ended.query():  # Fetching the call's tokens has usually waited already.
                ended.synchronize()
            cache.add_time(started.elapsed_time(ended) / 1000)
        cache.storage.timers.clear()
