"""Packs a network for the compiled kernels, and runs calls on them."""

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
from decoding.engines.cpu.compiling import SOURCES_DIGEST, Array
from decoding.engines.cpu.kernels import PROJECTIONS, Inputs, PackedNetwork
from decoding.engines.cpu.packing import Packer, aligned_zeros
from decoding.engines.cpu.processor import INT8_PATH, PANEL, whole
from decoding.engines.cpu.products import LORA_A, LORA_B, MATRIX, WEIGHTS
from decoding.engines.cpu.quantising import BLOCK
from decoding.engines.cpu.rounding_check import built_if_rounding_suits
from decoding.engines.eager import SMALL_MODEL
from decoding.engines.engine import Engine
from decoding.engines.head.on_kernels import KernelHead
from decoding.engines.row_costs import measured_curve
from decoding.engines.self_check import first_layer_agrees
from decoding.engines.timing import causal_rows
from decoding.network.transformer import Drafter, Network

VECTORS = ("attention_norm", "mlp_norm", "q_norm", "k_norm", "qkv_bias")
# Numba's fallback thread pool aborts the process if two callers enter it at once.
_ONE_CALLER = threading.Lock()
TOY_CURVE = CostCurve(((1, 1.0), (6, 1.13), (12, 1.6), (128, 14.8)), planning=0.01)


def _alternating(gate_up: Tensor) -> Tensor:
    """A block of the gate's rows, then the same block of up's, and so on."""
    halves = gate_up.unflatten(0, (2, -1))
    if missing := -halves.shape[1] % BLOCK:
        halves = torch.nn.functional.pad(halves, (0, 0, 0, missing))
    return torch.flatten(halves.unflatten(1, (-1, BLOCK)).transpose(0, 1), 0, 2)


def _packed(network: Network, drafter: Drafter | None, packer: Packer, in_int8: bool) -> PackedNetwork:
    """Each layer is read once and then let go, so the model is never in memory twice."""
    arch, head = network.arch, np.zeros(3, MATRIX)
    head[WEIGHTS] = packer.pack(network.read_head(), in_int8)
    matrices = np.zeros((arch.layers, len(PROJECTIONS), 3), MATRIX)
    vectors: dict[str, list[Tensor]] = {name: [] for name in VECTORS}
    for index, layer in enumerate(network.layers):
        for name, records in zip(PROJECTIONS, matrices[index], strict=True):
            arranged = _alternating if name == "gate_up" else Tensor.contiguous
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
    mode = "tuned CPU kernels"
    version = SOURCES_DIGEST
    on_cpu_kernels = True

    def __init__(self, network: Network, drafter: Drafter | None, in_int8: bool = False) -> None:
        # Starting Numba's pool resets the OpenMP thread count that it shares with torch.
        threads = torch.get_num_threads()
        numba.get_num_threads()
        torch.set_num_threads(threads)

        if in_int8:
            self.dtype, self.mode = "int8", f"{self.mode} ({INT8_PATH})"
        self._arch, self._packer = network.arch, Packer()
        self._packed = _packed(network, drafter, self._packer, in_int8)
        self._rank = PANEL * int(self._packed.matrices["panels"][..., LORA_A].max())
        self._embedding, self._mask_embeddings = network.embedding, drafter.mask_embeddings if drafter else None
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
        arch, slots, features = self._arch, whole(capacity, PANEL), whole(self._arch.head_dim, PANEL)
        heads = arch.layers, batch, arch.kv_heads
        keys = aligned_zeros((*heads, slots // PANEL, arch.head_dim, PANEL), np.float32)
        return keys, aligned_zeros((*heads, features // PANEL, slots, PANEL), np.float32)

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        return self._call(rows, rows.tokens * cache.storage[0].shape[1], cache)

    def pick_sequences(self, cache: Cache, indices: Sequence[int]) -> None:
        picked = self._allocate(cache.storage[1].shape[-2], len(indices))
        for old, new in zip(cache.storage, picked, strict=True):
            np.take(old, indices, axis=1, out=new, mode="clip")  # the default mode would make a second copy
        cache.storage = picked

    def continue_sequences(self, tokens: Tensor, cache: Cache) -> Tensor:
        count = tokens.shape[1]
        rows = replace(causal_rows(cache.length, count, 1), read=[count - 1])
        logits = self._call(rows, tokens.flatten().tolist(), cache)
        cache.length += count
        return logits

    def _embedded(self, tokens: list[int]) -> NDArray[np.float32]:
        """The masks' table is kept apart, since joining the two would copy the whole vocabulary's."""
        vocab, masks = len(self._embedding), self._mask_embeddings
        found = self._embedding[[min(token, vocab - 1) for token in tokens]].float().numpy()
        if masks is not None and (rows := [row for row, token in enumerate(tokens) if token >= vocab]):
            found[rows] = masks[[tokens[row] - vocab for row in rows]].float().numpy()
        return found

    def _call(self, rows: Rows, tokens: list[int], cache: Cache) -> Tensor:
        """`tokens` are those of one sequence after another."""
        keys, values = cache.storage
        batch, slots = keys.shape[1], cache.length + len(rows)
        if slots > values.shape[-2]:  # the kernels check no bounds
            raise IndexError("The call does not fit in its cache.")
        x = np.zeros((batch * len(rows), whole(self._arch.hidden, BLOCK)), np.float32)
        x[:, : self._arch.hidden] = self._embedded(tokens)
        positions = np.array(rows.positions, np.int64)
        read = np.array([sequence * len(rows) + row for sequence in range(batch) for row in rows.read], np.int64)
        bounds = np.array([rows.sees, rows.group_starts, rows.group_ends, rows.skips], np.int64)
        bounds[:3] += cache.length  # from rows of the call to slots of the cache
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
    """The tuned engine, once it has matched the eager engine on this processor. In int8, the model is tried too."""
    if dtype not in (torch.float32, torch.int8):
        raise NotImplementedError("it computes in float32 and int8 only.")
    build = partial(CpuEngine, in_int8=dtype == torch.int8)
    # Random weights have no outliers, so where they fail too, the fault is the processor's.
    if not first_layer_agrees(build, network, drafter) and (
        dtype == torch.float32
        or not first_layer_agrees(build, Network.random(replace(network.arch, layers=1), 0), None)
    ):
        raise ArithmeticError("it disagreed with the eager engine on this processor.")
    return (
        built_if_rounding_suits(partial(build, network, drafter), network)
        if dtype == torch.int8
        else build(network, drafter)
    )
