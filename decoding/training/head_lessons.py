"""What a sequential head learns from: guesses at random places of observed answers, given the true tokens before.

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
MASKLESS_SHARE = 0.1  # of the guesses in an answer that has masks
DISTANCE_WEIGHTS = [0.6**distance for distance in range(DISTANCES)]
DROPOUT = 0.1
RULED_OUT = -1e4  # Minus infinity would make NaN where the teacher gives a token no weight.


class Guesses(NamedTuple):
    """A batch of n guesses. Where a guess has no mask, its mask's state and leads are zero."""

    verifier_states: Tensor
    mask_states: Tensor
    """[n, D]. Both kinds are standardised."""
    codes: Tensor
    """[n, 3]."""
    tokens: Tensor
    """[n, 3]. These are the last token, the second last, and the repeat or else the last again."""
    has_repeat: Tensor
    favourites: Tensor
    leads: Tensor
    """[n, 3, FAVOURITES]."""
    texts: Tensor
    """[n, longest text]. These are the tokens before each guess, padded with the last of them."""
    wanted: Tensor
    weights: Tensor
    """[n, TEACHER_TOP_K]. These are the model's own likeliest tokens there, and their sharpened probabilities."""


class Place(NamedTuple):
    target: int
    """The index in the answer of the token to guess."""
    distance: int
    mask_row: int | None
    is_tree: bool


def _random_places(observation: Observation, rng: random.Random) -> list[Place]:
    masks, length = observation.masks, len(observation.answer)
    numbers, targets = (masks.numbers.tolist(), masks.targets.tolist()) if masks else ([], [])
    rows = rng.sample(range(len(numbers)), min(len(numbers), round((1 - MASKLESS_SHARE) * GUESSES_AN_ANSWER)))
    places = []
    for row in rows:
        is_tree = rng.random() < TREE_SHARE
        places.append(
            Place(targets[row], rng.randint(1, numbers[row] + 1) if is_tree else numbers[row] + 1, row, is_tree)
        )
    maskless = rng.sample(range(1, length), min(length - 1, GUESSES_AN_ANSWER - len(places)))
    for target, distance in zip(
        maskless, rng.choices(range(1, DISTANCES + 1), DISTANCE_WEIGHTS, k=len(maskless)), strict=True
    ):
        places.append(Place(target, min(distance, target), None, is_tree=True))
    return places


def _repeats(observation: Observation) -> list[Repeat]:
    """Return the hint for each token of the answer."""
    repeats, found = Repeats(observation.prompt), []
    for token in observation.answer:
        found.append(repeats.after())
        repeats.extend([token])
    return found


def guesses_at(head: SequentialHead, observation: Observation, places: Sequence[Place], longest: int) -> Guesses:
    """Gather all that the head is given at these places of one answer. Texts are padded to `longest`."""
    prompt, answer, verifier, masks = observation
    numbers, all_repeats = masks.numbers.tolist() if masks else [], _repeats(observation)
    mask_numbers = [None if place.mask_row is None else numbers[place.mask_row] for place in places]
    repeats = [all_repeats[place.target] if place.is_tree else NO_REPEAT for place in places]
    codes = [
        code_rows(place.distance, number, repeat.strength)
        for place, number, repeat in zip(places, mask_numbers, repeats, strict=True)
    ]
    targets, distances, own_rows = torch.tensor([(p.target, p.distance, p.mask_row or 0) for p in places]).T
    anchors, lasts, text = targets - distances, len(prompt) + targets - 1, torch.tensor(prompt + answer)
    repeated, strengths = torch.tensor(repeats).T

    # Where a mask is absent, the verifier's favourites stand in for its own, with no lead.
    favourites = verifier.favourites[anchors, None].repeat(1, 3, 1)
    leads = F.pad(verifier.leads[anchors, None], (0, 0, 0, 2))
    mask_states = torch.zeros(len(places), verifier.states.shape[1])
    if masks:
        has_mask, has_previous = torch.tensor([(number is not None, bool(number)) for number in mask_numbers]).T
        mask_states[has_mask] = head.standardised(masks.rows.states[own_rows[has_mask]], MASK)
        for gate, present, rows in ((1, has_mask, own_rows), (2, has_previous, own_rows - 1)):
            favourites[present, gate] = masks.rows.favourites[rows[present]]
            leads[present, gate] = masks.rows.leads[rows[present]]
    return Guesses(
        verifier_states=head.standardised(verifier.states[anchors], VERIFIER),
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


def random_guesses(head: SequentialHead, observations: Sequence[Observation], rng: random.Random) -> Guesses:
    longest = max(len(each.prompt) + len(each.answer) for each in observations)
    by_answer = [guesses_at(head, each, _random_places(each, rng), longest) for each in observations]
    return Guesses(*map(torch.cat, zip(*by_answer, strict=True)))


def candidate_scores(
    head: SequentialHead, vectors: Tensor, batch: Guesses, dropout: float = 0
) -> tuple[Tensor, Tensor]:
    """Return the scores [n, columns] of all tokens that are a candidate in any guess, and each token's column [vocab].

    This is `TorchGuesser`'s arithmetic, arranged so that a batch never needs a column for every token of the
    vocabulary. The last column stands for the tokens that have none. `vectors` are the rare tokens' [vocab, R].
    """
    gated = torch.cat([batch.favourites.flatten(1), batch.tokens], dim=1)
    is_rare = torch.zeros(len(vectors), dtype=torch.bool, device=vectors.device)
    is_rare[gated], is_rare[batch.texts], is_rare[head.common] = True, True, False
    rare, common = is_rare.nonzero()[:, 0], len(head.common)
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


def head_loss(head: SequentialHead, vectors: Tensor, batch: Guesses, dropout: float = DROPOUT) -> Tensor:
    """Return the cross-entropy against the model's own choices, among those that the head could have made."""
    scores, columns = candidate_scores(head, vectors, batch, dropout)
    log_q = scores.log_softmax(-1).gather(1, columns[batch.wanted])
    return -(log_q * batch.weights * (log_q > RULED_OUT / 2)).sum(-1).mean()
