"""The CPU engine packs a network for the compiled kernels, and runs calls on them."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from decoding.core.cache import Cache, CallSize
from decoding.core.cost import CostCurve
from decoding.core.rows import Rows
from decoding.engines.cpu import kernels
from decoding.engines.cpu.compiling import Array
from decoding.engines.cpu.kernels import PROJECTIONS, Inputs, PackedNetwork
from decoding.engines.cpu.packing import Packer, aligned_zeros
from decoding.engines.cpu.processor import INT8_PATH, PANEL, round_up
from decoding.engines.cpu.products import LORA_A, LORA_B, MATRIX, WEIGHTS
from decoding.engines.cpu.quantising import BLOCK
from decoding.engines.cpu.rounding_check import build_checked_for_int8
from decoding.engines.eager import SMALL_MODEL
from decoding.engines.engine import Engine
from decoding.engines.head.on_kernels import KernelHead
from decoding.engines.row_costs import measured_curve
from decoding.engines.self_check import SelfCheckError, first_layer_agrees
from decoding.engines.timing import causal_rows
from decoding.network.transformer import Drafter, Network

KERNELS_VERSION = "afd0feb8d817"
"""Benchmark folders and remembered row costs store this, so that timings of different kernels are never mixed.

Change it with any edit that changes what a call computes or costs. tests/engines/test_kernels.py fails after every
edit to the kernels, as a reminder.
"""
VECTORS = ("attention_norm", "mlp_norm", "q_norm", "k_norm", "qkv_bias")
# Numba's fallback thread pool aborts the process if two callers enter it at once.
_ONE_CALLER = threading.Lock()
TOY_CURVE = CostCurve(((1, 1.0), (6, 1.13), (12, 1.6), (128, 14.8)), planning=0.01)
"""A small model plans with these fixed costs, so that its calls are the same on every machine."""


def _interleave_gate_and_up(gate_up: Tensor) -> Tensor:
    """Reorder [2 * intermediate, in], so that each block of the gate's rows precedes the same block of up's."""
    halves = gate_up.unflatten(0, (2, -1))
    if missing := -halves.shape[1] % BLOCK:
        halves = torch.nn.functional.pad(halves, (0, 0, 0, missing))
    return torch.flatten(halves.unflatten(1, (-1, BLOCK)).transpose(0, 1), 0, 2)


def _pack_network(network: Network, drafter: Drafter | None, packer: Packer, in_int8: bool) -> PackedNetwork:
    """Pack every weight. Each layer is read once and then let go, so the model is never in memory twice."""
    arch = network.arch
    head = np.zeros(3, MATRIX)  # Every projection has three records: its weights, and its LoRA's A and B.
    head[WEIGHTS] = packer.pack(network.read_head(), in_int8)
    matrices = np.zeros((arch.layers, len(PROJECTIONS), 3), MATRIX)
    vectors: dict[str, list[Tensor]] = {name: [] for name in VECTORS}
    for index, layer in enumerate(network.layers):
        for name, records in zip(PROJECTIONS, matrices[index], strict=True):
            arranged = _interleave_gate_and_up if name == "gate_up" else Tensor.contiguous
            records[WEIGHTS] = packer.pack(arranged(layer[name]), in_int8)
            if drafter and name in drafter.lora[index]:
                a, b = drafter.lora[index][name]
                # In int8 a rank is padded to a whole block, so a small one is smaller as it is.
                rounded = in_int8 and 2 * len(a) >= BLOCK
                records[LORA_A], records[LORA_B] = packer.pack(a, rounded), packer.pack(arranged(b), rounded)
        for name, found in vectors.items():
            found.append(layer.get(name, torch.zeros(0)).float())
    return PackedNetwork(
        matrices,
        head,
        **{name: torch.stack(found).numpy() for name, found in vectors.items()},
        norm=network.norm.float().numpy(),
        frequencies=network.frequencies.numpy(),
        rotary_factor=arch.rotary[1],
        heads=arch.heads,
        eps=float(arch.norm_eps),
        scaling_beta=arch.query_scaling[0],
        scaling_period=arch.query_scaling[1],
    )


class CpuEngine(Engine):
    """This engine runs each call as one compiled function, in float32 or int8.

    A cache's storage is a pair of arrays, the keys and the values, in the shapes that `kernels.Inputs` gives.
    """

    mode = "tuned CPU kernels"
    version = KERNELS_VERSION
    on_cpu_kernels = True

    def __init__(self, network: Network, drafter: Drafter | None, in_int8: bool = False) -> None:
        # Starting Numba's pool resets the OpenMP thread count that it shares with torch.
        threads = torch.get_num_threads()
        numba.get_num_threads()
        torch.set_num_threads(threads)

        if in_int8:
            self.dtype = "int8"
            self.mode = f"{self.mode} ({INT8_PATH})"
        self._arch = network.arch
        self._packer = Packer()
        self._packed = _pack_network(network, drafter, self._packer, in_int8)
        self._rank = PANEL * int(self._packed.matrices["panels"][..., LORA_A].max())
        self._embedding = network.embedding
        self._mask_embeddings = drafter.mask_embeddings if drafter else None
        if drafter and drafter.head:
            self.head = KernelHead(drafter.head, in_int8)

    @cached_property
    def cost_curve(self) -> CostCurve:  # type: ignore[override]
        size = self._arch.size
        curve = measured_curve(self, size, self._arch.vocab) if size.parameters > SMALL_MODEL else TOY_CURVE
        # A call waits for memory, so the LoRA costs its share of the bytes.
        by_kind = (self._packed.matrices["panels"] * self._packed.matrices["panel_bytes"]).sum((0, 1))
        return replace(curve, drafting=round(float(by_kind[LORA_A:].sum() / by_kind[WEIGHTS]), 3))

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        return Cache(self._allocate(capacity, batch=1))

    def _allocate(self, capacity: int, batch: int) -> tuple[Array, Array]:
        arch = self._arch
        slots, features = round_up(capacity, PANEL), round_up(arch.head_dim, PANEL)
        leading = arch.layers, batch, arch.kv_heads
        keys = aligned_zeros((*leading, slots // PANEL, arch.head_dim, PANEL), np.float32)
        values = aligned_zeros((*leading, features // PANEL, slots, PANEL), np.float32)
        return keys, values

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        batch = cache.storage[0].shape[1]
        return self._call(rows, rows.tokens * batch, cache)

    def pick_sequences(self, cache: Cache, indices: Sequence[int]) -> None:
        picked = self._allocate(cache.storage[1].shape[-2], len(indices))
        for old, new in zip(cache.storage, picked, strict=True):
            np.take(old, indices, axis=1, out=new, mode="clip")  # The default mode would make a second copy.
        cache.storage = picked

    def continue_sequences(self, tokens: Tensor, cache: Cache) -> Tensor:
        count = tokens.shape[1]
        rows = replace(causal_rows(cache.length, count, 1), read=[count - 1])
        logits = self._call(rows, tokens.flatten().tolist(), cache)
        cache.length += count
        return logits

    def _embedded(self, tokens: list[int]) -> NDArray[np.float32]:
        """Return [tokens, hidden].

        The masks' table is kept apart, since joining the two would copy the vocabulary's.
        """
        vocab, masks = len(self._embedding), self._mask_embeddings
        found = self._embedding[[min(token, vocab - 1) for token in tokens]].float().numpy()
        if masks is not None and (rows := [row for row, token in enumerate(tokens) if token >= vocab]):
            found[rows] = masks[[tokens[row] - vocab for row in rows]].float().numpy()
        return found

    def _call(self, rows: Rows, tokens: list[int], cache: Cache) -> Tensor:
        """Run the kernels, and return the logits [batch * rows read, vocab]. `tokens` lists each sequence in turn."""
        keys, values = cache.storage
        batch, slots = keys.shape[1], cache.length + len(rows)
        if slots > values.shape[-2]:  # The kernels check no bounds.
            raise IndexError("The call does not fit in its cache.")
        x = np.zeros((batch * len(rows), round_up(self._arch.hidden, BLOCK)), np.float32)
        x[:, : self._arch.hidden] = self._embedded(tokens)
        positions = np.array(rows.positions, np.int64)
        read = np.array([sequence * len(rows) + row for sequence in range(batch) for row in rows.read], np.int64)
        bounds = np.array([rows.sees, rows.group_starts, rows.group_ends, rows.skips], np.int64)
        bounds[:3] += cache.length  # The first three count rows of the call, and the kernels count slots of the cache.
        draft_from = len(x) - len(rows) + rows.draft_from
        inputs = Inputs(x, positions, bounds, read, draft_from, keys, values, cache.length)
        threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
        work = kernels.new_scratch(self._arch, self._rank, len(x), len(read), slots, threads)
        with _ONE_CALLER:
            if threads > 1:
                numba.set_num_threads(threads)
            kernels.forward(self._packed, inputs, work, threads)
        cache.tuned_calls += 1
        cache.states = torch.from_numpy(work.normed[: len(read), : self._arch.hidden])
        return torch.from_numpy(work.logits[:, : self._arch.vocab])

    def working_clock(self) -> float:
        # Under Numba's fallback pool, the caller sleeps while other threads work.
        return time.process_time() if numba.threading_layer() == "workqueue" else time.thread_time()

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        keys, values = cache.storage
        for target, slot in enumerate(slots, to):
            if target != slot:
                keys[..., target // PANEL, :, target % PANEL] = keys[..., slot // PANEL, :, slot % PANEL]
                values[..., target, :] = values[..., slot, :]


def checked_cpu_engine(network: Network, drafter: Drafter | None, dtype: torch.dtype) -> CpuEngine:
    """Build the engine once it has matched the eager one on this processor. In int8, check the whole model too."""
    if dtype not in (torch.float32, torch.int8):
        raise NotImplementedError("it computes in float32 and int8 only.")
    in_int8 = dtype == torch.int8
    build = partial(CpuEngine, in_int8=in_int8)
    agrees = first_layer_agrees(build, network, drafter)
    if in_int8 and not agrees:
        # Random weights have no outliers, so where they fail too, the fault is the processor's.
        agrees = first_layer_agrees(build, Network.random(replace(network.arch, layers=1), seed=0), None)
    if not agrees:
        raise SelfCheckError("it disagreed with the eager engine on this processor.")
    if in_int8:
        return build_checked_for_int8(partial(build, network, drafter), network)
    return build(network, drafter)
