"""These kernels multiply rows by a packed matrix, a panel at a time."""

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
"""This record says where a packed matrix lies. One that is absent, as a LoRA may be, has no panels."""
WEIGHTS, LORA_A, LORA_B = range(3)
"""These index `matrices`, the three records of one projection."""
PREFETCH_BYTES = 4096
ROW_BLOCK = 8 * TILE  # A long prompt goes through in blocks whose inputs stay in the L2 cache.
BLOCK_PANELS = BLOCK // PANEL


class Factor(NamedTuple):
    """These are rows to multiply, in two forms. An int8 matrix reads `quantised`, and any other reads `floats`."""

    floats: Array
    """[rows, depth], padded with zeros to whole blocks."""
    quantised: Array
    """[blocks, rows, BLOCK_WORDS]."""


@compiled
def address(array: Array) -> Any:
    return np.int64(array.ctypes.data)


@compiled
def _prefetch_address(panel: int, panel_bytes: int, tile: int, tiles: int) -> int:
    """Return where a tile starts to prefetch.

    Later tiles find the panel in the processor's cache. Each prefetches its share of the next panel, so that memory
    never rests.
    """
    return panel + PREFETCH_BYTES + panel_bytes // tiles * (tiles - 1 + tile)


@compiled
def float_product(
    rows: int, bfloat16: bool, x: int, x_stride: int, panel: int, depth: int, out: int, out_stride: int, add: bool
) -> None:
    """Run `float_tile` over any number of rows, in tiles of nearly equal size. It explains the arguments."""
    tiles, row_bytes = -(-rows // TILE), (2 if bfloat16 else 4) * PANEL
    for tile in range(tiles):
        first, last = rows * tile // tiles, rows * (tile + 1) // tiles
        x_tile, out_tile = x + 4 * first * x_stride, out + 4 * first * out_stride
        ahead, step = _prefetch_address(panel, row_bytes * depth, tile, tiles), -(-row_bytes // tiles)
        float_tile(last - first, bfloat16, x_tile, x_stride, panel, depth, out_tile, out_stride, ahead, step, add)


@compiled
def int8_product(
    rows: int, x: int, strides: tuple[int, ...], panel: int, blocks: int, out: int, out_stride: int, add: bool
) -> None:
    """Run `int8_tile` over any number of rows. `strides` are those of `Factor.quantised`, in bytes."""
    tiles = -(-rows // INT8_TILE)
    for tile in range(tiles):
        first, last = rows * tile // tiles, rows * (tile + 1) // tiles
        x_tile, out_tile = x + first * strides[1], out + 4 * first * out_stride
        ahead, step = _prefetch_address(panel, 4 * PANEL * PANEL_WORDS * blocks, tile, tiles), -(-CACHE_LINE // tiles)
        int8_tile(last - first, x_tile, strides[0], panel, blocks, out_tile, out_stride, ahead, step, add)


@compiled
def panel_product(x: Factor, matrix: Any, panel: int, out: Array, first: int, last: int, add: bool) -> None:
    """Compute one panel's columns of `out` [rows, whole panels], for the rows from `first` up to `last`."""
    rows = last - first
    weights = matrix.address + panel * matrix.panel_bytes
    outputs = address(out) + first * out.strides[0] + 4 * PANEL * panel
    if matrix.format == INT8:
        inputs = address(x.quantised) + first * x.quantised.strides[1]
        blocks = -(-matrix.depth // BLOCK)
        int8_product(rows, inputs, x.quantised.strides, weights, blocks, outputs, out.shape[1], add)
    else:
        inputs = address(x.floats) + first * x.floats.strides[0]
        bfloat16 = matrix.format == BFLOAT16
        float_product(rows, bfloat16, inputs, x.floats.shape[1], weights, matrix.depth, outputs, out.shape[1], add)


@compiled
def project_lora_a(member: Member, x: Factor, matrices: Array, low_rank: Factor, draft_from: int, rows: int) -> None:
    """Write x times the LoRA's A to `low_rank`, for the rows from `draft_from` on. If there are any, it is a stage."""
    lora_a = matrices[LORA_A]
    if lora_a.panels == 0 or draft_from >= rows:
        return
    for block in tasks(member, -(-lora_a.panels // BLOCK_PANELS)):
        for panel in range(block * BLOCK_PANELS, min(lora_a.panels, (block + 1) * BLOCK_PANELS)):
            panel_product(x, lora_a, panel, low_rank.floats, draft_from, rows, np.bool_(False))
        for row in range(draft_from, rows):
            quantise_block(low_rank.floats, row, block, low_rank.quantised)


@compiled
def panel_product_with_lora(
    x: Factor, low_rank: Factor, matrices: Array, panel: int, out: Array, rows: tuple[int, int, int], add: bool
) -> None:
    """Compute one panel, and add `low_rank` times the LoRA's B. `rows` is (first, first that drafts, end)."""
    first, draft_from, last = rows
    panel_product(x, matrices[WEIGHTS], panel, out, first, last, add)
    if matrices[LORA_B].panels > 0 and draft_from < last:
        panel_product(low_rank, matrices[LORA_B], panel, out, max(first, draft_from), last, np.bool_(True))


@compiled
def project(
    member: Member, x: Factor, matrices: Array, low_rank: Factor, draft_from: int, out: Array, add: bool
) -> None:
    """Write x times the weights to `out` [rows, whole panels], or with `add`, add it there.

    The rows from `draft_from` on get the LoRA too, for which `low_rank` is scratch space.
    """
    rows, panels = len(out), matrices[WEIGHTS].panels
    project_lora_a(member, x, matrices, low_rank, draft_from, rows)
    groups = -(-rows // ROW_BLOCK)
    for task in tasks(member, groups * panels):
        group, panel = divmod(task, panels)
        own_rows = rows * group // groups, draft_from, rows * (group + 1) // groups
        panel_product_with_lora(x, low_rank, matrices, panel, out, own_rows, add)
