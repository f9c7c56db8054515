"""Attention reads a cache whose keys are panels of slots and whose values are panels of features.

That makes both of its products the same inner loop as a projection's.
"""

from typing import Any

import numpy as np

from decoding.engines.cpu.arithmetic import F32, exact_sum, exp, largest
from decoding.engines.cpu.compiling import Array, compiled
from decoding.engines.cpu.processor import PANEL, TILE
from decoding.engines.cpu.products import address, float_product
from decoding.engines.cpu.team import Member, tasks

SEES, GROUP_START, GROUP_END, SKIPS = range(4)
"""These index `bounds` [4, rows], which holds the four numbers of core/rows.py, counted in slots of the cache."""


@compiled
def _fill_masked(scores: Array, bounds: Array, row: int, value: Any) -> None:
    """Write `value` to each entry of `scores` [slots] that `row` may not see."""
    slot, skips = bounds[GROUP_START, row], bounds[SKIPS, row]
    for masked in range(bounds[SEES, row], slot):
        scores[masked] = value
    while skips:
        if skips & 1:
            scores[slot] = value
        skips, slot = skips >> 1, slot + 1
    for masked in range(bounds[GROUP_END, row], len(scores)):
        scores[masked] = value


@compiled
def _masked_softmax(scores: Array, bounds: Array, row: int) -> None:
    """Turn `scores` [slots] into weights, in place. What the row may not see becomes exactly 0, and changes no sum."""
    _fill_masked(scores, bounds, row, F32(-1e30))
    peak = largest(scores)
    for i in range(len(scores)):
        scores[i] = exp(scores[i] - peak)
    _fill_masked(scores, bounds, row, F32(0))
    scale = F32(1 / exact_sum(scores))
    for i in range(len(scores)):
        scores[i] *= scale


@compiled
def attend(
    member: Member, qkv: Array, keys: Array, values: Array, bounds: Array, heads: int, scratch: Array, out: Array
) -> None:
    """Run one layer's attention, as one stage. A task is one tile of rows, for one head of one sequence.

    `qkv` is [batch * rows, features], and each row begins with its queries, already rotated and scaled.
    `keys` is [batch, kv_heads, panels of slots, head_dim, PANEL].
    `values` is [batch, kv_heads, panels of features, slots, PANEL].
    `scratch` is this thread's own [TILE, slots + PANEL]. It holds a tile's scores, and after them a panel of results.
    `out` is [batch * rows, at least heads * head_dim].
    """
    dim, length = keys.shape[3], bounds.shape[1]
    as_bfloat16 = add = np.bool_(False)
    tiles = -(-length // TILE)
    scores, stride = address(scratch), scratch.shape[1]
    results_column = stride - PANEL
    for task in tasks(member, len(keys) * heads * tiles):
        sequence, head, tile = task // (heads * tiles), task // tiles % heads, task % tiles
        kv_head = head * keys.shape[1] // heads
        first, last = length * tile // tiles, length * (tile + 1) // tiles
        rows = last - first
        first_in_batch = sequence * length + first
        span = 0
        for row in range(first, last):
            span = max(span, bounds[GROUP_END, row])
        queries = address(qkv[first_in_batch]) + 4 * head * dim
        for panel in range(-(-span // PANEL)):
            target = scores + 4 * PANEL * panel
            slots = address(keys[sequence, kv_head, panel])
            float_product(rows, as_bfloat16, queries, qkv.shape[1], slots, dim, target, stride, add)
        for row in range(rows):
            _masked_softmax(scratch[row, :span], bounds, first + row)
        for panel in range(values.shape[2]):
            features = address(values[sequence, kv_head, panel])
            float_product(rows, as_bfloat16, scores, stride, features, span, scores + 4 * results_column, stride, add)
            for row in range(rows):
                results = scratch[row, results_column:]
                destination = out[first_in_batch + row, head * dim + PANEL * panel : (head + 1) * dim]
                for i in range(min(PANEL, len(destination))):
                    destination[i] = results[i]
