"""Floats become int8 in the same way for a row of weights and for a row of a call.

A row is cut into blocks of 64, and each block gets a scale of its own. One large value would make that scale coarse
for all of its neighbours, so the block is first rotated with a Hadamard matrix, which spreads that value over all 64
places. Weights and inputs get the same rotation, so their product is unchanged.

Where sums are kept in 16 bits, the scale is also coarse enough that none can overflow. That costs about 0.4 of a bit.

Nothing depends on another row. That is why every lane computes the very bits that plain decoding does.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from decoding.engines.cpu import simd
from decoding.engines.cpu.compiling import Array, compiled, entry_point
from decoding.engines.cpu.processor import SHORT_SUMS, WEIGHT_BIAS
from decoding.engines.cpu.simd import BYTE, FLOAT, INT16, INT32

BLOCK = 64
BYTE_WORDS = BLOCK // 4
RUNS = 2 if SHORT_SUMS else 1
"""A block is added up in this many runs of words. With short sums, a run has one sum for each half of a word."""
SCALE, STARTS, BLOCK_WORDS = BYTE_WORDS, BYTE_WORDS + 1, BYTE_WORDS + 1 + RUNS
"""A quantised block holds its 64 bytes, their float32 scale, and each run's starting sum. These count words."""
LONGEST_SHORT_RUN = 179
"""A dot product is at most the product of two lengths. Rounding adds up to 2 to each, and 181 ** 2 fits in 16 bits."""
_FLOATS, _INTS, _BYTES = (ir.VectorType(kind, BLOCK) for kind in (FLOAT, INT32, BYTE))
_ROUNDER = 1.5 * 2**23  # Adding this leaves the nearest whole number in a float's lowest bits.


def _rotated(builder: Any, values: Any) -> Any:
    """Apply the fast Hadamard transform. It also makes the block's norm 8 times as large, which the scale undoes."""
    for distance in (1, 2, 4, 8, 16, 32):
        signs = _FLOATS([-1.0 if lane & distance else 1.0 for lane in range(BLOCK)])
        partners = simd.pick(builder, values, [lane ^ distance for lane in range(BLOCK)])
        values = builder.fadd(partners, builder.fmul(values, signs))
    return values


def _largest_magnitude(builder: Any, values: Any) -> Any:
    magnitudes = simd.call(builder, f"llvm.fabs.v{values.type.count}f32", values.type, values)
    while half := magnitudes.type.count // 2:
        low, high = simd.pick(builder, magnitudes, range(half)), simd.pick(builder, magnitudes, range(half, 2 * half))
        magnitudes = builder.select(builder.fcmp_ordered(">", low, high), low, high)
    return builder.extract_element(magnitudes, INT32(0))


def _folded(builder: Any, add: Any, values: Any, distances: tuple[int, ...]) -> Any:
    """For each distance in turn, add the lanes that lie so far apart, which halves their number."""
    for distance in distances:
        low = [lane for lane in range(values.type.count) if not lane & distance]
        values = add(simd.pick(builder, values, low), simd.pick(builder, values, [lane + distance for lane in low]))
    return values


def _by_short_sum(builder: Any, add: Any, values: Any) -> Any:
    """Return four totals, each over the 16 places that go into one short sum."""
    return _folded(builder, add, values, (16, 8, 4, 1))


def _peak(builder: Any, values: Any) -> Any:
    """Return the magnitude that becomes 127."""
    peak = _largest_magnitude(builder, values)
    if SHORT_SUMS:
        # The instruction adds two neighbours' products, each with a weight of up to 255, and clips at 16 bits.
        neighbours = _largest_magnitude(builder, _folded(builder, builder.fadd, values, (1,)))
        squares = _largest_magnitude(builder, _by_short_sum(builder, builder.fadd, builder.fmul(values, values)))
        length = builder.fmul(simd.call(builder, "llvm.sqrt.f32", FLOAT, squares), FLOAT(127 / LONGEST_SHORT_RUN))
        for other in (neighbours, length):
            peak = builder.select(builder.fcmp_ordered(">", other, peak), other, peak)
    return builder.fadd(peak, FLOAT(1e-20))  # A block may be all zeros.


def _starts(builder: Any, rounded: Any) -> Any:
    """Return the starting sums, which undo `WEIGHT_BIAS`. A short sum may wrap on its way, since it ends in range."""
    if SHORT_SUMS:
        totals = _by_short_sum(builder, builder.add, builder.sext(rounded, ir.VectorType(INT16, BLOCK)))
        return builder.mul(totals, totals.type([-WEIGHT_BIAS] * 4))
    total = simd.call(builder, f"llvm.vector.reduce.add.v{BLOCK}i32", INT32, builder.sext(rounded, _INTS))
    return builder.mul(total, INT32(-WEIGHT_BIAS))


@intrinsic
def _quantise_block(typing: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _rotated(builder, simd.load(builder, arguments[0], _FLOATS))
        peak = _peak(builder, values)
        stretched = builder.fmul(values, simd.spread(builder, builder.fdiv(FLOAT(127), peak), BLOCK))
        rounded = builder.trunc(builder.bitcast(builder.fadd(stretched, _FLOATS([_ROUNDER] * BLOCK)), _INTS), _BYTES)
        scale = builder.fdiv(peak, FLOAT(127 * 8))
        for word, value in ((0, rounded), (SCALE, scale), (STARTS, _starts(builder, rounded))):
            builder.store(value, simd.pointer(builder, arguments[1], value.type, 4 * word), align=4)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), generate


@compiled
def quantise_block(x: Array, row: int, block: int, quantised: Array) -> None:
    """Quantise one block of one row of `x` [rows, blocks * BLOCK], into `quantised` [blocks, rows, BLOCK_WORDS]."""
    source = np.int64(x.ctypes.data) + row * x.strides[0] + 4 * BLOCK * block
    _quantise_block(source, np.int64(quantised.ctypes.data) + block * quantised.strides[0] + row * quantised.strides[1])


@compiled
def quantise_row(x: Array, row: int, quantised: Array) -> None:
    for block in range(x.shape[1] // BLOCK):
        quantise_block(x, row, block, quantised)


@entry_point()
def quantise(x: Array) -> Array:
    """Return `x` [rows, blocks * BLOCK] in int8, as [blocks, rows, BLOCK_WORDS]."""
    quantised = np.empty((x.shape[1] // BLOCK, len(x), BLOCK_WORDS), np.uint32)
    for row in range(len(x)):
        quantise_row(x, row, quantised)
    return quantised
