"""These helpers emit loops in LLVM's own vector types. Each takes llvmlite's `IRBuilder`, and LLVM values.

The inner loops are written that way because no loop that Numba vectorises by itself keeps its sums in registers.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from decoding.engines.cpu.processor import LANES

BYTE, INT16, INT32, INT64, FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
FLOATS, WORDS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)
CACHE_LINE = 64


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`, whose return type is `result`."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def offset(builder: Any, address: Any, index: Any, step: int) -> Any:
    """Return the address `index` steps of `step` bytes further on."""
    return builder.add(address, builder.mul(index, INT64(step)))


def pointer(builder: Any, address: Any, kind: Any, extra: int = 0) -> Any:
    """Return a pointer to the type `kind`, `extra` bytes after an address that is held as an integer."""
    return builder.inttoptr(builder.add(address, INT64(extra)), kind.as_pointer())


def load(builder: Any, address: Any, kind: Any, extra: int = 0) -> Any:
    return builder.load(pointer(builder, address, kind, extra), align=4)


def pick(builder: Any, vector: Any, lanes: Iterable[int], second: Any = None) -> Any:
    """Return a vector of the given lanes. Those of `second` are numbered on from the first vector's."""
    indices = list(lanes)
    return builder.shuffle_vector(vector, second or vector, ir.VectorType(INT32, len(indices))(indices))


def spread(builder: Any, value: Any, count: int = LANES) -> Any:
    """Return a vector with `value` in each of its `count` lanes."""
    alone = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, INT32(0))
    return pick(builder, alone, [0] * count)


def multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, a, b, total)


def prefetch(builder: Any, address: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer(builder, address, BYTE), INT32(0), INT32(3), INT32(1))


def store_sums(builder: Any, sums: list[list[Any]], out: Any, out_stride: Any, add: Any) -> None:
    """Each row's two vectors go to `out`, or are added to what is there."""
    for row, halves in enumerate(sums):
        for half, total in enumerate(halves):
            target = pointer(builder, offset(builder, out, out_stride, 4 * row), FLOATS, 4 * LANES * half)
            result = builder.load(total)
            added = builder.fadd(result, builder.load(target, align=4))
            builder.store(builder.select(add, added, result), target, align=4)


@contextmanager
def rolled_loop(builder: Any, first: int, last: int) -> Iterator[Any]:
    """Emit a loop that stays a loop, and yield its index.

    LLVM would unroll so short a loop, and reorder its sums until they overflow the registers.
    """
    before, body, after = builder.block, builder.append_basic_block("body"), builder.append_basic_block("after")
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(INT64)
    yield index
    following = builder.add(index, INT64(1))
    index.add_incoming(INT64(first), before)
    index.add_incoming(following, builder.block)
    # LLVM requires a loop's metadata to have itself as its first operand.
    metadata = builder.module.add_metadata([body.name, builder.function.name])
    metadata.operands = metadata, builder.module.add_metadata(["llvm.loop.unroll.disable"])
    builder.cbranch(builder.icmp_signed("<", following, INT64(last)), body, after).set_metadata("llvm.loop", metadata)
    builder.position_at_end(after)


def for_each_size(builder: Any, rows: Any, most: int, emit: Callable[[int], None]) -> None:
    """Emit a copy of a loop for each number of rows, since only a fixed number of sums can stay in registers."""
    done = builder.append_basic_block("done")
    switch = builder.switch(rows, done)
    for count in range(1, most + 1):
        block = builder.append_basic_block(f"rows{count}")
        switch.add_case(INT64(count), block)
        builder.position_at_end(block)
        emit(count)
        builder.branch(done)
    builder.position_at_end(done)
