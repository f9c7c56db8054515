"""Rows times a packed matrix, a panel at a time."""

from typing import Any, NamedTuple

import numpy as np

from decoding.engines.cpu.compiling import Array, compiled
from decoding.engines.cpu.float_tile import float_tile
from decoding.engines.cpu.int8_tile import PANEL_WORDS, int8_tile
from decoding.engines.cpu.processor import INT8_TILE, PANEL, TILE
from decoding.engines.cpu.quantising import BLOCK, quantise_block
from decoding.engines.cpu.simd import CACHE_LINE
from decoding.engines.cpu.team import Member, tasks

FLOAT32, BFLOAT16, INT8 = range(3)
MATRIX = np.dtype([(name, np.int64) for name in ("address", "panels", "panel_bytes", "depth", "format")])
"""Where a packed matrix lies. One that is absent, as a LoRA may be, has no panels."""
WEIGHTS, LORA_A, LORA_B = range(3)
"""The matrices of one projection."""
PREFETCH_BYTES = 4096
ROW_BLOCK = 8 * TILE  # a long prompt goes through in blocks whose inputs stay in the L2 cache
BLOCK_PANELS = BLOCK // PANEL


class Factor(NamedTuple):
    """Rows to multiply, padded with zeros to whole blocks. An int8 matrix reads `quantised`, and any other `floats`."""

    floats: Array
    quantised: Array


@compiled
def address(array: Array) -> Any:
    return np.int64(array.ctypes.data)


@compiled
def _ahead(panel: int, panel_bytes: int, tile: int, tiles: int) -> int:
    """Later tiles find the panel in the cache. Each prefetches its share of the next, so that memory never rests."""
    return panel + PREFETCH_BYTES + panel_bytes // tiles * (tiles - 1 + tile)


@compiled
def float_product(
    rows: int, bfloat16: bool, x: int, x_stride: int, panel: int, depth: int, out: int, out_stride: int, add: bool
) -> None:
    tiles, row_bytes = -(-rows // TILE), (2 if bfloat16 else 4) * PANEL
    for tile in range(tiles):
        first, last = rows * tile // tiles, rows * (tile + 1) // tiles
        x_tile, out_tile = x + 4 * first * x_stride, out + 4 * first * out_stride
        ahead, step = _ahead(panel, row_bytes * depth, tile, tiles), -(-row_bytes // tiles)
        float_tile(last - first, bfloat16, x_tile, x_stride, panel, depth, out_tile, out_stride, ahead, step, add)


@compiled
def int8_product(
    rows: int, x: int, strides: tuple[int, ...], panel: int, blocks: int, out: int, out_stride: int, add: bool
) -> None:
    tiles = -(-rows // INT8_TILE)
    for tile in range(tiles):
        first, last = rows * tile // tiles, rows * (tile + 1) // tiles
        x_tile, out_tile = x + first * strides[1], out + 4 * first * out_stride
        ahead, step = _ahead(panel, 4 * PANEL * PANEL_WORDS * blocks, tile, tiles), -(-CACHE_LINE // tiles)
        int8_tile(last - first, x_tile, strides[0], panel, blocks, out_tile, out_stride, ahead, step, add)


@compiled
def panel_product(x: Factor, matrix: Any, panel: int, out: Array, first: int, last: int, add: bool) -> None:
    """Rows first..last of one panel's columns of `out`."""
    weights, rows = matrix.address + panel * matrix.panel_bytes, last - first
    outputs = address(out) + first * out.strides[0] + 4 * PANEL * panel
    if matrix.format == INT8:
        inputs, blocks = address(x.quantised) + first * x.quantised.strides[1], -(-matrix.depth // BLOCK)
        int8_product(rows, inputs, x.quantised.strides, weights, blocks, outputs, out.shape[1], add)
    else:
        inputs, narrow = address(x.floats) + first * x.floats.strides[0], matrix.format == BFLOAT16
        float_product(rows, narrow, inputs, x.floats.shape[1], weights, matrix.depth, outputs, out.shape[1], add)


@compiled
def lower_rank(member: Member, x: Factor, matrices: Array, low_rank: Factor, draft_from: int, rows: int) -> None:
    """The LoRA's first half, for the rows from `draft_from` on. It is a stage of its own, if there is any to do."""
    lora_a = matrices[LORA_A]
    if lora_a.panels == 0 or draft_from >= rows:
        return
    for block in tasks(member, -(-lora_a.panels // BLOCK_PANELS)):
        for panel in range(block * BLOCK_PANELS, min(lora_a.panels, (block + 1) * BLOCK_PANELS)):
            panel_product(x, lora_a, panel, low_rank.floats, draft_from, rows, np.bool_(False))
        for row in range(draft_from, rows):
            quantise_block(low_rank.floats, row, block, low_rank.quantised)


@compiled
def adapted_product(
    x: Factor, low_rank: Factor, matrices: Array, panel: int, out: Array, rows: tuple[int, int, int], add: bool
) -> None:
    """One panel, with the LoRA's second half. `rows` are the first, the first that drafts, and the end."""
    first, draft_from, last = rows
    panel_product(x, matrices[WEIGHTS], panel, out, first, last, add)
    if matrices[LORA_B].panels > 0 and draft_from < last:
        panel_product(low_rank, matrices[LORA_B], panel, out, max(first, draft_from), last, np.bool_(True))


@compiled
def project(
    member: Member, x: Factor, matrices: Array, low_rank: Factor, draft_from: int, out: Array, add: bool
) -> None:
    """out (+)= x times the weights, and for the rows from `draft_from` on, times the LoRA too."""
    rows, panels = len(out), matrices[WEIGHTS].panels
    lower_rank(member, x, matrices, low_rank, draft_from, rows)
    groups = -(-rows // ROW_BLOCK)
    for task in tasks(member, groups * panels):
        group, panel = divmod(task, panels)
        own_rows = rows * group // groups, draft_from, rows * (group + 1) // groups
        adapted_product(x, low_rank, matrices, panel, out, own_rows, add)
