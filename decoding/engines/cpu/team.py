"""Threads share a call's work inside one parallel region, by work stealing.

Every thread runs the whole forward pass, as a series of stages. In each stage it takes tasks from its own share, and
then from the others' shares, so a slow core does less. It moves on once all the stage's tasks are done. It waits for
tasks and never for threads, so one that starts late, or never, holds nobody up.
"""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba.core import types
from numba.extending import intrinsic

from decoding.engines.cpu import simd
from decoding.engines.cpu.compiling import Array, compiled
from decoding.engines.cpu.simd import INT64

SPINS_BEFORE_RESTING = 10_000  # A wait longer than this means that another thread has lost its core.
STAGE, FIRST_COUNTER = 0, 8
"""These are columns of the board: a thread's present stage, and its counter for stage 0."""
PADDING = 8  # This puts a cache line between one thread's counters and the next's.

_sleep = ctypes.CDLL("kernel32").Sleep if sys.platform == "win32" else ctypes.CDLL(None).usleep
binding.add_symbol("packed_ss_sleep", ctypes.cast(_sleep, ctypes.c_void_p).value)
_rest: Any = types.ExternalFunction("packed_ss_sleep", types.void(types.uint32))


class Member(NamedTuple):
    """A member is one thread's view of the team: its own number, and the counters that all share."""

    thread: int | np.int64
    board: Array
    """[threads + 1, columns]. A thread's row holds its stage, and the tasks taken from its share in each stage.

    The last row counts the tasks that are done.
    """


def new_board(threads: int, stages: int) -> Array:
    return np.zeros((threads + 1, FIRST_COUNTER + stages + PADDING), np.int64)


@intrinsic
def _fetch_and_add(typing: Any, address: Any, amount: Any) -> Any:
    """Add to the int64 at `address` atomically, and return what it held before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", simd.pointer(builder, arguments[0], INT64), arguments[1], "acq_rel")

    return types.int64(types.int64, types.int64), generate


@intrinsic
def _fetch(typing: Any, address: Any) -> Any:
    """Read the int64 at `address` atomically, as one turn of a spin-wait."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if binding.get_process_triple().startswith("x86"):  # A pause leaves the core to its other hardware thread.
            simd.call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        return builder.load_atomic(simd.pointer(builder, arguments[0], INT64), "acquire", 8)

    return types.int64(types.int64), generate


@compiled
def tasks(member: Member, count: int) -> Iterator[int]:
    """Yield this thread's part of a stage of `count` tasks. It ends when all are done, by whichever thread."""
    thread, board = member.thread, member.board
    threads = len(board) - 1
    # This is the address of thread 0's counter for this stage. A counter takes 8 bytes.
    counters = np.int64(board.ctypes.data) + 8 * (FIRST_COUNTER + board[thread, STAGE])
    taken = 0
    board[thread, STAGE] += 1
    for turn in range(threads):
        owner = (thread + turn) % threads
        first, stop = -(-count * owner // threads), -(-count * (owner + 1) // threads)
        while first < stop:
            task = first + _fetch_and_add(counters + owner * board.strides[0], 1)
            if task >= stop:
                break
            taken += 1
            yield task
    finished = counters + threads * board.strides[0]
    spins = 0
    done = _fetch_and_add(finished, taken) + taken
    while done < count:
        done = _fetch(finished)
        spins += 1
        if spins > SPINS_BEFORE_RESTING:
            _rest(0)
