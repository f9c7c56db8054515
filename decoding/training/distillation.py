"""A drafter learns by distillation: masks at random places in the model's answers predict what the model did there."""

import math
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.models.drafters import Base
from decoding.network.sequential_head import Readout
from decoding.network.transformer import Drafter, Network, attention, grouped_mask
from decoding.training.answers import Example
from decoding.training.loop import training_dtype
from decoding.training.observations import Observation, ObservedMasks, compact

MASK_ROWS = 240  # Each answer of a step gets at most this many masks.
PLACES_A_BLOCK = 2
"""An answer gets one block of masks for this many tokens. Neighbours teach much the same, so more would waste time."""
SHORT_BLOCKS = (2, 3, 4)  # The first masks win most of the tokens, so three steps in four train only those.
TEACHER_TEMPERATURE = 0.5
TEACHER_TOP_K = 8
WEIGHT_AFTER_MISS = 0.5
"""A mask that is surely wrong multiplies the weight of the later masks in its block by this."""


class MaskRows(NamedTuple):
    """These are the mask rows of one step. Each text's rows are blocks of consecutive masks."""

    masks: Tensor
    """[texts, rows]. This is each row's number in its block, and so which mask it is."""
    positions: Tensor
    """[texts, rows]."""
    visible: Tensor
    """[texts, rows, longest text + rows]. These booleans say which tokens, and then which masks, each row sees."""


class Pass(NamedTuple):
    """These are the logits [texts, rows, vocab] and the states [texts, rows, hidden] of some rows."""

    logits: Tensor
    states: Tensor


def _place_masks(
    places: Sequence[range], longest: int, masks: int, rng: random.Random, device: torch.device
) -> MaskRows:
    """Start blocks of `masks` masks at a random choice of each text's `places`. Texts are padded to `longest`."""
    blocks = min(MASK_ROWS // masks, math.ceil(max(map(len, places)) / PLACES_A_BLOCK))
    chosen = []
    for of_text in places:
        sampled = rng.sample(of_text, min(blocks, len(of_text)))
        # A short answer has fewer places than blocks. Its spare blocks lie past its end, and count for nothing.
        chosen.append(sampled + [longest] * (blocks - len(sampled)))
    starts = torch.tensor(chosen, device=device).repeat_interleave(masks, dim=1)
    slots, rows = torch.arange(longest, device=device), torch.arange(blocks * masks, device=device)
    # A block may run past the end of its answer, and so past the model's last position. Such masks count for nothing.
    positions = (starts + rows % masks).clamp(max=longest)
    own_block = (rows // masks == rows[:, None] // masks) & (rows <= rows[:, None])
    visible = torch.cat([slots < starts[..., None], own_block.expand(len(places), -1, -1)], dim=2)
    return MaskRows((rows % masks).expand(len(places), -1), positions, visible)


def distillation_loss(
    network: Base, drafter: Drafter, examples: Sequence[Example], rng: random.Random
) -> tuple[Tensor, list[Observation]]:
    """Return the loss of one step, and what its rows held, from which the sequential head learns later."""
    assert drafter.mask_embeddings is not None
    device = network.embedding.device
    most = len(drafter.mask_embeddings)
    masks = min(most, rng.choice([*SHORT_BLOCKS, most]))
    texts = [prompt + answer[:-1] for prompt, answer in examples]
    longest = max(map(len, texts))
    padded = torch.tensor([text + [0] * (longest - len(text)) for text in texts], device=device)

    places = [range(len(prompt), len(text)) for (prompt, _), text in zip(examples, texts, strict=True)]
    call = _place_masks(places, longest, masks, rng, device)
    positions = call.positions

    # The mask at a position stands in for the token there, and predicts what that token's row did.
    first = min(each.start for each in places) - 1
    passes = _own_passes if isinstance(network, Network) else _stock_passes
    taught, drafted = passes(network, drafter, padded, first, call)
    verifier, of_masks = (Readout.of(each.logits.detach(), each.states.detach()) for each in (taught, drafted))
    target_rows = (positions.clamp(max=longest - 1) - first)[..., None]
    # These four are [texts, rows, TEACHER_TOP_K].
    teacher_tokens = verifier.favourites[..., :TEACHER_TOP_K].take_along_dim(target_rows, 1)
    teacher_leads = verifier.leads[..., :TEACHER_TOP_K].take_along_dim(target_rows, 1)
    wanted = (teacher_leads / TEACHER_TEMPERATURE).softmax(-1)
    log_q = drafted.logits.log_softmax(-1).gather(2, teacher_tokens)
    cross_entropy = -(log_q.float() * wanted).sum(-1)

    # A draft token only counts when those before it are accepted, so weigh it by how likely they are.
    chances = log_q[..., 0].detach().float().exp().unflatten(1, (-1, masks))
    reach = WEIGHT_AFTER_MISS + (1 - WEIGHT_AFTER_MISS) * chances
    ends = torch.tensor([len(text) for text in texts], device=device)
    in_answer = positions < ends[:, None]
    weights = (reach.cumprod(-1) / reach).flatten(1) * in_answer

    observations = []
    for index, (prompt, answer) in enumerate(examples):
        answer_rows = slice(len(prompt) - 1 - first, len(texts[index]) - first)
        kept = in_answer[index]
        observed = ObservedMasks(
            compact(Readout(*(part[index, kept] for part in of_masks))),
            numbers=call.masks[index, kept].cpu(),
            targets=(positions[index, kept] + 1 - len(prompt)).cpu(),
        )
        of_answer = compact(Readout(*(part[index, answer_rows] for part in verifier)))
        observations.append(Observation(prompt, answer, of_answer, observed))
    return torch.sum(weights * cross_entropy / weights.sum()), observations


def _own_passes(network: Any, drafter: Drafter, texts: Tensor, first: int, call: MaskRows) -> tuple[Pass, Pass]:
    """Run `texts` [texts, longest text] and then the masks. Of the texts, only the rows from `first` on are kept."""
    assert drafter.mask_embeddings is not None
    dtype = training_dtype(str(texts.device))
    slots = torch.arange(texts.shape[1], device=texts.device)
    causal = grouped_mask((slots <= slots[:, None])[None], network.arch, dtype)
    mask = grouped_mask(call.visible, network.arch, dtype)
    context: list[tuple[Tensor, Tensor]] = []

    def remember(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        context.append((k.to(dtype), v.to(dtype)))
        return attention(q.to(dtype), *context[-1], causal).to(q.dtype)

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        keys, values = context[layer]
        keys, values = torch.cat([keys, k.to(dtype)], dim=2), torch.cat([values, v.to(dtype)], dim=2)
        return attention(q.to(dtype), keys, values, mask).to(q.dtype)

    with torch.no_grad():
        read = network.hidden_states(network.embedding[texts], slots[None], remember)[:, first:]
    inputs = drafter.mask_embeddings[call.masks].to(network.embedding.dtype)
    drafted = network.hidden_states(inputs, call.positions, attend, drafter.map(lambda tensor: tensor.to(dtype)))
    return Pass(F.linear(read, network.head), read), Pass(F.linear(drafted, network.head), drafted)


def _stock_passes(network: Any, drafter: Drafter, texts: Tensor, first: int, call: MaskRows) -> tuple[Pass, Pass]:
    """Do what `_own_passes` does, through transformers."""
    from transformers import DynamicCache

    slots = torch.arange(texts.shape[1], device=texts.device)
    rows = torch.arange(call.masks.shape[1], device=texts.device)
    with torch.no_grad():
        taught = network.run(texts, slots[first:], DynamicCache(), with_states=True)
    key_positions = torch.cat([slots.expand(len(texts), -1), call.positions], 1)
    masks = network.attention_masks(call.visible, call.positions, key_positions)
    with network.drafting(drafter, network.vocab + call.masks, 0) as tokens:
        inputs = {"position_ids": call.positions, "attention_mask": masks}
        drafted = network.run(tokens, rows, taught.past, with_states=True, **inputs)
    return Pass(taught.logits, taught.states), Pass(drafted.logits, drafted.states)
