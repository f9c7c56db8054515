"""Check the kernels that this process compiles, and print which int8 instructions they use.

It is a program because the path is fixed at import: tests run it as other x86 processors, and scripts/checks/arm.sh
under an emulator. With --whole it also checks a whole forward pass, which takes longer to compile.
"""

import sys
from dataclasses import replace

import numpy as np
import torch
from numba import njit
from scipy.linalg import hadamard

from decoding.engines.cpu.engine import CpuEngine
from decoding.engines.cpu.packing import Packer
from decoding.engines.cpu.processor import INT8_PATH, PANEL, SHORT_SUMS
from decoding.engines.cpu.products import Factor, panel_product
from decoding.engines.cpu.quantising import quantise
from decoding.engines.eager import EagerEngine
from decoding.engines.self_check import disagreement, probe_logits
from decoding.network.architecture import Architecture
from decoding.network.transformer import Drafter, Network

ODD = Architecture(2, 72, 100, 4, 2, 24, 333, 512, 1e-5, {"rope_theta": 1e4}, qk_norm=True, qkv_bias=True)
DEPTH, SEEDS = 128, 20
INT8_LIMITS = {True: (0.05, 0.07), False: (0.04, 0.05)}
"""By `SHORT_SUMS`, these are the most that the median and the worst error may be."""


@njit
def product(x, quantised, records, out):
    panel_product(Factor(x, quantised), records[0], np.int64(0), out, np.int64(0), len(out), np.bool_(False))


def as_int8_keeps(matrix):
    """Return `matrix` [rows, depth] as int8 rounds it, in plain NumPy.

    The rotation stays, since a product cancels it.
    """
    blocks = matrix.double().numpy().reshape(len(matrix), -1, 64) @ hadamard(64) / 8
    scales = np.abs(blocks).max(-1, keepdims=True) / 127
    if SHORT_SUMS:
        # The new axes are the run, the word, the half of a word, and the byte.
        pairs = blocks.reshape(*blocks.shape[:2], 2, 8, 2, 2)
        neighbours, lengths = np.abs(pairs.sum(-1)).max((2, 3, 4)), np.sqrt((pairs**2).sum((3, 5))).max((2, 3))
        scales = np.maximum(scales, np.maximum(neighbours / 127, lengths / 179)[..., None])
    return (np.round(blocks / scales) * scales).reshape(len(matrix), -1)


def check_products():
    # Whole numbers make the rotation exact. A row times itself is the most that a sum can meet.
    weights, x = (torch.randint(-999, 1000, (count, DEPTH)).float() for count in (PANEL, 26))
    weights[0] = x[0] = -5 * (torch.arange(DEPTH) % 64 == 3)
    weights[1] = x[1] = torch.from_numpy(hadamard(64)[:2].sum(0)).repeat(2)  # It rotates to two large neighbours.
    weights[2:6], weights[6:10] = x[2:6], -x[2:6]
    packer = Packer()
    for stored, in_int8 in ((weights, False), (weights.bfloat16(), False), (weights, True)):
        expected = as_int8_keeps(x) @ as_int8_keeps(stored).T if in_int8 else (x.double() @ stored.double().T).numpy()
        records, earlier = packer.pack(stored, in_int8)[None], np.zeros((0, PANEL))
        for rows in range(1, len(x) + 1):
            out = np.zeros((rows, PANEL), np.float32)
            product(x[:rows].numpy(), quantise(x[:rows].numpy()), records, out)
            np.testing.assert_allclose(out, expected[:rows], rtol=1e-5, atol=5)
            np.testing.assert_array_equal(out[:-1], earlier)
            earlier = out


def whole_pass_error(seed):
    """Return how far int8 is from float32 over one random layer, after checking float32 against the eager engine."""
    torch.manual_seed(seed)
    network, shapes = Network.random(replace(ODD, layers=1), 0), ODD.projection_shapes()
    ranks = dict(zip(shapes, (8, 128, 40, 70), strict=True))
    lora = {
        name: (torch.randn(rank, shapes[name][1]), torch.randn(shapes[name][0], rank)) for name, rank in ranks.items()
    }
    drafter = Drafter([lora]).map(lambda matrix: matrix / matrix.shape[1] ** 0.5)
    engines = [
        EagerEngine(network, drafter, "cpu", torch.float32),
        CpuEngine(network, drafter),
        CpuEngine(network, drafter, in_int8=True),
    ]
    eager, exact, rounded = (probe_logits(e.forward, e.forward, e.new_cache(64), ODD.vocab, 20, 7) for e in engines)
    assert disagreement(exact, eager) < 1e-5
    return disagreement(rounded, eager)


def check_whole_pass():
    """Instruction sets round in one of two ways, and each way has its limits. They hold for every one of the seeds."""
    errors = [whole_pass_error(seed) for seed in range(SEEDS)]
    usual, worst = INT8_LIMITS[SHORT_SUMS]
    assert min(errors) > 1e-4
    assert np.median(errors) < usual, errors
    assert max(errors) < worst, errors


if __name__ == "__main__":
    torch.manual_seed(0)
    check_products()
    if "--whole" in sys.argv:
        check_whole_pass()
    print(INT8_PATH)
