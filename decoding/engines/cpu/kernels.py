"""The whole forward pass as one compiled function: `Network.hidden_states` and the head, with no Python between."""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from decoding.engines.cpu.arithmetic import F32, norm, swiglu
from decoding.engines.cpu.attention import attend
from decoding.engines.cpu.compiling import Array, compiled, entry_point
from decoding.engines.cpu.processor import PANEL, TILE, whole
from decoding.engines.cpu.products import (
    BLOCK_PANELS,
    INT8,
    ROW_BLOCK,
    WEIGHTS,
    Factor,
    adapted_product,
    lower_rank,
    project,
)
from decoding.engines.cpu.quantising import BLOCK, BLOCK_WORDS, quantise_block, quantise_row
from decoding.engines.cpu.team import Member, new_board, tasks
from decoding.network.architecture import Architecture

PROJECTIONS = ("qkv", "out", "gate_up", "down")
QKV, OUT, GATE_UP, DOWN = range(4)
MOST_STAGES_A_LAYER = 14


class PackedNetwork(NamedTuple):
    matrices: Array
    """`MATRIX` records, by [layer, projection, weights or LoRA]."""
    head: Array
    attention_norm: Array
    mlp_norm: Array
    q_norm: Array  # [layers, 0] where the architecture has none
    k_norm: Array
    qkv_bias: Array
    norm: Array
    frequencies: Array
    rotary_factor: float
    heads: int
    eps: float
    scaling_beta: float
    scaling_period: int


class Inputs(NamedTuple):
    x: Array
    """The embeddings, padded to whole blocks. The layers add to it. In a batch, one sequence follows another."""
    positions: Array
    bounds: Array
    read: Array
    draft_from: int
    keys: Array
    """By [layer, sequence, head]. All sequences have the same positions and bounds."""
    values: Array
    cached: int


class Scratch(NamedTuple):
    rotation: Array
    """For each row: the cosines, the sines, and the factor on its queries."""
    normed: Array
    low_rank: Array
    attended: Array
    gated: Array
    quantised: Array
    """Those four, in that order. Numba cannot hand its threads a tuple within a tuple, so `_factors` pairs them."""
    qkv: Array
    scores: Array
    gate_up: Array
    logits: Array
    board: Array


def new_scratch(arch: Architecture, rank: int, rows: int, reads: int, slots: int, threads: int) -> Scratch:
    """What is multiplied is padded with zeros to whole blocks, and what comes of it has room for whole panels."""
    shapes = arch.projection_shapes()
    depths = [whole(depth, BLOCK) for depth in (arch.hidden, rank, shapes["out"][1], arch.intermediate)]
    normed, low_rank, attended, gated = (np.zeros((rows, depth), F32) for depth in depths)
    return Scratch(
        rotation=np.empty((rows, arch.head_dim + 1), F32),
        normed=normed,
        low_rank=low_rank,
        attended=attended,
        gated=gated,
        quantised=np.empty((len(depths), max(depths) // BLOCK, rows, BLOCK_WORDS), np.uint32),
        qkv=np.empty((rows, whole(shapes["qkv"][0], PANEL)), F32),
        scores=np.empty((threads, TILE, whole(slots, PANEL) + PANEL), F32),
        gate_up=np.empty((rows, 2 * gated.shape[1]), F32),
        logits=np.empty((reads, whole(arch.vocab, PANEL)), F32),
        board=new_board(threads, MOST_STAGES_A_LAYER * (arch.layers + 1)),
    )


@compiled
def _factors(work: Scratch) -> tuple[Factor, Factor, Factor, Factor]:
    return (
        Factor(work.normed, work.quantised[0]),
        Factor(work.low_rank, work.quantised[1]),
        Factor(work.attended, work.quantised[2]),
        Factor(work.gated, work.quantised[3]),
    )


@compiled
def _find_rotation(net: PackedNetwork, position: int, rotation: Array) -> None:
    half = len(net.frequencies)
    for i in range(half):
        angle = F32(position) * net.frequencies[i]
        rotation[i], rotation[half + i] = net.rotary_factor * np.cos(angle), net.rotary_factor * np.sin(angle)
    rotation[-1] = (1 + net.scaling_beta * np.log1p(position // net.scaling_period)) / np.sqrt(2 * half)


@compiled
def _rotate_and_store(net: PackedNetwork, call: Inputs, work: Scratch, layer: int, sequence: int, row: int) -> None:
    keys, values, slot = call.keys[layer, sequence], call.values[layer, sequence], call.cached + row
    qkv, rotation = work.qkv[sequence * len(call.positions) + row], work.rotation[row]
    q_norm, k_norm = net.q_norm[layer], net.k_norm[layer]
    kv_heads, dim = len(keys), keys.shape[2]
    cos, sin = rotation[: dim // 2], rotation[dim // 2 :]
    for i in range(net.qkv_bias.shape[1]):
        qkv[i] += net.qkv_bias[layer, i]
    for head in range(net.heads + kv_heads):
        is_query, features = head < net.heads, qkv[head * dim : (head + 1) * dim]
        if len(q_norm):
            norm(features, q_norm if is_query else k_norm, net.eps, features)
        scale, low, high = rotation[-1] if is_query else F32(1), features[: dim // 2], features[dim // 2 :]
        for i in range(len(low)):
            a, b = low[i], high[i]
            low[i], high[i] = (a * cos[i] - b * sin[i]) * scale, (b * cos[i] + a * sin[i]) * scale
    for group in range(kv_heads):
        key, value = qkv[(net.heads + group) * dim :], qkv[(net.heads + kv_heads + group) * dim :]
        for i in range(dim):
            keys[group, slot // PANEL, i, slot % PANEL] = key[i]
            values[group, i // PANEL, slot, i % PANEL] = value[i]


@compiled
def _gate(member: Member, matrices: Array, draft_from: int, work: Scratch) -> None:
    """The MLP's first half. Its gate and up columns alternate by blocks, so one task can finish a block of results."""
    normed, low_rank, _, gated = _factors(work)
    rows, blocks, in_int8 = len(work.gate_up), gated.floats.shape[1] // BLOCK, matrices[WEIGHTS].format == INT8
    lower_rank(member, normed, matrices, low_rank, draft_from, rows)
    groups = -(-rows // ROW_BLOCK)
    for task in tasks(member, groups * blocks):
        group, block = divmod(task, blocks)
        first, last = rows * group // groups, rows * (group + 1) // groups
        for panel in range(2 * BLOCK_PANELS * block, 2 * BLOCK_PANELS * (block + 1)):
            own_rows = first, draft_from, last
            adapted_product(normed, low_rank, matrices, panel, work.gate_up, own_rows, np.bool_(False))
        for row in range(first, last):
            both = work.gate_up[row, 2 * BLOCK * block :]
            swiglu(both[:BLOCK], both[BLOCK:], gated.floats[row, BLOCK * block :])
            if in_int8:
                quantise_block(gated.floats, row, block, gated.quantised)


@compiled
def _run_layer(member: Member, net: PackedNetwork, call: Inputs, work: Scratch, layer: int) -> None:
    x, rows, matrices, in_int8 = call.x, len(call.x), net.matrices[layer], net.head[WEIGHTS].format == INT8
    normed, low_rank, attended, gated = _factors(work)
    # Typed flags: Numba would compile a function again for each literal that it is given.
    replace, add = np.bool_(False), np.bool_(True)

    def normalise(weight: Array) -> None:
        for row in tasks(member, rows):
            norm(x[row], weight, net.eps, normed.floats[row])
            if in_int8:
                quantise_row(normed.floats, row, normed.quantised)

    def multiply(inputs: Factor, projection: int, out: Array, adding: Any) -> None:
        project(member, inputs, matrices[projection], low_rank, call.draft_from, out, adding)

    normalise(net.attention_norm[layer])
    multiply(normed, QKV, work.qkv, replace)
    # Neighbouring slots share their cache lines, so one thread stores a whole panel of them.
    panels = -(-len(call.positions) // PANEL)
    for task in tasks(member, call.keys.shape[1] * panels):
        sequence, panel = divmod(task, panels)
        for row in range(panel * PANEL, min(len(call.positions), (panel + 1) * PANEL)):
            _rotate_and_store(net, call, work, layer, sequence, row)
    scores = work.scores[member.thread]
    attend(member, work.qkv, call.keys[layer], call.values[layer], call.bounds, net.heads, scores, attended.floats)
    if in_int8:
        for row in tasks(member, rows):
            quantise_row(attended.floats, row, attended.quantised)
    multiply(attended, OUT, x, add)
    normalise(net.mlp_norm[layer])
    _gate(member, matrices[GATE_UP], call.draft_from, work)
    multiply(gated, DOWN, x, add)


@compiled
def _run_pass(thread: int, net: PackedNetwork, call: Inputs, work: Scratch) -> None:
    member = Member(thread, work.board)
    for row in tasks(member, len(call.positions)):
        _find_rotation(net, call.positions[row], work.rotation[row])
    for layer in range(len(net.matrices)):
        _run_layer(member, net, call, work, layer)
    normed, low_rank, _, _ = _factors(work)
    for index in tasks(member, len(call.read)):
        norm(call.x[call.read[index]], net.norm, net.eps, normed.floats[index])
        quantise_row(normed.floats, index, normed.quantised)
    project(member, normed, net.head, low_rank, len(call.read), work.logits, np.bool_(False))


@entry_point(parallel=True)
def forward(net: PackedNetwork, call: Inputs, work: Scratch, threads: int) -> None:
    """Writes the logits of the rows `call.read` to `work.logits`."""
    if threads == 1:  # a forked process has lost its OpenMP threads, and must not wait for them
        _run_pass(np.int64(0), net, call, work)
    else:
        for thread in prange(threads):
            _run_pass(np.int64(thread), net, call, work)
