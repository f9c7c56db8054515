"""The whole forward pass as one compiled function: `Network.hidden_states` and the head, with no Python between.

Numba's cache watches this file alone. After editing simd.py, delete __pycache__.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange

from decoding.engines.cpu.simd import PANEL, TILE, power_of_two, tile_product

Array = Any
F32 = np.float32
PREFETCH_BYTES = 4096
ROW_BLOCK = 8 * TILE  # a long prompt goes through in blocks whose inputs stay in the L2 cache


def _compiler(**options: Any) -> Callable[[Any], Any]:
    def compile_function(function: Any) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # no folder is writable, as in a read-only container, so every start compiles
            return njit(nogil=True, **options)(function)

    return compile_function


compiled = _compiler(error_model="numpy", fastmath={"contract"})
compiled_sum = _compiler(error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
compiled_maximum = _compiler(fastmath={"nnan", "nsz"})  # or LLVM will not vectorise a running maximum
compiled_parallel = _compiler(parallel=True)


class Projection(NamedTuple):
    """Panels as uint32 [layers, panels, depth, words]. Without a LoRA, its two arrays have no panels."""

    weights: Array
    lora_a: Array
    lora_b: Array


class PackedNetwork(NamedTuple):
    qkv: Projection
    out: Projection
    gate_up: Projection
    down: Projection
    head: Projection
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


@compiled
def _exp(x: Any) -> Any:
    """Accurate to float32 rounding and, unlike libm's, vectorisable."""
    x = min(max(x, F32(-87)), F32(87))
    n = np.floor(x * F32(1.4426950408889634) + F32(0.5))
    r = x - n * F32(0.693359375) - n * F32(-2.12194440e-4)
    series = F32(1 / 120) + r * (F32(1 / 720) + r * F32(1 / 5040))
    series = F32(1 / 2) + r * (F32(1 / 6) + r * (F32(1 / 24) + r * series))
    return (F32(1) + r * (F32(1) + r * series)) * power_of_two(n)


@compiled_sum
def _dot(a: Array, b: Array) -> Any:
    total = F32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled_sum
def _sum(values: Array) -> Any:
    total = F32(0)
    for i in range(len(values)):
        total += values[i]
    return total


@compiled_maximum
def _largest(values: Array) -> Any:
    peak = values[0]
    for i in range(len(values)):
        peak = values[i] if values[i] > peak else peak
    return peak


@compiled
def _norm(x: Array, weight: Array, eps: float, out: Array) -> None:
    scale = F32(1) / np.sqrt(_dot(x, x) / F32(len(x)) + F32(eps))
    for i in range(len(x)):
        out[i] = x[i] * scale * weight[i]


@compiled
def _swiglu(gate: Array, up: Array, out: Array) -> None:
    """Give it long runs: a loop as short as one panel is unrolled, and then never vectorised."""
    for i in range(len(out)):
        out[i] = gate[i] / (F32(1) + _exp(-gate[i])) * up[i]


@compiled
def _address(array: Array) -> Any:
    return np.int64(array.ctypes.data)


@compiled
def _product(
    rows: int, bfloat16: bool, x: int, x_stride: int, panel: int, depth: int, out: int, out_stride: int, add: bool
) -> None:
    tiles = (rows + TILE - 1) // TILE
    if not tiles:
        return
    # Later tiles find the panel in the cache. Each prefetches its share of the next, so that memory never rests.
    row_bytes = (2 if bfloat16 else 4) * PANEL
    step, share = (row_bytes + tiles - 1) // tiles, row_bytes * depth // tiles
    for tile in range(tiles):
        ahead = panel + PREFETCH_BYTES + share * (tiles - 1 + tile)
        first, last = rows * tile // tiles, rows * (tile + 1) // tiles
        x_tile, out_tile = x + 4 * first * x_stride, out + 4 * first * out_stride
        tile_product(last - first, bfloat16, x_tile, x_stride, panel, depth, out_tile, out_stride, ahead, step, add)


@compiled
def _panel_product(x: Array, panels: Array, panel: int, out: Array, first: int, last: int, add: bool) -> None:
    """Rows first..last of one panel's columns of `out`."""
    inputs, outputs = _address(x) + first * x.strides[0], _address(out) + first * out.strides[0] + 4 * PANEL * panel
    weights, bfloat16 = _address(panels) + panel * panels.strides[0], panels.shape[2] < PANEL
    _product(last - first, bfloat16, inputs, x.shape[1], weights, x.shape[1], outputs, out.shape[1], add)


@compiled
def _project_share(
    share: int,
    shares: int,
    x: Array,
    weights: Array,
    low_rank: Array,
    lora_b: Array,
    draft_from: int,
    out: Array,
    add: bool,
    gated: Array,
) -> None:
    """One thread's columns. With a non-empty `gated`, it takes the same ones of gate and up, and SwiGLU goes there."""
    per_part = len(weights) // 2 if len(gated) else len(weights)
    start, stop = per_part * share // shares, per_part * (share + 1) // shares
    for first in range(0, len(x), ROW_BLOCK):
        last = min(first + ROW_BLOCK, len(x))
        for part in range(0, len(weights), per_part):
            for panel in range(part + start, part + stop):
                _panel_product(x, weights, panel, out, first, last, add)
                if len(lora_b) and draft_from < last:
                    _panel_product(low_rank, lora_b, panel, out, max(first, draft_from), last, np.bool_(True))
        if len(gated):
            for row in range(first, last):
                gate, up = out[row, start * PANEL :], out[row, (per_part + start) * PANEL :]
                _swiglu(gate, up, gated[row, start * PANEL : stop * PANEL])


@compiled_parallel
def _project_parallel(
    threads: int,
    x: Array,
    weights: Array,
    low_rank: Array,
    lora_b: Array,
    draft_from: int,
    out: Array,
    add: bool,
    gated: Array,
) -> None:
    for share in prange(threads):
        _project_share(np.int64(share), threads, x, weights, low_rank, lora_b, draft_from, out, add, gated)


@compiled
def _project(
    threads: int, x: Array, projection: Projection, layer: int, draft_from: int, out: Array, add: bool, gated: Array
) -> None:
    weights, lora_a, lora_b = projection.weights[layer], projection.lora_a[layer], projection.lora_b[layer]
    low_rank = np.empty((len(x), len(lora_a) * PANEL), F32)
    if len(lora_a) and draft_from < len(x):
        # A plain product: the empty slices stand for no LoRA and no SwiGLU.
        sharing, drafting, reduced = min(threads, len(lora_a)), x[draft_from:], low_rank[draft_from:]
        _project_on(sharing, drafting, lora_a, x[:0], lora_b[:0], draft_from, reduced, np.bool_(False), gated[:0])
    _project_on(threads, x, weights, low_rank, lora_b, draft_from, out, add, gated)


@compiled
def _project_on(
    threads: int,
    x: Array,
    weights: Array,
    low_rank: Array,
    lora_b: Array,
    draft_from: int,
    out: Array,
    add: bool,
    gated: Array,
) -> None:
    if threads > 1:
        _project_parallel(threads, x, weights, low_rank, lora_b, draft_from, out, add, gated)
    else:
        _project_share(np.int64(0), threads, x, weights, low_rank, lora_b, draft_from, out, add, gated)


@compiled
def _fill_skipped(scores: Array, group_start: int, skips: int, value: Any) -> None:
    while skips:
        if skips & 1:
            scores[group_start] = value
        skips, group_start = skips >> 1, group_start + 1


@compiled
def _softmax(scores: Array, open_to: int, group_start: int, group_end: int, skips: int) -> None:
    """In place, over [0, open_to) and the row's own group less its skips. All else becomes exactly zero."""
    scores[open_to:group_start] = F32(-1e30)
    _fill_skipped(scores, group_start, skips, F32(-1e30))
    seen = scores[:group_end]
    peak = _largest(seen)
    for i in range(len(seen)):
        seen[i] = _exp(seen[i] - peak)
    scores[open_to:group_start] = 0
    _fill_skipped(scores, group_start, skips, F32(0))
    scores[group_end:] = 0
    scale = F32(1) / _sum(seen)
    for i in range(len(seen)):
        seen[i] *= scale


@compiled
def _attend_share(
    share: int, shares: int, qkv: Array, keys: Array, values: Array, bounds: Array, heads: int, out: Array
) -> None:
    """Keys are panels of slots and values are panels of features, so both products are the one inner loop."""
    dim, tiles, no = keys.shape[2], (len(qkv) + TILE - 1) // TILE, np.bool_(False)
    width = (bounds[2].max() + PANEL - 1) // PANEL * PANEL
    scores = np.empty((TILE, width), F32)
    for task in range(heads * tiles * share // shares, heads * tiles * (share + 1) // shares):
        head, tile = task // tiles, task % tiles
        first, last = len(qkv) * tile // tiles, len(qkv) * (tile + 1) // tiles
        span, group, rows = bounds[2, first:last].max(), head * len(keys) // heads, last - first
        queries = _address(qkv[first]) + 4 * head * dim
        for panel in range((span + PANEL - 1) // PANEL):
            target = _address(scores) + 4 * PANEL * panel
            _product(rows, no, queries, qkv.shape[1], _address(keys[group, panel]), dim, target, width, no)
        for row in range(first, last):
            _softmax(scores[row - first, :span], bounds[0, row], bounds[1, row], bounds[2, row], bounds[3, row])
        for panel in range(dim // PANEL):
            target = _address(out[first]) + 4 * (head * dim + PANEL * panel)
            _product(rows, no, _address(scores), width, _address(values[group, panel]), span, target, out.shape[1], no)


@compiled_parallel
def _attend_parallel(
    threads: int, qkv: Array, keys: Array, values: Array, bounds: Array, heads: int, out: Array
) -> None:
    for share in prange(threads):
        _attend_share(np.int64(share), threads, qkv, keys, values, bounds, heads, out)


@compiled
def _rotate_and_store(
    net: PackedNetwork,
    layer: int,
    qkv: Array,
    cos: Array,
    sin: Array,
    query_scale: Array,
    keys: Array,
    values: Array,
    cached: int,
) -> None:
    kv_heads, dim = len(keys), keys.shape[2]
    q_norm, k_norm = net.q_norm[layer], net.k_norm[layer]
    for row in range(len(qkv)):
        slot, heads = cached + row, qkv[row].reshape(-1, dim)
        for head in range(net.heads + kv_heads):
            is_query = head < net.heads
            if len(q_norm):
                _norm(heads[head], q_norm if is_query else k_norm, net.eps, heads[head])
            scale = query_scale[row] if is_query else F32(1)
            low, high = heads[head, : dim // 2], heads[head, dim // 2 :]
            for i in range(len(low)):
                a, b = low[i], high[i]
                low[i], high[i] = (
                    (a * cos[row, i] - b * sin[row, i]) * scale,
                    (b * cos[row, i] + a * sin[row, i]) * scale,
                )
        for group in range(kv_heads):
            for i in range(dim):
                keys[group, slot // PANEL, i, slot % PANEL] = heads[net.heads + group, i]
                values[group, i // PANEL, slot, i % PANEL] = heads[net.heads + kv_heads + group, i]


@compiled
def forward(
    net: PackedNetwork,
    x: Array,
    positions: Array,
    bounds: Array,
    read: Array,
    draft_from: int,
    keys: Array,
    values: Array,
    cached: int,
    threads: int,
) -> Array:
    """Logits of the rows `read`. `bounds` is [sees, group start, group end, skips]; `x` is overwritten."""
    rows, dim = len(x), keys.shape[3]
    cos, sin, query_scale = np.empty((rows, dim // 2), F32), np.empty((rows, dim // 2), F32), np.empty(rows, F32)
    for row in range(rows):
        query_scale[row] = (1 + net.scaling_beta * np.log1p(positions[row] // net.scaling_period)) / np.sqrt(dim)
        for i in range(dim // 2):
            angle = F32(positions[row]) * net.frequencies[i]
            cos[row, i], sin[row, i] = net.rotary_factor * np.cos(angle), net.rotary_factor * np.sin(angle)
    normed, attended = np.empty_like(x), np.empty((rows, net.heads * dim), F32)
    qkv = np.empty((rows, net.qkv.weights.shape[1] * PANEL), F32)
    gate_up = np.empty((rows, net.gate_up.weights.shape[1] * PANEL), F32)
    gated, none = np.empty((rows, gate_up.shape[1] // 2), F32), np.empty((0, 0), F32)
    # Typed flags and indices: Numba would compile a function again for each literal that it is given.
    replace, add = np.bool_(False), np.bool_(True)
    for layer in range(len(keys)):
        for row in range(rows):
            _norm(x[row], net.attention_norm[layer], net.eps, normed[row])
        _project(threads, normed, net.qkv, layer, draft_from, qkv, replace, none)
        for row in range(rows):
            for i in range(net.qkv_bias.shape[1]):
                qkv[row, i] += net.qkv_bias[layer, i]
        _rotate_and_store(net, layer, qkv, cos, sin, query_scale, keys[layer], values[layer], cached)
        if threads > 1:
            _attend_parallel(threads, qkv, keys[layer], values[layer], bounds, net.heads, attended)
        else:
            _attend_share(np.int64(0), threads, qkv, keys[layer], values[layer], bounds, net.heads, attended)
        _project(threads, attended, net.out, layer, draft_from, x, add, none)
        for row in range(rows):
            _norm(x[row], net.mlp_norm[layer], net.eps, normed[row])
        _project(threads, normed, net.gate_up, layer, draft_from, gate_up, replace, gated)
        _project(threads, gated, net.down, layer, draft_from, x, add, none)
    for index in range(len(read)):
        _norm(x[read[index]], net.norm, net.eps, normed[index])
    logits = np.empty((len(read), net.head.weights.shape[1] * PANEL), F32)
    _project(threads, normed[: len(read)], net.head, np.int64(0), len(read), logits, replace, none)
    return logits
