"""A sequential head learns from guesses at random places of observed answers, given the true tokens before them.

The head serves two kinds of lane. A *chain* reads the verifier row just before its masks. A *tree* is grown after
verifying, so it reads a later verifier row, gets a hint from repeated phrases, and may run past its masks.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.core.proposing import NO_REPEAT, Repeat
from decoding.network.sequential_head import (
    DISTANCES,
    IN_THE_TEXT,
    MASK,
    RARE,
    VERIFIER,
    SequentialHead,
    code_rows,
    gated_bonuses,
)
from decoding.schedules.repeats import Repeats
from decoding.training.distillation import TEACHER_TEMPERATURE, TEACHER_TOP_K
from decoding.training.observations import Observation

GUESSES_AN_ANSWER = 64
TREE_SHARE = 0.5
MASKLESS_SHARE = 0.1  # In an answer that has masks, this share of the guesses gets none.
DISTANCE_WEIGHTS = [0.6**distance for distance in range(DISTANCES)]
DROPOUT = 0.1
RULED_OUT = -1e4  # Minus infinity would make NaN where the teacher gives a token no weight.


class GuessBatch(NamedTuple):
    """This is a batch of n guesses. Where a guess has no mask, its mask's state and leads are zero."""

    verifier_states: Tensor
    mask_states: Tensor
    """[n, D], as is `verifier_states`. Both are standardised."""
    codes: Tensor
    """[n, 3]. These are what `code_rows` gave."""
    tokens: Tensor
    """[n, 3]. These are the last token, the second last, and the repeat or else the last again."""
    has_repeat: Tensor
    """[n]. This is true where earlier text suggests a token."""
    favourites: Tensor
    leads: Tensor
    """[n, 3, FAVOURITES], as is `favourites`. They are those of the verifier row, the mask and the mask before it."""
    texts: Tensor
    """[n, longest text]. These are the tokens before each guess, padded with the last of them."""
    wanted: Tensor
    weights: Tensor
    """[n, TEACHER_TOP_K]. `wanted` are the model's own likeliest tokens, and these their sharpened probabilities."""


class Place(NamedTuple):
    """A place says where in an answer one guess is made, and what it may read."""

    target: int
    """This is the index in the answer of the token to guess."""
    distance: int
    """The verifier row that the guess reads predicted the token this far before the target."""
    mask_row: int | None
    """This is the index of its mask among the observed ones, if it has one."""
    is_tree: bool


def _random_places(observation: Observation, rng: random.Random) -> list[Place]:
    """Choose up to `GUESSES_AN_ANSWER` places: first at observed masks, and then the rest without one."""
    masks, length = observation.masks, len(observation.answer)
    numbers = masks.numbers.tolist() if masks else []
    targets = masks.targets.tolist() if masks else []
    rows = rng.sample(range(len(numbers)), min(len(numbers), round((1 - MASKLESS_SHARE) * GUESSES_AN_ANSWER)))
    places = []
    for row in rows:
        is_tree = rng.random() < TREE_SHARE
        chain_distance = numbers[row] + 1
        distance = rng.randint(1, chain_distance) if is_tree else chain_distance
        places.append(Place(targets[row], distance, row, is_tree))
    maskless = rng.sample(range(1, length), min(length - 1, GUESSES_AN_ANSWER - len(places)))
    distances = rng.choices(range(1, DISTANCES + 1), DISTANCE_WEIGHTS, k=len(maskless))
    for target, distance in zip(maskless, distances, strict=True):
        places.append(Place(target, min(distance, target), None, is_tree=True))
    return places


def _repeats(observation: Observation) -> list[Repeat]:
    """Return, for each token of the answer, what the text before it suggests."""
    repeats, found = Repeats(observation.prompt), []
    for token in observation.answer:
        found.append(repeats.after())
        repeats.extend([token])
    return found


def guesses_at(head: SequentialHead, observation: Observation, places: Sequence[Place], longest: int) -> GuessBatch:
    """Gather all that the head is given at these places of one answer. Texts are padded to `longest`."""
    prompt, answer, verifier, masks = observation
    numbers = masks.numbers.tolist() if masks else []
    all_repeats = _repeats(observation)
    mask_numbers = [None if place.mask_row is None else numbers[place.mask_row] for place in places]
    repeats = [all_repeats[place.target] if place.is_tree else NO_REPEAT for place in places]
    codes = [
        code_rows(place.distance, number, repeat.strength)
        for place, number, repeat in zip(places, mask_numbers, repeats, strict=True)
    ]
    targets, distances, own_rows = torch.tensor([(p.target, p.distance, p.mask_row or 0) for p in places]).T
    text = torch.tensor(prompt + answer)
    verifier_rows = targets - distances
    lasts = len(prompt) + targets - 1  # These index, in `text`, the token before each guess.
    repeated, strengths = torch.tensor(repeats).T

    # Where a mask is absent, the verifier's favourites stand in for its own, with no lead.
    favourites = verifier.favourites[verifier_rows, None].repeat(1, 3, 1)
    leads = F.pad(verifier.leads[verifier_rows, None], (0, 0, 0, 2))
    mask_states = torch.zeros(len(places), verifier.states.shape[1])
    if masks:
        has_mask, has_previous = torch.tensor([(number is not None, bool(number)) for number in mask_numbers]).T
        mask_states[has_mask] = head.standardised(masks.rows.states[own_rows[has_mask]], MASK)
        for gate, present, rows in ((1, has_mask, own_rows), (2, has_previous, own_rows - 1)):
            favourites[present, gate] = masks.rows.favourites[rows[present]]
            leads[present, gate] = masks.rows.leads[rows[present]]
    return GuessBatch(
        verifier_states=head.standardised(verifier.states[verifier_rows], VERIFIER),
        mask_states=mask_states,
        codes=torch.tensor(codes),
        tokens=torch.stack([text[lasts], text[lasts - 1], torch.where(strengths > 0, repeated, text[lasts])], dim=1),
        has_repeat=strengths > 0,
        favourites=favourites.long(),
        leads=leads.float(),
        texts=text[torch.arange(longest).minimum(lasts[:, None])],
        wanted=verifier.favourites[targets, :TEACHER_TOP_K].long(),
        weights=(verifier.leads[targets, :TEACHER_TOP_K].float() / TEACHER_TEMPERATURE).softmax(-1),
    )


def random_guesses(head: SequentialHead, observations: Sequence[Observation], rng: random.Random) -> GuessBatch:
    """Return one batch of guesses, from random places of each answer."""
    longest = max(len(each.prompt) + len(each.answer) for each in observations)
    by_answer = [guesses_at(head, each, _random_places(each, rng), longest) for each in observations]
    return GuessBatch(*map(torch.cat, zip(*by_answer, strict=True)))


def candidate_scores(
    head: SequentialHead, vectors: Tensor, batch: GuessBatch, dropout: float = 0
) -> tuple[Tensor, Tensor]:
    """Return the scores [n, columns] of all tokens that are a candidate in any guess, and each token's column [vocab].

    This is `TorchGuesser`'s arithmetic, arranged so that a batch never needs a column for every token of the
    vocabulary. The last column stands for the tokens that have none. `vectors` are the rare tokens' [vocab, R].
    """
    gated = torch.cat([batch.favourites.flatten(1), batch.tokens], dim=1)
    is_rare = torch.zeros(len(vectors), dtype=torch.bool, device=vectors.device)
    is_rare[gated] = True
    is_rare[batch.texts] = True
    is_rare[head.common] = False
    rare = is_rare.nonzero()[:, 0]
    common = len(head.common)
    columns = torch.full_like(is_rare, common + len(rare), dtype=torch.long)
    columns[torch.cat([head.common, rare])] = torch.arange(common + len(rare), device=vectors.device)

    learnt = F.embedding(columns[batch.tokens].clamp(max=common - 1), head.common_inputs)
    tokens = torch.where(is_rare[batch.tokens, None], vectors[batch.tokens], learnt)
    tokens = torch.cat([tokens[:, :2], tokens[:, 2:] * batch.has_repeat[:, None, None]], dim=1)
    from_verifier, from_mask = head.from_states
    from_states = F.linear(F.dropout(batch.verifier_states, dropout), from_verifier)
    from_states = from_states + F.linear(F.dropout(batch.mask_states, dropout), from_mask)
    query, gates = head.step(from_states, tokens, batch.codes, dropout)

    with torch.no_grad():
        in_the_text = query.new_zeros(len(query), common + len(rare) + 1).scatter_(1, columns[batch.texts], 1.0)
        is_candidate = in_the_text.scatter(1, columns[gated], 1.0)[:, common:].bool()
    of_rare = F.pad(F.linear(query, vectors[rare]), (0, 1)) + gates[:, RARE, None]
    of_common = F.linear(query, head.common_outputs, head.common_bias)
    scores = torch.cat([of_common, of_rare.where(is_candidate, RULED_OUT)], dim=1)
    scores = scores.addcmul_(in_the_text, gates[:, IN_THE_TEXT, None])
    return scores.scatter_add_(1, columns[gated], gated_bonuses(gates, batch.leads, batch.has_repeat)), columns


def head_loss(head: SequentialHead, vectors: Tensor, batch: GuessBatch, dropout: float = DROPOUT) -> Tensor:
    """Return the cross-entropy against the model's own choices, among those that the head could have made.

    `vectors` is [vocab, R].
    """
    scores, columns = candidate_scores(head, vectors, batch, dropout)
    log_q = scores.log_softmax(-1).gather(1, columns[batch.wanted])
    is_candidate = log_q > RULED_OUT / 2
    return -(log_q * batch.weights * is_candidate).sum(-1).mean()
