"""What a drafter learns from: masks at random places in the model's answers must predict what the model did there."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.models.drafters import Base
from decoding.network.transformer import Drafter, Network, attention, grouped_mask
from decoding.training.answers import Example
from decoding.training.loop import training_dtype

MASK_ROWS = 240  # for each answer of a step
SHORT_BLOCKS = (2, 3, 4)  # the first masks win most of the tokens, so three steps in four train only those
TEACHER_TEMPERATURE = 0.5
TEACHER_TOP_K = 8
WEIGHT_AFTER_MISS = 0.5


class MaskRows(NamedTuple):
    masks: Tensor
    """[texts, rows]: which mask each row is."""
    positions: Tensor
    visible: Tensor
    """[texts, rows, a text's tokens and then the rows]."""


def distillation_loss(network: Base, drafter: Drafter, examples: Sequence[Example], rng: random.Random) -> Tensor:
    assert drafter.mask_embeddings is not None
    device, most = network.embedding.device, len(drafter.mask_embeddings)
    masks = min(most, rng.choice([*SHORT_BLOCKS, most]))
    texts = [prompt + answer[:-1] for prompt, answer in examples]
    longest = max(map(len, texts))
    padded = torch.tensor([text + [0] * (longest - len(text)) for text in texts], device=device)

    # A short answer has fewer places than there are blocks. Its spare blocks lie past its end, and count for nothing.
    places = [range(len(prompt), len(text)) for (prompt, _), text in zip(examples, texts, strict=True)]
    blocks = min(MASK_ROWS // masks, max(map(len, places)))
    chosen = [[*rng.sample(each, min(blocks, len(each))), *[longest] * blocks][:blocks] for each in places]
    starts = torch.tensor(chosen, device=device).repeat_interleave(masks, dim=1)
    slots, rows = torch.arange(longest, device=device), torch.arange(blocks * masks, device=device)
    positions = starts + rows % masks
    own_block = (rows // masks == rows[:, None] // masks) & (rows <= rows[:, None])
    visible = torch.cat([slots < starts[..., None], own_block.expand(len(texts), -1, -1)], dim=2)

    # The mask at a position stands in for the token there, and predicts what that token's row did.
    first = min(each.start for each in places)
    call = MaskRows((rows % masks).expand(len(texts), -1), positions, visible)
    passes = _own_passes if isinstance(network, Network) else _stock_passes
    taught, drafted = passes(network, drafter, padded, first, call)
    teacher = taught.topk(TEACHER_TOP_K)
    target_rows = (positions.clamp(max=longest - 1) - first)[..., None]
    wanted = (teacher.values.take_along_dim(target_rows, 1).float() / TEACHER_TEMPERATURE).softmax(-1)
    log_q = drafted.log_softmax(-1).gather(2, teacher.indices.take_along_dim(target_rows, 1))
    cross_entropy = -(log_q.float() * wanted).sum(-1)

    # A draft token only counts when those before it are accepted, so weigh it by how likely they are.
    chances = log_q[..., 0].detach().float().exp().unflatten(1, (blocks, masks))
    reach = WEIGHT_AFTER_MISS + (1 - WEIGHT_AFTER_MISS) * chances
    ends = torch.tensor([len(text) for text in texts], device=device)
    weights = (reach.cumprod(-1) / reach).flatten(1) * (positions < ends[:, None])
    return torch.sum(weights * cross_entropy / weights.sum())


def _own_passes(network: Any, drafter: Drafter, texts: Tensor, first: int, call: MaskRows) -> tuple[Tensor, Tensor]:
    """The logits of the texts' rows from `first` on, and of the masks."""
    assert drafter.mask_embeddings is not None
    dtype, slots = training_dtype(str(texts.device)), torch.arange(texts.shape[1], device=texts.device)
    causal, mask = (grouped_mask(each, network.arch, dtype) for each in ((slots <= slots[:, None])[None], call.visible))
    context: list[tuple[Tensor, Tensor]] = []

    def remember(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        context.append((k.to(dtype), v.to(dtype)))
        return attention(q.to(dtype), *context[-1], causal).to(q.dtype)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = context[layer]
        keys, values = torch.cat([keys, k.to(dtype)], dim=2), torch.cat([values, v.to(dtype)], dim=2)
        return attention(q.to(dtype), keys, values, mask).to(q.dtype)

    with torch.no_grad():
        read = network.hidden_states(network.embedding[texts], slots[None], remember)
    inputs = drafter.mask_embeddings[call.masks].to(network.embedding.dtype)
    drafted = network.hidden_states(inputs, call.positions, attend, drafter.map(lambda tensor: tensor.to(dtype)))
    return F.linear(read[:, first:], network.head), F.linear(drafted, network.head)


def _stock_passes(network: Any, drafter: Drafter, texts: Tensor, first: int, call: MaskRows) -> tuple[Tensor, Tensor]:
    """The same, through transformers."""
    from transformers import DynamicCache

    slots, rows = (torch.arange(each.shape[1], device=texts.device) for each in (texts, call.masks))
    with torch.no_grad():
        taught, past = network.run(texts, slots[first:], DynamicCache())
    key_positions = torch.cat([slots.expand(len(texts), -1), call.positions], 1)
    masks = network.attention_masks(call.visible, call.positions, key_positions)
    with network.drafting(drafter, network.vocab + call.masks, 0) as tokens:
        return taught, network.run(tokens, rows, past, position_ids=call.positions, attention_mask=masks)[0]
