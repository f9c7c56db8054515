"""Packing lays weights out in panels for the kernels, one matrix at a time."""

import numpy as np
import torch
from torch import Tensor

from decoding.engines.cpu.compiling import Array
from decoding.engines.cpu.int8_tile import PANEL_WORDS
from decoding.engines.cpu.processor import LANES, PANEL, WEIGHT_BIAS, round_up
from decoding.engines.cpu.products import BFLOAT16, FLOAT32, INT8, MATRIX
from decoding.engines.cpu.quantising import BLOCK, BYTE_WORDS, quantise
from decoding.engines.cpu.simd import CACHE_LINE

PANELS_AT_ONCE = 8  # A few panels are packed at a time, so that no large matrix is ever copied whole.
SLAB_WORDS = 2**24  # NumPy asks Linux for huge pages only for large arrays, and they make reading quicker.


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> Array:
    """Return zeros that begin on a cache line. `dtype` must be four bytes wide."""
    size = 4 * int(np.prod(shape))
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def _lossless_format(matrix: Tensor) -> int:
    """Return the narrower of the two float formats that holds `matrix` [out, in] exactly."""
    parts = matrix.split(PANELS_AT_ONCE * PANEL)
    fits = matrix.dtype == torch.bfloat16 or all(torch.equal(part.bfloat16().to(part.dtype), part) for part in parts)
    return BFLOAT16 if fits else FLOAT32


def _write_panels(rows: Tensor, kind: int, target: Array) -> None:
    """Write a matrix's `rows` [at most panels * PANEL, depth] to `target` [panels, words], in the format `kind`."""
    panels = len(target)
    depth = round_up(rows.shape[1], BLOCK) if kind == INT8 else rows.shape[1]
    rows = torch.nn.functional.pad(rows, (0, depth - rows.shape[1], 0, panels * PANEL - len(rows)))
    if kind == INT8:
        blocks = quantise(rows.float().contiguous().numpy())
        blocks[:, :, :BYTE_WORDS] ^= 0x01010101 * WEIGHT_BIAS  # Flipping a byte's top bit adds 128 to it.
        by_panel = blocks.reshape(len(blocks), panels, PANEL, -1)[..., :PANEL_WORDS]
        target.reshape(panels, -1, PANEL_WORDS, PANEL)[:] = by_panel.transpose(1, 0, 3, 2)
    elif kind == BFLOAT16:
        halves = rows.bfloat16().view(torch.uint16).numpy().reshape(panels, 2, LANES, depth).astype(np.uint32)
        target.reshape(panels, depth, LANES)[:] = (halves[:, 0] | halves[:, 1] << 16).transpose(0, 2, 1)
    else:
        columns = rows.float().numpy().reshape(panels, PANEL, depth).transpose(0, 2, 1)
        target.view(np.float32).reshape(panels, depth, PANEL)[:] = columns


class Packer:
    """A packer owns the memory that its records point into, so it must live as long as they do."""

    def __init__(self) -> None:
        self._slabs: list[Array] = []
        self._free = aligned_zeros((0,), np.uint32)

    def pack(self, matrix: Tensor, in_int8: bool = False) -> Array:
        """Pack `matrix` [out, in], and return its `MATRIX` record. Unless it is quantised, it is kept exactly."""
        outputs, depth = matrix.shape
        kind = INT8 if in_int8 else _lossless_format(matrix)
        words_in_a_panel = {
            INT8: round_up(depth, BLOCK) // BLOCK * PANEL_WORDS * PANEL,
            BFLOAT16: depth * LANES,
            FLOAT32: depth * PANEL,
        }
        panels = self._allocate(round_up(outputs, PANEL) // PANEL, words_in_a_panel[kind])
        for first in range(0, len(panels), PANELS_AT_ONCE):
            last = first + PANELS_AT_ONCE
            _write_panels(matrix[first * PANEL : last * PANEL], kind, panels[first:last])
        return np.array((panels.ctypes.data, len(panels), panels[0].nbytes, depth, kind), MATRIX)

    def _allocate(self, panels: int, words: int) -> Array:
        """Return [panels, words] of zeros, cut from the present slab or from a new one."""
        needed = round_up(panels * words, CACHE_LINE // 4)
        if needed > len(self._free):  # Pages that are never written cost no memory.
            self._free = aligned_zeros((max(needed, SLAB_WORDS),), np.uint32)
            self._slabs.append(self._free)
        taken, self._free = self._free[: panels * words], self._free[needed:]
        return taken.reshape(panels, words)
