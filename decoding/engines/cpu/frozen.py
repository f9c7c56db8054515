"""A network for training beside: its weights never change, so the int8 kernels can do their products both ways.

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
from decoding.engines.cpu.processor import PANEL, whole
from decoding.engines.cpu.products import MATRIX, WEIGHTS, Factor, project
from decoding.engines.cpu.quantising import BLOCK, BLOCK_WORDS, quantise_row
from decoding.engines.cpu.team import Member, new_board, tasks
from decoding.network.transformer import Network


@compiled
def _share(member: Member, x: Array, quantised: Array, matrices: Array, out: Array) -> None:
    for row in tasks(member, len(x)):
        quantise_row(x, row, quantised)
    project(member, Factor(x, quantised), matrices, Factor(x, quantised), len(x), out, np.bool_(False))


@entry_point(parallel=True)
def _multiply(x: Array, quantised: Array, matrices: Array, out: Array, board: Array) -> None:
    threads = len(board) - 1
    if threads == 1:  # a parallel region would wait for threads that have nothing to do
        _share(Member(np.int64(0), board), x, quantised, matrices, out)
    else:
        for thread in prange(threads):
            _share(Member(np.int64(thread), board), x, quantised, matrices, out)


def _times(inputs: Tensor, matrices: Array, outputs: int) -> Tensor:
    flat = inputs.detach().flatten(0, -2)
    x = torch.nn.functional.pad(flat, (0, -flat.shape[1] % BLOCK)) if flat.shape[1] % BLOCK else flat
    quantised = np.empty((x.shape[1] // BLOCK, len(x), BLOCK_WORDS), np.uint32)
    out, threads = torch.empty(len(x), whole(outputs, PANEL)), min(torch.get_num_threads(), numba.get_num_threads())
    _multiply(x.contiguous().numpy(), quantised, matrices, out.numpy(), new_board(threads, 2))
    return out[:, :outputs].reshape(*inputs.shape[:-1], outputs)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, matrix: "FrozenMatrix") -> Tensor:
        context.matrix = matrix
        return _times(inputs, matrix.packed, matrix.shape[0])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _times(gradient, context.matrix.transposed, context.matrix.shape[1]), None


class FrozenMatrix:
    """It stands in for a tensor in `torch.nn.functional.linear`, and nowhere else."""

    def __init__(self, matrix: Tensor, packer: Packer) -> None:
        self.shape, self._packer = matrix.shape, packer
        self.packed, self.transposed = np.zeros((2, 3), MATRIX)
        self.packed[WEIGHTS], self.transposed[WEIGHTS] = packer.pack(matrix, True), packer.pack(matrix.T, True)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any, keywords: Any = None) -> Tensor:
        assert function is torch.nn.functional.linear
        inputs, matrix, bias = (*arguments, None)[:3]
        product: Tensor = _Product.apply(inputs, matrix)
        return product if bias is None else product + bias


def frozen(network: Network) -> Network:
    packer = Packer()

    def held(weights: Tensor) -> Any:
        return FrozenMatrix(weights, packer) if weights.dim() == 2 else weights.float()

    layers = [{name: held(weights) for name, weights in layer.items()} for layer in network.layers]
    head, embedding = held(network.read_head()), network.embedding.float()
    return replace(network, embedding=embedding, layers=layers, norm=held(network.norm), head=head, map_head=None)
