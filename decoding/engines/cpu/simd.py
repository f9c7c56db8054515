"""The one inner loop: up to `TILE` rows times a panel of `PANEL` columns, reading each weight once.

It is written in LLVM's portable vector types, because no loop that Numba vectorises by itself keeps the sums in
registers. A panel is [depth][PANEL] float32, or [depth][LANES] pairs of BF16 that are widened in registers: column
j in the low half of a word and column j + LANES in the high half. Sums are float32, and each is added up in the
same order however many rows there are.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_FEATURES = numba.config.CPU_FEATURES
_AVX512 = "+avx512f" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)
LANES = 16 if _AVX512 else 8
PANEL = 2 * LANES
TILE = 12 if _AVX512 else 6  # two sums a row must fit in 32 or 16 registers

_INT32, _INT64, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_FLOATS, _WORDS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT32, LANES)


def _emit_tile(builder: Any, rows: int, bfloat16: bool, arguments: Any) -> None:
    x, x_stride, panel, depth, out, out_stride, ahead, ahead_step, add = arguments
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_FLOATS, [_FLOATS] * 3), f"llvm.fmuladd.v{LANES}f32"
    )
    byte_pointer = ir.IntType(8).as_pointer()
    prefetch = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.VoidType(), [byte_pointer, *[_INT32] * 3]), "llvm.prefetch.p0"
    )

    def offset(address: Any, index: Any, step: int) -> Any:
        return builder.add(address, builder.mul(index, _INT64(step)))

    def pointer(address: Any, kind: Any, extra: int = 0) -> Any:
        return builder.inttoptr(builder.add(address, _INT64(extra)), kind.as_pointer())

    sums = [[cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(2)] for _ in range(rows)]
    inputs = [builder.inttoptr(offset(x, x_stride, 4 * row), _FLOAT.as_pointer()) for row in range(rows)]
    with cgutils.for_range(builder, depth) as loop:
        weights = offset(panel, loop.index, 4 * (LANES if bfloat16 else PANEL))
        wanted_later = pointer(builder.add(ahead, builder.mul(loop.index, ahead_step)), ir.IntType(8))
        builder.call(prefetch, [wanted_later, _INT32(0), _INT32(3), _INT32(1)])
        if bfloat16:
            pairs = builder.load(pointer(weights, _WORDS), align=4)
            halves = [builder.shl(pairs, _WORDS([16] * LANES)), builder.and_(pairs, _WORDS([-65536] * LANES))]
            columns = [builder.bitcast(half, _FLOATS) for half in halves]
        else:
            columns = [builder.load(pointer(weights, _FLOATS, 4 * LANES * half), align=4) for half in range(2)]
        for row in range(rows):
            value = builder.load(builder.gep(inputs[row], [loop.index]))
            first = builder.insert_element(_FLOATS(ir.Undefined), value, _INT32(0))
            spread = builder.shuffle_vector(first, _FLOATS(ir.Undefined), _WORDS(None))
            for total, column in zip(sums[row], columns, strict=True):
                builder.store(builder.call(multiply_add, [spread, column, builder.load(total)]), total)
    for row in range(rows):
        for half, total in enumerate(sums[row]):
            target = pointer(offset(out, out_stride, 4 * row), _FLOATS, 4 * LANES * half)
            result = builder.load(total)
            added = builder.fadd(result, builder.load(target, align=4))
            builder.store(builder.select(add, added, result), target, align=4)


@intrinsic
def tile_product(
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
    """out (+)= x @ panel. Arrays are given by address, and strides in floats.

    Meanwhile it prefetches from the address `ahead`, which moves on by `ahead_step` bytes for each row of the panel.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        done = builder.append_basic_block("done")
        variant = builder.add(builder.shl(arguments[0], _INT64(1)), builder.zext(arguments[1], _INT64))
        switch = builder.switch(variant, done)
        for count in range(1, TILE + 1):
            for narrow in (False, True):
                block = builder.append_basic_block(f"rows{count}")
                switch.add_case(_INT64(2 * count + narrow), block)
                builder.position_at_end(block)
                _emit_tile(builder, count, narrow, arguments[2:])
                builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.void(types.int64, types.boolean, *[types.int64] * 8, types.boolean), generate


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    """2 ** exponent as float32, for a whole float32 exponent from -126 to 127."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], _INT32), _INT32(127))
        return builder.bitcast(builder.shl(biased, _INT32(23)), _FLOAT)

    return types.float32(types.float32), generate
