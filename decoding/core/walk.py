"""Verify a tree of guesses.

At the root, take the token that plain decoding would. If a child holds it, step there and take the next; otherwise
stop. Every token comes from the model, so the tree may be built in any way at all, greedy or sampled.
"""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from decoding.core.acceptance import Draft, Outcome
from decoding.core.layout import Plan
from decoding.core.proposing import Guesses
from decoding.core.rejection import Draws
from decoding.core.sampling import Sampling, draw, draw_on_host, require_finite
from decoding.core.transfer import fetch, send

GUESSES_KEPT = 8
LEAST_GUESS = 0.02
"""A token with less probability than this is hardly ever worth a row."""

Reading = tuple[Callable[[int], int], list[Guesses]]
"""This pairs a function that gives the verifier's token at a row with the drafter's guesses at each position."""


def walk(
    logits: Tensor, plan: Plan, unresolved: Sequence[int], tree: Draft, sampling: Sampling, draws: Draws
) -> Outcome:
    """Follow the verifier's own tokens down `tree`, for as long as the tree holds them.

    In `logits` [rows read, vocab], row 0 is the root's, row i + 1 is node i's, and the masks' rows come last. No
    proposal is drawn: the best few guesses of each mask are kept.
    """
    assert tree.parents is not None
    row_draws = [0.0] * (1 + len(tree))
    if not sampling.greedy:  # Rows of one depth share the draw that plain decoding would use at that position.
        depths = [0, *(position - unresolved[0] + 1 for position in tree.positions)]
        uniforms = draws.peek(max(depths) + 1)
        row_draws = [uniforms[depth] for depth in depths]

    # Each call resolves its first position, so the proposal's first token is never needed.
    branch, proposal_rows = plan.proposals[0] if plan.proposals else (None, [])
    read = read_on_host if logits.is_cpu else read_on_device
    token_at, guesses = read(logits, len(proposal_rows[1:]), sampling, row_draws)

    # A node is found by its parent and its token.
    children = {edge: node for node, edge in enumerate(zip(tree.parents, tree.tokens, strict=True))}
    path: list[int] = []
    tokens = [token_at(0)]
    while (node := children.get((path[-1] if path else -1, tokens[-1]))) is not None:
        path.append(node)
        tokens.append(token_at(node + 1))
    draws.use(0 if sampling.greedy else len(tokens))

    # A branch reads the tree's leading rows, so it fits only if those were accepted.
    if branch is None or path[: branch.after] != list(range(branch.after)):
        return Outcome(len(path), tokens, path=path)
    return Outcome(len(path), tokens, chosen=0, path=path, guesses=guesses)


def read_on_device(logits: Tensor, mask_count: int, sampling: Sampling, row_draws: list[float]) -> Reading:
    """Read all of `logits` [rows read, vocab] with one synchronisation. The last `mask_count` rows are masks."""
    rows = logits[: len(row_draws)]
    kept = min(GUESSES_KEPT, logits.shape[1])
    if sampling.greedy:
        drawn = rows.argmax(-1)
    else:
        drawn = draw(sampling.probabilities(rows), send(row_draws, logits, torch.float32))
    best = logits[len(logits) - mask_count :].softmax(-1).topk(kept)
    found, chances, ids, peaks = fetch(drawn, best.values, best.indices, logits.amax(-1))
    require_finite(peaks)
    pairs = list(zip(map(int, ids), chances, strict=True))
    by_row = (pairs[kept * row : kept * (row + 1)] for row in range(mask_count))
    guesses = [{token: chance for token, chance in row if chance > LEAST_GUESS} for row in by_row]
    tokens = [int(token) for token in found]
    return tokens.__getitem__, guesses


def read_on_host(logits: Tensor, mask_count: int, sampling: Sampling, row_draws: list[float]) -> Reading:
    """Read only the rows on the path, because on a CPU each row costs a pass over the vocabulary."""
    scores = logits.numpy()

    def token_at(row: int) -> int:
        if not sampling.greedy:
            return draw_on_host(sampling.probabilities(logits[row : row + 1]).numpy()[0], row_draws[row])
        likeliest = int(scores[row].argmax())
        require_finite([scores.item(row, likeliest)])
        return likeliest

    guesses = _likeliest(logits[-mask_count:].softmax(-1).numpy()) if mask_count else []
    return token_at, guesses


def _likeliest(probabilities: NDArray[np.float32]) -> list[Guesses]:
    """Return the best guesses in each row of `probabilities` [masks, vocab].

    Few tokens are likely enough to keep, and sorting only those is far quicker here than `topk`.
    """
    flat = probabilities.ravel()
    (likely,) = (flat > LEAST_GUESS).nonzero()
    likely = likely[flat[likely].argsort(kind="stable")[::-1]]
    rows, tokens = np.divmod(likely, probabilities.shape[1])
    guesses: list[Guesses] = [{} for _ in range(len(probabilities))]
    for row, token, probability in zip(rows.tolist(), tokens.tolist(), flat[likely].tolist(), strict=True):
        guesses[row][token] = probability
    return [each if len(each) <= GUESSES_KEPT else dict(islice(each.items(), GUESSES_KEPT)) for each in guesses]
