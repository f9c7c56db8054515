"""This is the forward pass in torch. Decoding and training share it, and differ only in `attend`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.core.cost import ModelSize
from decoding.network.architecture import Architecture
from decoding.network.layer import EAGER_HALVES, Drafting, Layer, LayerHalves, LayerSizes, Lora, normed
from decoding.network.sequential_head import LoadedHead

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""An `attend` takes (layer, queries, keys, values), and returns the attended values in the queries' shape.

The queries are [batch, heads, rows, head_dim]. The keys and values are [batch, kv_heads, rows, head_dim].
"""


@dataclass(frozen=True)
class Drafter:
    """A drafter is what drafting rows get on top of the base model. Verifier rows never touch it."""

    lora: list[Lora]
    """There is one entry for each layer."""
    mask_embeddings: Tensor | None = None
    """[masks, hidden]. Row j is the input of mask j, whose token id is the vocabulary size plus j."""
    head: LoadedHead | None = None
    """This is the drafter's sequential head, if it has one."""

    def map(self, convert: Callable[[Tensor], Tensor]) -> "Drafter":
        """Convert the weights that take part in the model's call. The head runs after it, and stays as it is."""
        lora = [{name: (convert(a), convert(b)) for name, (a, b) in layer.items()} for layer in self.lora]
        return Drafter(lora, None if self.mask_embeddings is None else convert(self.mask_embeddings), self.head)


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Turn off cuDNN's attention.

    Torch prefers it on an H100, but it plans anew whenever the number of keys changes.
    """
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)


@dataclass(frozen=True)
class Network:
    """A network is the weights of a Llama-style decoder, with its forward pass."""

    arch: Architecture
    embedding: Tensor
    """[vocab, hidden]."""
    layers: Sequence[Layer]
    norm: Tensor
    """[hidden]. This is the final norm's weight. Its device and dtype are taken to be the network's."""
    head: Tensor
    """[vocab, hidden]. This is the output matrix, which transformers calls `lm_head`."""
    frequencies: Tensor
    """[head_dim / 2]. These are the rotary frequencies."""
    fingerprint: str = ""
    """This is a hash of a sample of the weights as their files hold them, whatever dtype they run in."""
    map_head: Callable[[], Tensor] | None = None
    """This is set if `head` still lies in its file. It maps it afresh, so that its pages are given back once read."""
    digest: Callable[[], str] = str
    """This returns a hash of every weight, which takes longer. It is empty for weights that came from no file."""

    @property
    def vocab(self) -> int:
        return self.arch.vocab

    @property
    def context(self) -> int:
        return self.arch.context

    @property
    def size(self) -> ModelSize:
        return self.arch.size

    def lora_shapes(self) -> list[dict[str, tuple[int, int]]]:
        """Return, for each layer, [out, in] of the projections that a drafter's LoRA may act on."""
        return [self.arch.projection_shapes()] * self.arch.layers

    def read_head(self) -> Tensor:
        """Return the output matrix [vocab, hidden], for a caller that reads it once."""
        return self.map_head() if self.map_head else self.head

    def _head_in_memory(self) -> Tensor:
        return self.map_head().clone() if self.map_head else self.head

    @classmethod
    def random(
        cls, arch: Architecture, seed: int, device: str = "cpu", dtype: torch.dtype = torch.float32
    ) -> "Network":
        """Make random weights, for training from scratch, for self-checks, and for timing without a download."""
        generator = torch.Generator(device).manual_seed(seed)

        def matrix(rows: int, columns: int) -> Tensor:
            return torch.randn(rows, columns, generator=generator, device=device, dtype=dtype).div_(columns**0.5)

        def ones(size: int) -> Tensor:
            return torch.ones(size, device=device, dtype=dtype)

        layers = [
            {name: matrix(*shape) for name, shape in arch.projection_shapes().items()}
            | {name: ones(size) for name, size in arch.vector_sizes().items()}
            for _ in range(arch.layers)
        ]
        embedding = matrix(arch.vocab, arch.hidden)
        head = embedding if arch.tied_head else matrix(arch.vocab, arch.hidden)
        return cls(arch, embedding, layers, ones(arch.hidden), head, arch.rotary[0].to(device))

    def to(self, device: str, dtype: torch.dtype) -> "Network":
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(dtype).to(device)

        embedding = move(self.embedding)
        head = embedding if self.head is self.embedding else move(self._head_in_memory())
        return replace(
            self,
            embedding=embedding,
            layers=[{name: move(tensor) for name, tensor in layer.items()} for layer in self.layers],
            norm=move(self.norm),
            head=head,
            map_head=None,
            frequencies=self.frequencies.to(device),
        )

    def tensors(self) -> Iterator[Tensor]:
        """Yield every weight once."""
        yield from (self.embedding, self.norm)
        if self.head is not self.embedding:
            yield self.head
        for layer in self.layers:
            yield from layer.values()

    @property
    def parameters(self) -> int:
        return replace(self.arch, tied_head=self.head is self.embedding).size.parameters

    @without_cudnn_attention()
    def hidden_states(
        self,
        x: Tensor,
        positions: Tensor,
        attend: Attend,
        drafter: Drafter | None = None,
        drafting: Drafting = 0,
        halves: LayerHalves = EAGER_HALVES,
    ) -> Tensor:
        """Turn embeddings `x` [batch, rows, hidden] into the output matrix's inputs, of the same shape.

        `positions` is [batch, rows], or [1, rows] if the batch shares them. The `drafting` rows get the LoRA.
        """
        arch = self.arch
        sizes = LayerSizes(arch.heads, arch.kv_heads, arch.head_dim, arch.norm_eps)
        cos, sin, query_scale = self._rotation(positions, x.dtype)
        for index, layer in enumerate(self.layers):
            lora = drafter.lora[index] if drafter else {}
            q, k, v = halves.before_attention(sizes, layer, lora, drafting, x, cos, sin, query_scale)
            x = halves.after_attention(sizes, layer, lora, drafting, x, attend(index, q, k, v))
        return normed(x, self.norm, arch.norm_eps)

    def _rotation(self, positions: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return `cos`, `sin` and `query_scale` as `before_attention` takes them, for `positions` [batch, rows]."""
        column = positions[:, None, :, None]
        angles = column.float() * self.frequencies
        cos, sin = angles.cos(), angles.sin()
        _, factor = self.arch.rotary
        if factor != 1:
            cos, sin = cos * factor, sin * factor
        cos, sin = cos.to(dtype), sin.to(dtype)
        beta, period = self.arch.query_scaling
        query_scale = (1 + beta * torch.log1p((column // period).float())).to(dtype) if beta else None
        return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1), query_scale


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """Run grouped-query attention under a mask that `grouped_mask` made. The result has the shape of `q`.

    `q` is [batch, heads, rows, head_dim], and `k` and `v` are [batch, kv_heads, keys, head_dim]. A group's heads are
    folded into the row axis, so that keys and values are never copied per head.
    """
    head_dim = q.shape[-1]
    folded = q.reshape(*k.shape[:2], -1, head_dim)
    if q.requires_grad and q.is_cpu and q.dtype == torch.bfloat16:  # This trains twice as fast as the fused kernel.
        return torch.matmul((folded.div(head_dim**0.5) @ k.mT + mask).softmax(-1), v).reshape(q.shape)
    return F.scaled_dot_product_attention(folded, k, v, attn_mask=mask).reshape(q.shape)


def split_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """Do what `attention` does, for one sequence with a few rows over many keys.

    A GPU's fused kernel shares out its work by head and by row, so with eight heads most of the card stands idle while
    a few blocks read every key. Plain products are shared out by key too. The scores stay in float32: in 16 bits they
    blur a real model's attention, and can overflow (huggingface/transformers#33317).
    """
    head_dim = q.shape[-1]
    keys, values = k.flatten(0, 1), v.flatten(0, 1)
    folded = q.reshape(len(keys), -1, head_dim)
    # Only CUDA has a product of 16-bit factors with a float32 result.
    scores = torch.bmm(folded, keys.mT, out_dtype=torch.float32) if q.is_cuda else folded.float() @ keys.mT.float()
    weights = torch.add(mask[0], scores, alpha=head_dim**-0.5).softmax(-1)
    return (weights.to(v.dtype) @ values).reshape(q.shape)


def grouped_mask(visible: Tensor, arch: Architecture, dtype: torch.dtype) -> Tensor:
    """Turn `visible`, booleans [batch, rows, keys], into the additive mask of `attention`, once for all layers.

    The result is [batch, 1, rows * heads / kv_heads, keys].
    """
    additive = torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
    return additive.repeat(1, arch.heads // arch.kv_heads, 1)[:, None]
