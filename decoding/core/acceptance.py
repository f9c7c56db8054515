"""From one call's logits to accepted tokens and a new proposal: Algorithm 1 (greedy) and Algorithm 2 (sampling).

Both rules work on the model's device and fetch their result in one transfer.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from decoding.core.layout import Plan
from decoding.core.sampling import Sampling, draw
from decoding.core.transfer import fetch, send
from decoding.errors import RunError

Value = TypeVar("Value")


@dataclass(slots=True)
class Draft:
    """Its length is a count: a drafted mask id is a token like any other."""

    positions: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    """The largest probability of each token's distribution, which does not depend on the token drawn."""
    runner_up: list[float] = field(default_factory=list)
    """The second largest."""
    q: Tensor | None = None
    """Under sampling, the distributions that the tokens were drawn from."""
    own: bool = False
    """Whether the schedule made it, and not the model's drafter."""
    parents: list[int] | None = None
    """For a tree: each token's parent among the earlier ones, or -1 for a child of the verified text."""
    sources: list[str] = field(default_factory=list)
    """Where each token came from, for display."""

    def __len__(self) -> int:
        return len(self.tokens)

    def at(self, unresolved: Sequence[int]) -> "Draft":
        """The tokens for the leading `unresolved` positions, in that order, up to the first that has none."""
        index_of, picked = {position: index for index, position in enumerate(self.positions)}, []
        for position in unresolved:
            if position not in index_of:
                break
            picked.append(index_of[position])
        # Sampling is left to right, so the picked rows are adjacent.
        q = self.q[picked[0] : picked[-1] + 1] if self.q is not None and picked else None
        columns = (_pick(self.tokens, picked), _pick(self.confidence, picked), _pick(self.runner_up, picked))
        return Draft(list(unresolved[: len(picked)]), *columns, q, self.own)


def _pick(values: list[Value], indices: Sequence[int]) -> list[Value]:
    """Nothing, where a rule did not compute these values."""
    return [values[index] for index in indices] if values else []


def _two_largest(probabilities: Tensor) -> Tensor:
    """[rows, 2]. Quicker than `topk` over a vocabulary; an exact tie for first place counts as one token."""
    largest = probabilities.amax(-1, keepdim=True)
    return torch.cat([largest, (probabilities * (probabilities < largest)).amax(-1, keepdim=True)], dim=1)


@dataclass(slots=True)
class Outcome:
    accepted: int = 0
    """h: how many leading draft tokens passed."""
    tokens: list[int] = field(default_factory=list)
    """C: those tokens, then the verifier's correction or bonus."""
    chosen: int | None = None
    """Index into the plan's proposals."""
    proposal: Draft = field(default_factory=Draft)
    verifier_confidence: list[float] = field(default_factory=list)
    uniforms: list[float] = field(default_factory=list)
    path: list[int] = field(default_factory=list)
    """For a tree: the nodes that were accepted."""
    guesses: list[dict[int, float]] = field(default_factory=list)
    """For a tree: the drafter's likeliest tokens and their log-probabilities, for each position after the first."""


def chosen_branch(plan: Plan, accepted: int) -> int:
    """The branch that has seen the most draft tokens without seeing a rejected one."""
    return bisect_right([branch.after for branch, _ in plan.proposals], accepted) - 1


class Greedy:
    def __init__(self, with_confidence: bool) -> None:
        self._with_confidence = with_confidence

    def select(self, logits: Tensor, plan: Plan, unresolved: Sequence[int], draft: Draft) -> Outcome:
        h, tokens, peaks = (_match_on_host if logits.is_cpu else _match_on_device)(
            logits, draft.tokens, self._with_confidence
        )
        require_finite(peaks)
        confidence, runner_up = (peaks[::2], peaks[1::2]) if self._with_confidence else ([], [])
        outcome = Outcome(h, tokens[: min(h + 1, plan.verifier_count)])
        outcome.verifier_confidence = confidence[: plan.verifier_count]
        if plan.proposals:
            outcome.chosen = chosen_branch(plan, h)
            branch, rows = plan.proposals[outcome.chosen]
            positions = list(unresolved[branch.start : branch.stop])
            outcome.proposal = Draft(positions, _pick(tokens, rows), _pick(confidence, rows), _pick(runner_up, rows))
        return outcome


def _match_on_device(logits: Tensor, draft: list[int], with_confidence: bool) -> tuple[int, list[int], list[float]]:
    """h, each row's best token, and its two largest probabilities (or just its largest logit, to detect NaN)."""
    best = logits.argmax(-1)
    matches = (best[: len(draft)] == send(draft, logits)).cumprod(0).sum()
    (h,), tokens, peaks = fetch(matches, best, _two_largest(logits.softmax(-1)) if with_confidence else logits.amax(-1))
    return int(h), [int(token) for token in tokens], peaks


def _match_on_host(logits: Tensor, draft: list[int], with_confidence: bool) -> tuple[int, list[int], list[float]]:
    """The same in fewer library calls: after a pass has emptied the CPU's caches, each costs tens of microseconds."""
    scores = logits.numpy()
    best = scores.argmax(-1).tolist()
    h = next((rank for rank, token in enumerate(draft) if token != best[rank]), len(draft))
    if with_confidence:
        return h, best, _two_largest(logits.softmax(-1)).flatten().tolist()
    return h, best, [scores.item(row, token) for row, token in enumerate(best)]


def judge(p: Tensor, q: Tensor, draft: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """Exact rejection sampling: h and the verifier's own token, as one-element tensors.

    `q` must be what `draft` was drawn from, however old. `uniforms` has one draw a draft token and one more.
    """
    count = len(draft)
    p_draft, q_draft = p[:count].gather(1, draft[:, None])[:, 0], q.gather(1, draft[:, None])[:, 0]
    # Strictly less, so that a draw of exactly 0 cannot admit a token that the target rules out.
    h = (uniforms[:count] * q_draft < p_draft).cumprod(0).sum(0, keepdim=True)
    target = p.index_select(0, h.clamp(max=len(p) - 1))
    residual = (target - q.index_select(0, h.clamp(max=count - 1))).clamp(min=0)
    # When p and q differ by rounding alone, nothing is left over and p itself is the answer.
    rejected = (h < count) & (residual.sum() > 0)
    return h, draw(torch.where(rejected, residual, target), uniforms[-1:])


def match(p: Tensor, draft: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """`judge` for a draft without a distribution: draw each token as plain decoding would, until one differs from it.

    Every token comes from `p`, so the draft may be anything.
    """
    drawn = draw(p, uniforms[: len(p)])
    h = (drawn[: len(draft)] == draft).cumprod(0).sum(0, keepdim=True)
    return h, drawn.index_select(0, h.clamp(max=len(p) - 1))


class Draws:
    """A lane's uniform draws. One that decided nothing may be looked at again."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._unused: list[float] = []

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    def peek(self, count: int) -> list[float]:
        self._unused += self._rng.random(max(0, count - len(self._unused))).tolist()
        return self._unused[:count]

    def use(self, count: int) -> None:
        del self._unused[:count]


class Rejection:
    def __init__(self, sampling: Sampling, draws: Draws, with_confidence: bool) -> None:
        self._sampling, self._draws, self._with_confidence = sampling, draws, with_confidence

    def select(self, logits: Tensor, plan: Plan, unresolved: Sequence[int], draft: Draft) -> Outcome:
        longest = max((len(rows) for _, rows in plan.proposals), default=0)
        draws = self._draws.peek(len(draft) + 1 + longest)
        uniforms, tokens = send(draws, logits, torch.float64), send(draft.tokens, logits)
        h, own, proposed, confidence, q = tokens.new_zeros(1), tokens[:0], tokens[:0], tokens[:0], None
        if plan.verifier_count:
            p = self._sampling.probabilities(logits[: plan.verifier_count])
            tests = uniforms[: len(draft) + 1]
            h, own = match(p, tokens, tests) if draft.q is None else judge(p, draft.q.to(p.device), tokens, tests)
        if longest:
            # A table from h to logits rows lets the device pick the branch without asking the host.
            table = [plan.proposals[chosen_branch(plan, accepted)][1] for accepted in range(len(draft) + 1)]
            rows = send([row + [0] * (longest - len(row)) for row in table], logits).index_select(0, h)[0]
            q = self._sampling.probabilities(logits.index_select(0, rows))
            proposed = draw(q, uniforms[len(draft) + 1 :])
            confidence = _two_largest(q) if self._with_confidence else confidence
        (counted,), own_ids, proposed_ids, tops, peaks = fetch(h, own, proposed, confidence, logits.amax(-1))
        require_finite(peaks)
        accepted = int(counted)
        kept = [*draft.tokens[:accepted], *map(int, own_ids)][: plan.verifier_count]
        outcome = Outcome(accepted, kept, uniforms=[] if draft.q is None else draws[: len(draft)])
        # Using up one draw a token, as plain decoding does, gives its very text for the same seed.
        self._draws.use(len(kept) if draft.q is None and not longest else len(draws))
        if plan.proposals:
            outcome.chosen = chosen_branch(plan, accepted)
            branch = plan.proposals[outcome.chosen][0]
            positions = list(unresolved[branch.start : branch.stop])
            drawn, tops = [*map(int, proposed_ids[: len(positions)])], tops[: 2 * len(positions)]
            outcome.proposal = Draft(positions, drawn, tops[::2], tops[1::2], q)
        return outcome


def require_finite(values: list[float]) -> None:
    if not math.isfinite(sum(values)):
        raise RunError(
            "The model produced NaN or infinite logits. Its weights may be damaged or its dtype too narrow: "
            "try dtype float32, and run `packed-ss check` on it."
        )
