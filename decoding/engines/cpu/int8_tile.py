"""The int8 inner loop multiplies up to `INT8_TILE` quantised rows by a panel of `PANEL` columns.

For each block of 64 inputs, a panel holds [16][PANEL] words of four weights, and then the columns' scales. Inside a
block the sums are whole numbers and so exact, whichever instruction adds them up.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from decoding.engines.cpu import simd
from decoding.engines.cpu.processor import INT8_PATH, INT8_TILE, LANES, PANEL, SHORT_SUMS
from decoding.engines.cpu.quantising import BLOCK_WORDS, BYTE_WORDS, RUNS, SCALE, STARTS
from decoding.engines.cpu.simd import BYTE, CACHE_LINE, FLOAT, FLOATS, INT16, INT32, INT64, WORDS

PANEL_WORDS = BYTE_WORDS + 1
"""A panel holds this many words for each block and column: the weights, and their scale."""
_SHORTS = ir.VectorType(INT16, 2 * LANES)
_PAIRS_OF_BYTES, _PAIRS_OF_SHORTS = {
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}[LANES]

Dot = Callable[[Any, Any, Any, Any], Any]
"""A dot takes (builder, sums, weights, inputs). To each sum it adds the four products of the bytes in its word."""


def _as_bytes(builder: Any, words: Any) -> Any:
    return builder.bitcast(words, ir.VectorType(BYTE, 4 * words.type.count))


def _vnni(builder: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    return simd.call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", WORDS, sums, weights, inputs)


def _sdot(builder: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    factors = _as_bytes(builder, weights), _as_bytes(builder, inputs)
    return simd.call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *factors)


def _short(builder: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    """This is the dot of x86 without VNNI. Each half of a word has a 16-bit sum, until `_widened` joins the two."""
    pairs = simd.call(builder, _PAIRS_OF_BYTES, _SHORTS, _as_bytes(builder, weights), _as_bytes(builder, inputs))
    return builder.add(sums, pairs)


def _widened(builder: Any, sums: Any) -> Any:
    return simd.call(builder, _PAIRS_OF_SHORTS, WORDS, sums, _SHORTS([1] * 2 * LANES)) if SHORT_SUMS else sums


def _portable(builder: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    """This is the dot of a processor that has no instruction for multiplying bytes."""
    wide = ir.VectorType(INT16, 4 * LANES)
    products = builder.mul(*(builder.sext(_as_bytes(builder, words), wide) for words in (weights, inputs)))
    for byte in range(4):
        sums = builder.add(sums, builder.sext(simd.pick(builder, products, range(byte, 4 * LANES, 4)), WORDS))
    return sums


def _by_halves(dot: Dot) -> Dot:
    """Return a dot over whole vectors, from one whose instruction is half as wide."""

    def both(builder: Any, *vectors: Any) -> Any:
        halves = range(LANES // 2), range(LANES // 2, LANES)
        low, high = (dot(builder, *(simd.pick(builder, vector, half) for vector in vectors)) for half in halves)
        return simd.pick(builder, low, range(LANES), high)

    return both


DOTS: dict[str, Dot] = {
    "AVX-512 VNNI": _vnni,
    "AVX-VNNI": _vnni,
    "AVX-512": _short,
    "AVX2": _short,
    "Arm sdot": _by_halves(_sdot),
    "portable": _portable,
}


def _emit_tile(builder: Any, rows: int, arguments: Any) -> None:
    """Emit the loop for exactly `rows` rows. `counts` are the integer sums of one block, and `sums` the floats."""
    x, block_stride, panel, blocks, out, out_stride, first_ahead, ahead_step, add = arguments
    sums = [[cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(2)] for _ in range(rows)]
    counting = _SHORTS if SHORT_SUMS else WORDS
    counts = [[cgutils.alloca_once(builder, counting) for _ in range(2)] for _ in range(rows)]
    ahead = cgutils.alloca_once_value(builder, first_ahead)

    def next_columns(weights: Any, word: Any, kind: Any) -> list[Any]:
        """Load one word of each of the panel's columns, as two vectors, and prefetch as much again."""
        for _ in range(4 * PANEL // CACHE_LINE):
            simd.prefetch(builder, builder.load(ahead))
            builder.store(builder.add(builder.load(ahead), ahead_step), ahead)
        start = simd.offset(builder, weights, word, 4 * PANEL)
        return [simd.load(builder, start, kind, 4 * LANES * half) for half in range(2)]

    def of_row(inputs: Any, row: int, word: int, kind: Any) -> Any:
        return simd.load(builder, inputs, kind, 4 * (BLOCK_WORDS * row + word))

    def add_up(weights: Any, inputs: Any, run: int) -> list[list[Any]]:
        """Return each row's two vectors of integer sums over one run of a block."""
        for row in range(rows):
            start = simd.spread(builder, of_row(inputs, row, STARTS + run, INT32))
            for count in counts[row]:
                builder.store(builder.bitcast(start, counting), count)
        with simd.rolled_loop(builder, BYTE_WORDS * run // RUNS, BYTE_WORDS * (run + 1) // RUNS) as word:
            columns = next_columns(weights, word, WORDS)
            for row in range(rows):
                four = simd.spread(builder, of_row(simd.offset(builder, inputs, word, 4), row, 0, INT32))
                for count, column in zip(counts[row], columns, strict=True):
                    builder.store(DOTS[INT8_PATH](builder, builder.load(count), column, four), count)
        return [[_widened(builder, builder.load(count)) for count in of_one_row] for of_one_row in counts]

    with cgutils.for_range(builder, blocks) as block:
        weights = simd.offset(builder, panel, block.index, 4 * PANEL * PANEL_WORDS)
        inputs = builder.add(x, builder.mul(block.index, block_stride))
        runs = [add_up(weights, inputs, run) for run in range(RUNS)]
        scales = next_columns(weights, INT64(SCALE), FLOATS)
        for row in range(rows):
            row_scale = simd.spread(builder, of_row(inputs, row, SCALE, FLOAT))
            for half, (total, scale) in enumerate(zip(sums[row], scales, strict=True)):
                exact = builder.sitofp(reduce(builder.add, (run[row][half] for run in runs)), FLOATS)
                factor = builder.fmul(scale, row_scale)
                builder.store(simd.multiply_add(builder, exact, factor, builder.load(total)), total)
    simd.store_sums(builder, sums, out, out_stride, add)


@intrinsic
def int8_tile(
    typing: Any,
    rows: Any,
    x: Any,
    block_stride: Any,
    panel: Any,
    blocks: Any,
    out: Any,
    out_stride: Any,
    ahead: Any,
    ahead_step: Any,
    add: Any,
) -> Any:
    """Do what `float_tile` does, for quantised rows `x` [blocks, rows, BLOCK_WORDS] and an int8 panel.

    `block_stride` is in bytes, and `ahead` moves on once for each cache line of the panel.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        simd.for_each_size(builder, arguments[0], INT8_TILE, lambda size: _emit_tile(builder, size, arguments[1:]))
        return context.get_dummy_value()

    return types.void(*[types.int64] * 9, types.boolean), generate
