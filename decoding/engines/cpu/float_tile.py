"""The float32 inner loop multiplies up to `TILE` rows by a panel of `PANEL` columns, and reads each weight once.

A panel is [depth][PANEL] float32, or [depth][LANES] pairs of BF16 that are widened in registers: column j in the low
half of a word and column j + LANES in the high half. Each sum is added up in the same order however many rows there
are.
"""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from decoding.engines.cpu import simd
from decoding.engines.cpu.processor import LANES, PANEL, TILE
from decoding.engines.cpu.simd import FLOAT, FLOATS, WORDS


def _emit_tile(builder: Any, rows: int, bfloat16: bool, arguments: Any) -> None:
    """Emit the loop for exactly `rows` rows. Each row has two vectors of sums, one for each half of the panel."""
    x, x_stride, panel, depth, out, out_stride, ahead, ahead_step, add = arguments
    sums = [[cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(2)] for _ in range(rows)]
    inputs = [simd.pointer(builder, simd.offset(builder, x, x_stride, 4 * row), FLOAT) for row in range(rows)]
    with cgutils.for_range(builder, depth) as loop:
        weights = simd.offset(builder, panel, loop.index, 4 * (LANES if bfloat16 else PANEL))
        simd.prefetch(builder, builder.add(ahead, builder.mul(loop.index, ahead_step)))
        if bfloat16:
            pairs = simd.load(builder, weights, WORDS)
            # A BF16 number is the high half of its float32. As a word, -65536 is 0xFFFF0000.
            halves = [builder.shl(pairs, WORDS([16] * LANES)), builder.and_(pairs, WORDS([-65536] * LANES))]
            columns = [builder.bitcast(half, FLOATS) for half in halves]
        else:
            columns = [simd.load(builder, weights, FLOATS, 4 * LANES * half) for half in range(2)]
        for row in range(rows):
            value = simd.spread(builder, builder.load(builder.gep(inputs[row], [loop.index])))
            for total, column in zip(sums[row], columns, strict=True):
                builder.store(simd.multiply_add(builder, value, column, builder.load(total)), total)
    simd.store_sums(builder, sums, out, out_stride, add)


@intrinsic
def float_tile(
    typing: Any,
    rows: Any,
    bfloat16: Any,
    x: Any,
    x_stride: Any,
    panel: Any,
    depth: Any,
    out: Any,
    out_stride: Any,
    ahead: Any,
    ahead_step: Any,
    add: Any,
) -> Any:
    """Write x [rows, depth] @ panel [depth, PANEL] to `out` [rows, PANEL], or with `add`, add it there.

    Arrays are given by address, and strides in floats. Meanwhile it prefetches from the address `ahead`, which moves on
    by `ahead_step` bytes for each row of the panel.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count, is_bfloat16, *rest = arguments
        with builder.if_else(is_bfloat16) as (narrow, wide):
            with narrow:
                simd.for_each_size(builder, count, TILE, lambda size: _emit_tile(builder, size, True, rest))
            with wide:
                simd.for_each_size(builder, count, TILE, lambda size: _emit_tile(builder, size, False, rest))
        return context.get_dummy_value()

    return types.void(types.int64, types.boolean, *[types.int64] * 8, types.boolean), generate
