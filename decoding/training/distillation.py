"""What a drafter learns from: masks at random places in the model's answers must predict what the model did there."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.network.transformer import Drafter, Network, attention, grouped_mask
from decoding.training.answers import Example
from decoding.training.loop import training_dtype

MASK_ROWS = 240  # for each answer of a step
SHORT_BLOCKS = (2, 3, 4)  # the first masks win most of the tokens, so three steps in four train only those
TEACHER_TEMPERATURE = 0.5
TEACHER_TOP_K = 8
WEIGHT_AFTER_MISS = 0.5


def distillation_loss(network: Network, drafter: Drafter, examples: Sequence[Example], rng: random.Random) -> Tensor:
    assert drafter.mask_embeddings is not None
    device, most = network.embedding.device, len(drafter.mask_embeddings)
    dtype = training_dtype(str(device))
    masks = min(most, rng.choice([*SHORT_BLOCKS, most]))
    texts = [prompt + answer[:-1] for prompt, answer in examples]
    longest = max(map(len, texts))
    padded = torch.tensor([text + [0] * (longest - len(text)) for text in texts], device=device)
    hidden, context = _read(network, padded, dtype)

    # A short answer has fewer places than there are blocks. Its spare blocks lie past its end, and count for nothing.
    places = [range(len(prompt), len(text)) for (prompt, _), text in zip(examples, texts, strict=True)]
    blocks = min(MASK_ROWS // masks, max(map(len, places)))
    chosen = [[*rng.sample(each, min(blocks, len(each))), *[longest] * blocks][:blocks] for each in places]
    starts = torch.tensor(chosen, device=device).repeat_interleave(masks, dim=1)
    slots, rows = torch.arange(longest, device=device), torch.arange(blocks * masks, device=device)
    positions = starts + rows % masks
    own_block = (rows // masks == rows[:, None] // masks) & (rows <= rows[:, None])
    visible = torch.cat([slots < starts[..., None], own_block.expand(len(texts), -1, -1)], dim=2)
    mask = grouped_mask(visible, network.arch, dtype)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = context[layer]
        keys, values = torch.cat([keys, k.to(dtype)], dim=2), torch.cat([values, v.to(dtype)], dim=2)
        return attention(q.to(dtype), keys, values, mask).to(q.dtype)

    # The mask at a position stands in for the token there, and predicts what that token's row did.
    first = min(each.start for each in places)
    teacher = F.linear(hidden[:, first:], network.head).topk(TEACHER_TOP_K)
    target_rows = (positions.clamp(max=longest - 1) - first)[..., None]
    wanted = (teacher.values.take_along_dim(target_rows, 1).float() / TEACHER_TEMPERATURE).softmax(-1)
    inputs = drafter.mask_embeddings[:masks].to(network.embedding.dtype).repeat(len(texts), blocks, 1)
    drafted = network.hidden_states(inputs, positions, attend, drafter.map(lambda tensor: tensor.to(dtype)))
    log_q = F.linear(drafted, network.head).log_softmax(-1).gather(2, teacher.indices.take_along_dim(target_rows, 1))
    cross_entropy = -(log_q.float() * wanted).sum(-1)

    # A draft token only counts when those before it are accepted, so weigh it by how likely they are.
    passes = log_q[..., 0].detach().float().exp().unflatten(1, (blocks, masks))
    reach = WEIGHT_AFTER_MISS + (1 - WEIGHT_AFTER_MISS) * passes
    ends = torch.tensor([len(text) for text in texts], device=device)
    weights = (reach.cumprod(-1) / reach).flatten(1) * (positions < ends[:, None])
    return torch.sum(weights * cross_entropy / weights.sum())


@torch.no_grad()
def _read(network: Network, texts: Tensor, dtype: torch.dtype) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
    """The head's inputs, and each layer's keys and values."""
    slots = torch.arange(texts.shape[1], device=texts.device)
    causal = grouped_mask((slots <= slots[:, None])[None], network.arch, dtype)
    context: list[tuple[Tensor, Tensor]] = []

    def remember(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        context.append((k.to(dtype), v.to(dtype)))
        return attention(q.to(dtype), *context[-1], causal).to(q.dtype)

    return network.hidden_states(network.embedding[texts], slots[None], remember), context
