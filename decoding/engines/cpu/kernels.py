"""One compiled function runs `Network.hidden_states` and the output matrix, with no Python between them."""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from decoding.engines.cpu.arithmetic import F32, norm, swiglu
from decoding.engines.cpu.attention import attend
from decoding.engines.cpu.compiling import Array, compiled, entry_point
from decoding.engines.cpu.processor import PANEL, TILE, round_up
from decoding.engines.cpu.products import (
    BLOCK_PANELS,
    INT8,
    ROW_BLOCK,
    WEIGHTS,
    Factor,
    panel_product_with_lora,
    project,
    project_lora_a,
)
from decoding.engines.cpu.quantising import BLOCK, BLOCK_WORDS, quantise_block, quantise_row
from decoding.engines.cpu.team import Member, new_board, tasks
from decoding.network.architecture import Architecture

PROJECTIONS = ("qkv", "out", "gate_up", "down")
QKV, OUT, GATE_UP, DOWN = range(4)
MOST_STAGES_A_LAYER = 14


class PackedNetwork(NamedTuple):
    """These are a network's weights and constants, in types that Numba accepts."""

    matrices: Array
    """[layers, projections, 3]. These are the `MATRIX` records of the weights, and of the LoRA's A and B."""
    head: Array
    """[3]. These are the same records for the output matrix, which has no LoRA."""
    attention_norm: Array
    """[layers, width], as are the next four. The width is 0 where the architecture has no such vector."""
    mlp_norm: Array
    q_norm: Array
    k_norm: Array
    qkv_bias: Array
    norm: Array
    """[hidden]."""
    frequencies: Array
    """[head_dim / 2]."""
    rotary_factor: float
    heads: int
    eps: float
    scaling_beta: float
    scaling_period: int


class Inputs(NamedTuple):
    """These describe one call. All sequences of a batch have the same positions and bounds."""

    x: Array
    """[batch * rows, hidden padded to whole blocks]. It starts as the embeddings, and the layers add to it."""
    positions: Array
    """[rows]."""
    bounds: Array
    """[4, rows]. They say which slots each row sees, as attention.py describes."""
    read: Array
    """[batch * rows read]. These are the rows of `x` whose logits are wanted."""
    draft_from: int
    keys: Array
    """[layers, batch, kv_heads, panels of slots, head_dim, PANEL]."""
    values: Array
    """[layers, batch, kv_heads, panels of features, slots, PANEL]."""
    cached: int


class Scratch(NamedTuple):
    """These arrays hold a call's intermediate results. `new_scratch` gives their shapes."""

    rotation: Array
    """Each row has its cosines, its sines, and the factor on its queries."""
    normed: Array
    low_rank: Array
    attended: Array
    gated: Array
    quantised: Array
    """This holds the four above in int8. Numba cannot hand its threads nested tuples, so `_factors` pairs them."""
    qkv: Array
    scores: Array
    gate_up: Array
    logits: Array
    board: Array


def new_scratch(arch: Architecture, rank: int, rows: int, reads: int, slots: int, threads: int) -> Scratch:
    """Allocate for one call. A product's inputs are padded with zeros to whole blocks, and its outputs to panels."""
    shapes = arch.projection_shapes()
    depths = [round_up(depth, BLOCK) for depth in (arch.hidden, rank, shapes["out"][1], arch.intermediate)]
    normed, low_rank, attended, gated = (np.zeros((rows, depth), F32) for depth in depths)
    return Scratch(
        rotation=np.empty((rows, arch.head_dim + 1), F32),
        normed=normed,
        low_rank=low_rank,
        attended=attended,
        gated=gated,
        quantised=np.empty((len(depths), max(depths) // BLOCK, rows, BLOCK_WORDS), np.uint32),
        qkv=np.empty((rows, round_up(shapes["qkv"][0], PANEL)), F32),
        scores=np.empty((threads, TILE, round_up(slots, PANEL) + PANEL), F32),
        gate_up=np.empty((rows, 2 * gated.shape[1]), F32),
        logits=np.empty((reads, round_up(arch.vocab, PANEL)), F32),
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
    """Fill `rotation` [head_dim + 1] for one position. The queries' factor includes 1 / sqrt(head_dim)."""
    half = len(net.frequencies)
    for i in range(half):
        angle = F32(position) * net.frequencies[i]
        rotation[i], rotation[half + i] = net.rotary_factor * np.cos(angle), net.rotary_factor * np.sin(angle)
    rotation[-1] = (1 + net.scaling_beta * np.log1p(position // net.scaling_period)) / np.sqrt(2 * half)


@compiled
def _rotate_and_store(net: PackedNetwork, call: Inputs, work: Scratch, layer: int, sequence: int, row: int) -> None:
    """Give one row's queries and keys their bias, norm and rotation, and write its keys and values to the cache."""
    keys, values, slot = call.keys[layer, sequence], call.values[layer, sequence], call.cached + row
    qkv, rotation = work.qkv[sequence * len(call.positions) + row], work.rotation[row]
    q_norm, k_norm = net.q_norm[layer], net.k_norm[layer]
    kv_heads, dim = len(keys), keys.shape[2]
    cos, sin = rotation[: dim // 2], rotation[dim // 2 :]
    for i in range(net.qkv_bias.shape[1]):
        qkv[i] += net.qkv_bias[layer, i]
    for head in range(net.heads + kv_heads):
        is_query = head < net.heads
        features = qkv[head * dim : (head + 1) * dim]
        if len(q_norm):
            norm(features, q_norm if is_query else k_norm, net.eps, features)
        scale = rotation[-1] if is_query else F32(1)
        low, high = features[: dim // 2], features[dim // 2 :]
        for i in range(len(low)):
            a, b = low[i], high[i]
            low[i], high[i] = (a * cos[i] - b * sin[i]) * scale, (b * cos[i] + a * sin[i]) * scale
    for group in range(kv_heads):
        key, value = qkv[(net.heads + group) * dim :], qkv[(net.heads + kv_heads + group) * dim :]
        for i in range(dim):
            keys[group, slot // PANEL, i, slot % PANEL] = key[i]
            values[group, i // PANEL, slot, i % PANEL] = value[i]


@compiled
def _gate_and_up(member: Member, matrices: Array, draft_from: int, work: Scratch) -> None:
    """Run the MLP's first half. Its gate and up columns alternate by blocks, so one task finishes a whole block."""
    normed, low_rank, _, gated = _factors(work)
    rows, blocks = len(work.gate_up), gated.floats.shape[1] // BLOCK
    in_int8 = matrices[WEIGHTS].format == INT8
    project_lora_a(member, normed, matrices, low_rank, draft_from, rows)
    groups = -(-rows // ROW_BLOCK)
    for task in tasks(member, groups * blocks):
        group, block = divmod(task, blocks)
        first, last = rows * group // groups, rows * (group + 1) // groups
        for panel in range(2 * BLOCK_PANELS * block, 2 * BLOCK_PANELS * (block + 1)):
            own_rows = first, draft_from, last
            panel_product_with_lora(normed, low_rank, matrices, panel, work.gate_up, own_rows, np.bool_(False))
        for row in range(first, last):
            both = work.gate_up[row, 2 * BLOCK * block :]
            swiglu(both[:BLOCK], both[BLOCK:], gated.floats[row, BLOCK * block :])
            if in_int8:
                quantise_block(gated.floats, row, block, gated.quantised)


@compiled
def _run_layer(member: Member, net: PackedNetwork, call: Inputs, work: Scratch, layer: int) -> None:
    x, rows = call.x, len(call.x)
    matrices = net.matrices[layer]
    in_int8 = net.head[WEIGHTS].format == INT8
    normed, low_rank, attended, gated = _factors(work)
    # The flags are typed, because Numba would compile a function again for each literal that it is given.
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
    _gate_and_up(member, matrices[GATE_UP], call.draft_from, work)
    multiply(gated, DOWN, x, add)


@compiled
def _run_pass(thread: int, net: PackedNetwork, call: Inputs, work: Scratch) -> None:
    """Do one thread's part of the whole pass. Each loop over `tasks` is a stage that all threads share."""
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
    """Write the logits of the rows `call.read` to `work.logits`, and their states to `work.normed`."""
    if threads == 1:  # A forked process has lost its OpenMP threads, and must not wait for them.
        _run_pass(np.int64(0), net, call, work)
    else:
        for thread in prange(threads):
            _run_pass(np.int64(thread), net, call, work)
