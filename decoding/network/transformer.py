"""The forward pass in torch. Decoding and training share it and differ only in `attend`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.network.architecture import Architecture

Layer = dict[str, Tensor]
"""The four projections of `Architecture.projection_shapes`, and the norms and bias of `vector_sizes`."""

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""(layer, queries, keys, values) -> attended values, each [batch, heads, rows, head_dim]."""


@dataclass(frozen=True)
class Drafter:
    """What drafting rows get on top of the base model. Verifier rows never touch it."""

    lora: list[dict[str, tuple[Tensor, Tensor]]]
    """For each layer, projection name -> (A, B), with the LoRA scale folded into B."""
    mask_embeddings: Tensor | None = None
    """Row j is the input of mask j, whose token id is the vocabulary size plus j."""

    def map(self, convert: Callable[[Tensor], Tensor]) -> "Drafter":
        lora = [{name: (convert(a), convert(b)) for name, (a, b) in layer.items()} for layer in self.lora]
        return Drafter(lora, None if self.mask_embeddings is None else convert(self.mask_embeddings))


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """On an H100 torch prefers cuDNN's attention, which plans for 25 to 50 ms whenever the number of keys changes."""
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)


def vector_sizes(arch: Architecture) -> dict[str, int]:
    sizes = {"attention_norm": arch.hidden, "mlp_norm": arch.hidden}
    sizes |= {"qkv_bias": arch.projection_shapes()["qkv"][0]} if arch.qkv_bias else {}
    return sizes | ({"q_norm": arch.head_dim, "k_norm": arch.head_dim} if arch.qk_norm else {})


@dataclass(frozen=True)
class Network:
    arch: Architecture
    embedding: Tensor
    layers: list[Layer]
    norm: Tensor
    head: Tensor
    frequencies: Tensor
    fingerprint: str = ""
    """Identifies the weights as their files hold them, whatever dtype they run in."""

    @classmethod
    def random(
        cls, arch: Architecture, seed: int, device: str = "cpu", dtype: torch.dtype = torch.float32
    ) -> "Network":
        """Fresh weights, for training from scratch, self-checks and download-free timing."""
        generator = torch.Generator(device).manual_seed(seed)

        def matrix(rows: int, columns: int) -> Tensor:
            return torch.randn(rows, columns, generator=generator, device=device, dtype=dtype).div_(columns**0.5)

        def ones(size: int) -> Tensor:
            return torch.ones(size, device=device, dtype=dtype)

        layers = [
            {name: matrix(*shape) for name, shape in arch.projection_shapes().items()}
            | {name: ones(size) for name, size in vector_sizes(arch).items()}
            for _ in range(arch.layers)
        ]
        embedding = matrix(arch.vocab, arch.hidden)
        head = embedding if arch.tied_head else matrix(arch.vocab, arch.hidden)
        return cls(arch, embedding, layers, ones(arch.hidden), head, arch.rotary[0].to(device))

    def to(self, device: str, dtype: torch.dtype) -> "Network":
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(dtype).to(device)

        embedding = move(self.embedding)
        return replace(
            self,
            embedding=embedding,
            layers=[{name: move(tensor) for name, tensor in layer.items()} for layer in self.layers],
            norm=move(self.norm),
            head=embedding if self.head is self.embedding else move(self.head),
            frequencies=self.frequencies.to(device),
        )

    def tensors(self) -> Iterator[Tensor]:
        """Every weight once."""
        yield from (self.embedding, self.norm)
        if self.head is not self.embedding:
            yield self.head
        for layer in self.layers:
            yield from layer.values()

    @property
    def parameters(self) -> int:
        return sum(tensor.numel() for tensor in self.tensors())

    @without_cudnn_attention()
    def hidden_states(
        self, x: Tensor, positions: Tensor, attend: Attend, drafter: Drafter | None = None, draft_from: int = 0
    ) -> Tensor:
        """Embeddings [batch, rows, hidden] to the head's input. Rows from `draft_from` on get the LoRA."""
        arch = self.arch
        cos, sin, query_scale = self._rotation(positions, x.dtype)
        head_counts = [arch.heads, arch.kv_heads, arch.kv_heads]

        def normed(values: Tensor, weight: Tensor) -> Tensor:
            return F.rms_norm(values, weight.shape, weight.to(values.dtype), arch.norm_eps)

        def rotated(values: Tensor) -> Tensor:
            return values * cos + values.roll(arch.head_dim // 2, -1) * sin

        def project(index: int, name: str, inputs: Tensor) -> Tensor:
            outputs = F.linear(inputs, self.layers[index][name], self.layers[index].get(f"{name}_bias"))
            if drafter and name in drafter.lora[index] and draft_from < inputs.shape[1]:
                a, b = drafter.lora[index][name]
                update = F.linear(F.linear(inputs[:, draft_from:].to(a.dtype), a), b)
                if draft_from == 0:
                    return (outputs + update).to(outputs.dtype)
                outputs[:, draft_from:] += update
            return outputs

        for index, layer in enumerate(self.layers):
            qkv = project(index, "qkv", normed(x, layer["attention_norm"]))
            q, k, v = qkv.unflatten(-1, (-1, arch.head_dim)).transpose(1, 2).split(head_counts, dim=1)
            if arch.qk_norm:
                q, k = normed(q, layer["q_norm"]), normed(k, layer["k_norm"])
            q = rotated(q) if query_scale is None else rotated(q) * query_scale
            x = x + project(index, "out", attend(index, q, rotated(k), v).transpose(1, 2).flatten(2))
            gate, up = project(index, "gate_up", normed(x, layer["mlp_norm"])).chunk(2, dim=-1)
            x = x + project(index, "down", F.silu(gate) * up)
        return normed(x, self.norm)

    def _rotation(self, positions: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor | None]:
        column = positions[:, None, :, None]
        angles = column.float() * self.frequencies
        cos, sin, factor = angles.cos(), angles.sin(), self.arch.rotary[1]
        if factor != 1:
            cos, sin = cos * factor, sin * factor
        cos, sin = cos.to(dtype), sin.to(dtype)
        beta, period = self.arch.query_scaling
        query_scale = (1 + beta * torch.log1p((column // period).float())).to(dtype) if beta else None
        return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1), query_scale


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """Grouped-query attention under a mask made by `grouped_mask`.

    A group's heads are folded into the row axis, so that keys and values are never copied per head.
    """
    head_dim = q.shape[-1]
    folded = q.reshape(*k.shape[:2], -1, head_dim)
    if q.requires_grad and q.is_cpu and q.dtype == torch.bfloat16:  # twice as fast to train as the fused kernel
        return torch.matmul((folded.div(head_dim**0.5) @ k.mT + mask).softmax(-1), v).reshape(q.shape)
    return F.scaled_dot_product_attention(folded, k, v, attn_mask=mask).reshape(q.shape)


def grouped_mask(visible: Tensor, arch: Architecture, dtype: torch.dtype) -> Tensor:
    """Boolean [batch, rows, keys] to the additive mask of `attention`, made once for all layers."""
    additive = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
    return additive.repeat(1, arch.heads // arch.kv_heads, 1)[:, None]
