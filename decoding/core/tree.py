"""Verifying a tree of guesses.

At the root, take the token that plain decoding would. If a child holds it, step there and take the next; otherwise
stop. Every token comes from the model, so the tree may be built in any way at all, greedy or sampled.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from decoding.core.acceptance import Draft, Draws, Outcome, require_finite
from decoding.core.layout import Plan
from decoding.core.sampling import Sampling, draw
from decoding.core.transfer import fetch, send

GUESSES_KEPT = 8


def walk(
    logits: Tensor, plan: Plan, unresolved: Sequence[int], tree: Draft, sampling: Sampling, draws: Draws
) -> Outcome:
    """Row 0 of `logits` is the root's, and row i + 1 is node i's. Proposals are not drawn: their best few are kept."""
    assert tree.parents is not None
    depths = [0, *(position - unresolved[0] + 1 for position in tree.positions)]
    uniforms = [0.0] * len(depths) if sampling.greedy else draws.peek(max(depths) + 1)

    def tokens_at(rows: slice) -> Tensor:
        if sampling.greedy:
            return logits[rows].argmax(-1)
        points = send([uniforms[depth] for depth in depths[rows]], logits, torch.float64)
        return draw(sampling.probabilities(logits[rows]), points)

    # Each call resolves its first position, so the proposal's first token is never needed.
    branch, proposal_rows = plan.proposals[0] if plan.proposals else (None, [])
    ahead = logits[len(logits) - len(proposal_rows[1:]) :]
    token_at: Callable[[int], int]
    if logits.is_cpu:
        token_at, (chances, guesses) = _one_row_at_a_time(logits, sampling, tokens_at), _best_on_host(ahead)
    else:  # a GPU does all rows at once, and synchronises once
        best = ahead.log_softmax(-1).topk(min(GUESSES_KEPT, logits.shape[1]))
        found, chances, ids, peaks = fetch(tokens_at(slice(len(depths))), best.values, best.indices, logits.amax(-1))
        require_finite(peaks)
        token_at, guesses = [*map(int, found)].__getitem__, [*map(int, ids)]

    children = {pair: node for node, pair in enumerate(zip(tree.parents, tree.tokens, strict=True))}
    path: list[int] = []
    tokens = [token_at(0)]
    while (node := children.get((path[-1] if path else -1, tokens[-1]))) is not None:
        path.append(node)
        tokens.append(token_at(node + 1))
    draws.use(0 if sampling.greedy else len(tokens))

    outcome = Outcome(len(path), tokens, path=path)
    if branch is not None:
        kept = len(guesses) // max(1, len(ahead))
        pairs = list(zip(guesses, chances, strict=True))
        outcome.guesses = [dict(pairs[kept * row : kept * (row + 1)]) for row in range(len(ahead))]
        outcome.chosen = 0
    return outcome


def _one_row_at_a_time(
    logits: Tensor, sampling: Sampling, tokens_at: Callable[[slice], Tensor]
) -> Callable[[int], int]:
    """On a CPU each row costs a pass over the vocabulary, so only the rows on the path are read."""
    scores = logits.numpy()

    def token_at(row: int) -> int:
        likeliest = int(scores[row].argmax())
        require_finite([scores.item(row, likeliest)])
        return likeliest if sampling.greedy else int(tokens_at(slice(row, row + 1)))

    return token_at


def _best_on_host(logits: Tensor) -> tuple[list[float], list[int]]:
    """Each row's likeliest tokens and their log-probabilities. A few argmaxes are far quicker here than `topk`."""
    chances, tokens = [], []
    for row in logits.log_softmax(-1).numpy() if len(logits) else ():
        for _ in range(min(GUESSES_KEPT, len(row))):
            tokens.append(int(row.argmax()))
            chances.append(row.item(tokens[-1]))
            row[tokens[-1]] = -float("inf")
    return chances, tokens
