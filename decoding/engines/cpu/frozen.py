"""A frozen network's weights never change, so in training the int8 kernels can do its forward and backward products.

That is about twice as quick as torch's BF16, and three times its float32.
"""

from dataclasses import replace
from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from decoding.engines.cpu.compiling import Array, compiled, entry_point
from decoding.engines.cpu.packing import Packer
from decoding.engines.cpu.processor import PANEL, round_up
from decoding.engines.cpu.products import MATRIX, WEIGHTS, Factor, project
from decoding.engines.cpu.quantising import BLOCK, BLOCK_WORDS, quantise_row
from decoding.engines.cpu.team import Member, new_board, tasks
from decoding.network.transformer import Network


@compiled
def _multiply_on_thread(member: Member, x: Array, quantised: Array, matrices: Array, out: Array) -> None:
    """Do one thread's part of `x` [rows, depth] times the packed matrix, into `out` [rows, whole panels]."""
    for row in tasks(member, len(x)):
        quantise_row(x, row, quantised)
    project(member, Factor(x, quantised), matrices, Factor(x, quantised), len(x), out, np.bool_(False))


@entry_point(parallel=True)
def _multiply(x: Array, quantised: Array, matrices: Array, out: Array, board: Array) -> None:
    threads = len(board) - 1
    if threads == 1:  # A parallel region would wait for threads that have nothing to do.
        _multiply_on_thread(Member(np.int64(0), board), x, quantised, matrices, out)
    else:
        for thread in prange(threads):
            _multiply_on_thread(Member(np.int64(thread), board), x, quantised, matrices, out)


def _linear(inputs: Tensor, matrices: Array, outputs: int) -> Tensor:
    """Return `inputs` [..., depth] times the packed matrix, as [..., outputs]."""
    x = inputs.detach().flatten(0, -2)
    if missing := -x.shape[1] % BLOCK:
        x = torch.nn.functional.pad(x, (0, missing))
    quantised = np.empty((x.shape[1] // BLOCK, len(x), BLOCK_WORDS), np.uint32)
    out = torch.empty(len(x), round_up(outputs, PANEL))
    threads = min(torch.get_num_threads(), numba.get_num_threads())
    _multiply(x.contiguous().numpy(), quantised, matrices, out.numpy(), new_board(threads, stages=2))
    return out[:, :outputs].reshape(*inputs.shape[:-1], outputs)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, matrix: "FrozenMatrix") -> Tensor:
        context.matrix = matrix
        return _linear(inputs, matrix.packed, matrix.shape[0])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _linear(gradient, context.matrix.transposed, context.matrix.shape[1]), None


class FrozenMatrix:
    """This int8 matrix stands in for a tensor [out, in] in `torch.nn.functional.linear`, and nowhere else."""

    def __init__(self, matrix: Tensor, packer: Packer) -> None:
        self.shape = matrix.shape
        self._packer = packer  # It owns the memory that the records point into.
        self.packed, self.transposed = np.zeros((2, 3), MATRIX)
        self.packed[WEIGHTS] = packer.pack(matrix, in_int8=True)
        self.transposed[WEIGHTS] = packer.pack(matrix.T, in_int8=True)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any, keywords: Any = None) -> Tensor:
        assert function is torch.nn.functional.linear
        inputs, matrix = arguments[:2]
        bias = arguments[2] if len(arguments) > 2 else None
        product: Tensor = _Product.apply(inputs, matrix)
        return product if bias is None else product + bias


def frozen(network: Network) -> Network:
    """Return the network with a `FrozenMatrix` for each projection and for the output matrix. The rest is float32."""
    packer = Packer()

    def freeze(weights: Tensor) -> Any:
        return FrozenMatrix(weights, packer) if weights.dim() == 2 else weights.float()

    layers = [{name: freeze(weights) for name, weights in layer.items()} for layer in network.layers]
    head, embedding = freeze(network.read_head()), network.embedding.float()
    return replace(network, embedding=embedding, layers=layers, norm=freeze(network.norm), head=head, map_head=None)
