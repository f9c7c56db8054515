"""Train a drafter's sequential head on the observations of its run."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from decoding.network.sequential_head import GATES, SequentialHead, token_vectors
from decoding.training.head_examples import GuessBatch, head_loss, random_guesses
from decoding.training.loop import Budget, Report, optimise
from decoding.training.observations import Observation

STATE_FILE = "training-head.pt"
COMMON_TOKENS = 4096  # The head always scores this many of the commonest tokens.
RANK = 256
HIDDEN = 512
ANSWERS_A_STEP = 8
EPOCHS = 5
"""An epoch takes some guesses from every answer. With more, the head begins to learn its answers by heart."""
FEWEST_STEPS = 100
ANSWERS_SAMPLED = 200  # The states' mean and spread are taken from this many answers.
# These are the learning rates of the head's projections, its vectors for each token, and its biases.
MATRIX_RATE = 1.2e-3
VECTOR_RATE = 2e-2
BIAS_RATE = 1e-2
WEIGHT_DECAY = 0.1


def fresh_head(output_matrix: Tensor, observations: Sequence[Observation], seed: int) -> SequentialHead:
    """Return a head that only follows its mask's favourites, and so guesses as a drafter with no head does.

    `output_matrix` is the base model's, [vocab, D].
    """
    vocab, width = output_matrix.shape
    generator = torch.Generator().manual_seed(seed)
    rank, hidden = min(RANK, width), min(HIDDEN, 2 * width)
    counts = Counter(token for each in observations for token in each.answer)
    common = torch.tensor(sorted(range(vocab), key=lambda token: -counts[token])[:COMMON_TOKENS])

    # Tokens' vectors lie along the directions in which the common tokens' rows differ most, each scaled alike.
    rows = output_matrix[common].detach().to("cpu", torch.float32)
    centre = rows.mean(0)
    variances, directions = torch.linalg.eigh(torch.cov((rows - centre).T))
    basis = (directions / (variances + 1e-4 * variances[-1]).sqrt()).T[-rank:].contiguous()
    vectors = token_vectors(rows, centre, basis)

    verifier = torch.cat([each.verifier.states for each in observations[:ANSWERS_SAMPLED]]).float()
    masks = [each.masks.rows.states for each in observations if each.masks][:ANSWERS_SAMPLED]
    of_masks = torch.cat(masks).float() if masks else verifier
    states = verifier, of_masks

    shapes = SequentialHead.shapes(len(common), width, rank, hidden)
    head = SequentialHead(**{name: torch.zeros(shape) for name, shape in shapes.items()})
    head.from_states[:, : 2 * hidden].normal_(0, 0.4 / width**0.5, generator=generator)
    head.from_tokens.normal_(0, 0.6 / (2 * rank) ** 0.5, generator=generator)
    head.query_bias[rank + GATES.index("mask")] = 1
    return replace(
        head,
        common=common,
        token_centre=centre,
        token_basis=basis,
        centres=torch.stack([each.mean(0) for each in states]),
        spreads=torch.stack([each.std(0, correction=0) + 1e-2 * each.std() for each in states]),
        common_inputs=vectors,
        common_outputs=vectors.clone(),
    )


def head_optimiser(head: SequentialHead) -> torch.optim.Optimizer:
    """Make the head's learnt tensors require gradients, and return their optimiser."""
    groups: list[dict[str, Any]] = [
        {
            "params": [head.from_states, head.from_tokens, head.to_query],
            "lr": MATRIX_RATE,
            "weight_decay": WEIGHT_DECAY,
        },
        {"params": [head.common_inputs, head.common_outputs], "lr": VECTOR_RATE},
        {"params": [head.codes, head.query_bias, head.common_bias], "lr": BIAS_RATE},
    ]
    for group in groups:
        for parameter in group["params"]:
            parameter.requires_grad_()
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)


def _an_epoch(observations: Sequence[Observation]) -> list[Observation]:
    """Return the answers of one epoch.

    Only those that the LoRA reached have masks. If they are under a third, they come twice, so that masks are learnt.
    """
    with_masks = [each for each in observations if each.masks]
    if 3 * len(with_masks) < len(observations):
        return [*observations, *with_masks]
    return list(observations)


def train_head(
    output_matrix: Tensor,
    observations: Sequence[Observation],
    start: SequentialHead | None,
    folder: Path,
    *,
    recipe: dict[str, Any],
    budget: Budget,
    device: str,
    publish: Callable[[SequentialHead, dict[str, Any]], None],
    report: Report,
) -> None:
    """Train a copy of `start`, or a fresh head, until the budget or `EPOCHS` ends it. `recipe` identifies the run.

    `output_matrix` is the base model's, [vocab, D]. `publish` is given the head and its progress at each checkpoint.
    """
    seed = recipe["seed"]
    first = start or fresh_head(output_matrix, observations, seed)
    head = first.map(lambda tensor: tensor.to(device, copy=True))
    vectors = token_vectors(output_matrix, first.token_centre, first.token_basis).to(device)
    an_epoch = _an_epoch(observations)
    steps_an_epoch = math.ceil(len(an_epoch) / ANSWERS_A_STEP)

    @lru_cache(1)
    def shuffled(epoch: int) -> list[Observation]:
        return random.Random(f"{seed}/head/{epoch}").sample(an_epoch, len(an_epoch))

    def loss_at(step: int) -> Tensor:
        epoch, index = divmod(step, steps_an_epoch)
        answers = shuffled(epoch)[index * ANSWERS_A_STEP :][:ANSWERS_A_STEP]
        rng = random.Random(f"{seed}/head/step/{step}")
        batch = random_guesses(first, answers, rng)
        torch.manual_seed(rng.getrandbits(63))  # Dropout draws from torch's own generator.
        return head_loss(head, vectors, GuessBatch(*(part.to(device) for part in batch)))

    enough = max(FEWEST_STEPS, EPOCHS * steps_an_epoch)
    optimise(
        [head_optimiser(head)],
        loss_at,
        budget=replace(budget, steps=min(enough, budget.steps or enough)),
        state_path=folder / STATE_FILE,
        recipe=recipe,
        publish=lambda progress: publish(head, progress),
        report=report,
    )
