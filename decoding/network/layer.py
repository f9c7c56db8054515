"""A layer is two halves, on either side of its attention. They are pure functions, so they can be compiled."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

Layer = dict[str, Tensor]
"""A layer holds the four projections of `Architecture.projection_shapes`, and the norms and bias of `vector_sizes`."""
Lora = dict[str, tuple[Tensor, Tensor]]
"""One layer's LoRA maps a projection's name to A [rank, in] and B [out, rank]. Its scale is folded into B."""
Drafting = int | Tensor
"""This says which rows get the LoRA: all from this index on, or those marked in a boolean [rows, 1].

With marks, a call keeps one shape however many of its rows draft.
"""


class LayerSizes(NamedTuple):
    heads: int
    kv_heads: int
    head_dim: int
    norm_eps: float


def normed(values: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Return the RMS norm of `values` [..., width], times `weight` [width]."""
    return F.rms_norm(values, weight.shape, weight.to(values.dtype), eps)


def _project(layer: Layer, lora: Lora, drafting: Drafting, name: str, inputs: Tensor) -> Tensor:
    """Apply the projection `name` to `inputs` [batch, rows, in], with the LoRA on the drafting rows."""
    outputs = F.linear(inputs, layer[name], layer.get(f"{name}_bias"))
    first = 0 if isinstance(drafting, Tensor) else drafting
    if name not in lora or first >= inputs.shape[1]:  # No row gets a LoRA.
        return outputs
    a, b = lora[name]
    update = F.linear(F.linear(inputs[:, first:].to(a.dtype), a), b)
    if first:  # Only the last rows draft.
        outputs[:, first:] += update
        return outputs
    updated = (outputs + update).to(outputs.dtype)
    if isinstance(drafting, Tensor):  # Only the marked rows draft.
        return torch.where(drafting, updated, outputs)
    return updated


def before_attention(
    sizes: LayerSizes,
    layer: Layer,
    lora: Lora,
    drafting: Drafting,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    query_scale: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the queries [batch, heads, rows, head_dim], and the keys and values [batch, kv_heads, rows, head_dim].

    `x` is [batch, rows, hidden]. `cos` and `sin` are [batch, 1, rows, head_dim], and the first half of `sin` is
    negated, so that a roll does the work of transformers' `rotate_half`. `query_scale` [batch, 1, rows, 1] is for
    models whose queries grow with their position, so that attention stays sharp in a long text.
    """
    qkv = _project(layer, lora, drafting, "qkv", normed(x, layer["attention_norm"], sizes.norm_eps))
    by_head = qkv.unflatten(-1, (-1, sizes.head_dim)).transpose(1, 2)
    q, k, v = by_head.split([sizes.heads, sizes.kv_heads, sizes.kv_heads], dim=1)
    if "q_norm" in layer:
        q, k = normed(q, layer["q_norm"], sizes.norm_eps), normed(k, layer["k_norm"], sizes.norm_eps)
    q, k = (part * cos + part.roll(sizes.head_dim // 2, -1) * sin for part in (q, k))
    if query_scale is not None:
        q = q * query_scale
    return q, k, v


def after_attention(
    sizes: LayerSizes, layer: Layer, lora: Lora, drafting: Drafting, x: Tensor, attended: Tensor
) -> Tensor:
    """Return the layer's output, from its input `x` [batch, rows, hidden] and what its attention gave.

    `attended` is [batch, heads, rows, head_dim].
    """
    x = x + _project(layer, lora, drafting, "out", attended.transpose(1, 2).flatten(2))
    gate, up = _project(layer, lora, drafting, "gate_up", normed(x, layer["mlp_norm"], sizes.norm_eps)).chunk(2, -1)
    return x + _project(layer, lora, drafting, "down", F.silu(gate) * up)


class LayerHalves(NamedTuple):
    """These are the two functions that run a layer. The fused engine puts compiled ones in their place."""

    before_attention: Callable[..., tuple[Tensor, Tensor, Tensor]]
    after_attention: Callable[..., Tensor]


EAGER_HALVES = LayerHalves(before_attention, after_attention)
