"""Turn one call's logits into accepted tokens and a new proposal, under sampling (the paper's Algorithm 2).

A GPU judges all rows at once and synchronises once. On a CPU each row costs a pass over the vocabulary, so rows are
read only up to the first rejection. A test holds the two to the same result.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from decoding.core.acceptance import Draft, Outcome, branch_on_device, chosen_branch, proposal_of, two_largest
from decoding.core.layout import Plan
from decoding.core.proposing import Proposer
from decoding.core.sampling import Sampling, draw, draw_on_host, require_finite
from decoding.core.transfer import fetch, send


class Draws:
    """This is a lane's stream of uniform random numbers. A draw that decided nothing may be looked at again."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._unused: list[float] = []

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    def peek(self, count: int) -> list[float]:
        """Return the next `count` draws, without using them up."""
        self._unused += self._rng.random(max(0, count - len(self._unused))).tolist()
        return self._unused[:count]

    def use(self, count: int) -> None:
        del self._unused[:count]


class Decision(NamedTuple):
    """A decision is the result of testing one draft and drawing one proposal."""

    accepted: int
    own: list[int]
    """This holds the verifier's correction or bonus, if it has a row for one."""
    proposed: list[int]
    q: Tensor | None
    """`proposed` was drawn from these distributions [tokens, vocab]."""
    tops: list[float]
    """These are the two largest probabilities of each row of `q` in turn, if they were asked for."""


class Rejection:
    """This rule accepts draft tokens by rejection sampling. `logits` are always [rows read, vocab]."""

    def __init__(self, sampling: Sampling, draws: Draws, with_confidence: bool) -> None:
        self._sampling = sampling
        self._draws = draws
        self._with_confidence = with_confidence

    def select(
        self, logits: Tensor, plan: Plan, unresolved: Sequence[int], draft: Draft, proposer: Proposer
    ) -> Outcome:
        """Verify `draft`, and draw the proposal of the branch that fits the result."""
        longest = max((len(rows) for _, rows in plan.proposals), default=0)
        draws = self._draws.peek(len(draft) + 1 + longest)
        decide = self.on_host if logits.is_cpu else self.on_device
        verify_draws, propose_draws = draws[: len(draft) + 1], draws[len(draft) + 1 :]
        accepted, own, proposed, q, tops = decide(logits, plan, draft, proposer, verify_draws, propose_draws)
        kept = [*draft.tokens[:accepted], *own][: plan.verifier_count]
        outcome = Outcome(accepted, kept, uniforms=[] if draft.q is None else draws[: len(draft)])
        # Using up one draw a token, as plain decoding does, gives its very text for the same seed.
        self._draws.use(len(kept) if draft.q is None and not longest else len(draws))
        if plan.proposals:
            outcome.chosen = chosen_branch(plan, accepted)
            outcome.proposal = proposal_of(plan.proposals[outcome.chosen][0], unresolved, proposed, tops, q)
        return outcome

    def on_device(
        self,
        logits: Tensor,
        plan: Plan,
        draft: Draft,
        proposer: Proposer,
        verify_draws: list[float],
        propose_draws: list[float],
    ) -> Decision:
        """Judge all rows at once with tensor operations, and fetch the result in one transfer."""
        uniforms, tokens = send(verify_draws + propose_draws, logits, torch.float32), send(draft.tokens, logits)
        h = tokens.new_zeros(1)
        own = proposed = confidence = tokens[:0]  # Each stays empty unless this call gives it a value.
        q = None
        if plan.verifier_count:
            p = self._sampling.probabilities(logits[: plan.verifier_count])
            if draft.q is None:
                h, own = match(p, tokens, uniforms[: len(verify_draws)])
            else:
                h, own = judge(p, draft.q.to(p.device), tokens, uniforms[: len(verify_draws)])

        def choose(rows: Tensor, first: int) -> tuple[Tensor, Tensor]:
            probabilities = self._sampling.probabilities(rows)
            return draw(probabilities, uniforms[len(verify_draws) + first :][: len(rows)]), probabilities

        if propose_draws:
            proposed, q = proposer.propose(*branch_on_device(plan, h, len(draft)), choose)
            if self._with_confidence:
                confidence = two_largest(q)
        (counted,), own_ids, proposed_ids, tops, peaks = fetch(h, own, proposed, confidence, logits.amax(-1))
        require_finite(peaks)
        return Decision(int(counted), [*map(int, own_ids)], [*map(int, proposed_ids)], q, tops)

    def on_host(
        self,
        logits: Tensor,
        plan: Plan,
        draft: Draft,
        proposer: Proposer,
        verify_draws: list[float],
        propose_draws: list[float],
    ) -> Decision:
        """Decide as `on_device` does, but read the verifier's rows only up to the first rejection."""
        accepted, own = self._verify_in_turn(logits[: plan.verifier_count], draft, verify_draws)
        if not propose_draws:
            return Decision(accepted, own, [], None, [])

        def choose(rows: Tensor, first: int) -> tuple[Tensor, Tensor]:
            probabilities = self._sampling.probabilities(rows)
            return send([*map(draw_on_host, probabilities.numpy(), propose_draws[first:])], logits), probabilities

        branch, rows = plan.proposals[chosen_branch(plan, accepted)]
        proposed, q = proposer.propose(send(rows, logits), send([branch.after], logits), choose)
        tops = two_largest(q).flatten().tolist() if self._with_confidence else []
        return Decision(accepted, own, proposed.tolist(), q, tops)

    def _verify_in_turn(self, logits: Tensor, draft: Draft, verify_draws: list[float]) -> tuple[int, list[int]]:
        """Do what `judge` and `match` do, a row at a time. `logits` are [verifier rows, vocab]."""
        for rank in range(len(logits)):
            (p,) = self._sampling.probabilities(logits[rank : rank + 1]).numpy()
            if draft.q is None or rank == len(draft):
                own = draw_on_host(p, verify_draws[rank])
                if rank == len(draft) or draft.tokens[rank] != own:
                    return rank, [own]
                continue
            q, token = draft.q.cpu().numpy()[rank], draft.tokens[rank]
            if not verify_draws[rank] * q.item(token) < p.item(token):
                residual = np.maximum(p - q, 0)
                return rank, [draw_on_host(residual if residual.any() else p, verify_draws[-1])]
        return len(logits), []


def judge(p: Tensor, q: Tensor, draft: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """Do exact rejection sampling, and return the number of accepted tokens [1] and the verifier's own token [1].

    `p` [verifier rows, vocab] is the verifier's. `q` [n, vocab] must be what `draft` [n] was drawn from, however old it
    is. `uniforms` [n + 1] has a draw for each draft token, and one for the verifier's own.
    """
    count = len(draft)
    p_draft, q_draft = p[:count].gather(1, draft[:, None])[:, 0], q.gather(1, draft[:, None])[:, 0]
    # The test is strict, so that a draw of exactly 0 cannot admit a token that the target rules out.
    h = (uniforms[:count] * q_draft < p_draft).cumprod(0).sum(0, keepdim=True)
    target = p.index_select(0, h.clamp(max=len(p) - 1))
    residual = (target - q.index_select(0, h.clamp(max=count - 1))).clamp(min=0)
    # When p and q differ by rounding alone, nothing is left over and p itself is the answer.
    rejected = (h < count) & (residual.sum() > 0)
    return h, draw(torch.where(rejected, residual, target), uniforms[-1:])


def match(p: Tensor, draft: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """Judge a draft that has no q: draw each token as plain decoding would, until one differs from the draft.

    The shapes and the results are those of `judge`.

    Every token comes from `p`, so the draft may be anything.
    """
    drawn = draw(p, uniforms[: len(p)])
    h = (drawn[: len(draft)] == draft).cumprod(0).sum(0, keepdim=True)
    return h, drawn.index_select(0, h.clamp(max=len(p) - 1))
