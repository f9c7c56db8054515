"""From one call's logits to accepted tokens and a new proposal, greedily: Algorithm 1. rejection.py has Algorithm 2.

On a GPU both rules work on the device, and fetch their result in one transfer.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from decoding.core.layout import Branch, Plan
from decoding.core.proposing import Guesses, Proposer
from decoding.core.sampling import require_finite
from decoding.core.transfer import fetch, send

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


def two_largest(probabilities: Tensor) -> Tensor:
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
    guesses: list[Guesses] = field(default_factory=list)
    """For a tree: the drafter's guesses, for each position after the first."""


def chosen_branch(plan: Plan, accepted: int) -> int:
    """The branch that has seen the most draft tokens without seeing a rejected one."""
    return bisect_right([branch.after for branch, _ in plan.proposals], accepted) - 1


def branch_on_device(plan: Plan, accepted: Tensor, draft_length: int) -> tuple[Tensor, Tensor]:
    """Return the chosen branch's rows and its `after`, without asking the host how many tokens were `accepted` [1].

    The rows are padded with row 0 to the length of the longest branch.
    """
    longest = max(len(rows) for _, rows in plan.proposals)
    by_accepted = (plan.proposals[chosen_branch(plan, count)] for count in range(draft_length + 1))
    table = [[branch.after, *rows, *[0] * (longest - len(rows))] for branch, rows in by_accepted]
    (picked,) = send(table, accepted).index_select(0, accepted)
    return picked[1:], picked[:1]


def choose_likeliest(logits: Tensor, first: int) -> tuple[Tensor, Tensor]:
    """This is the `Choose` of greedy decoding. Its table is the logits themselves."""
    return logits.argmax(-1), logits


class Match(NamedTuple):
    accepted: int
    verified: list[int]
    """The verifier's likeliest tokens, at least up to its first disagreement with the draft."""
    proposed: list[int]
    verifier_tops: list[float]
    """The two largest probabilities of each verifier row, if they were asked for."""
    proposal_tops: list[float]


class Greedy:
    def __init__(self, with_confidence: bool) -> None:
        self._with_confidence = with_confidence

    def select(
        self, logits: Tensor, plan: Plan, unresolved: Sequence[int], draft: Draft, proposer: Proposer
    ) -> Outcome:
        match = self.on_host if logits.is_cpu and not self._with_confidence else self.on_device
        accepted, verified, proposed, verifier_tops, tops = match(logits, plan, draft.tokens, proposer)
        outcome = Outcome(accepted, verified[: accepted + 1], verifier_confidence=verifier_tops[::2])
        if plan.proposals:
            outcome.chosen = chosen_branch(plan, accepted)
            outcome.proposal = proposal_of(plan.proposals[outcome.chosen][0], unresolved, proposed, tops)
        return outcome

    def on_device(self, logits: Tensor, plan: Plan, draft: list[int], proposer: Proposer) -> Match:
        verifier = logits[: plan.verifier_count]
        verified = verifier.argmax(-1)
        accepted = (verified[: len(draft)] == send(draft, logits)).cumprod(0).sum(0, keepdim=True)
        proposed, drafted = verified[:0], logits[:0]
        if plan.proposals:
            proposed, drafted = proposer.propose(*branch_on_device(plan, accepted, len(draft)), choose_likeliest)
        tops = [two_largest(rows.softmax(-1)) if self._with_confidence else rows[:0] for rows in (verifier, drafted)]
        (count,), verified_ids, proposed_ids, peaks, *found = fetch(
            accepted, verified, proposed, logits.amax(-1), *tops
        )
        require_finite(peaks)
        return Match(int(count), [*map(int, verified_ids)], [*map(int, proposed_ids)], *found)

    def on_host(self, logits: Tensor, plan: Plan, draft: list[int], proposer: Proposer) -> Match:
        """Do the same in fewer library calls, each of which is slow once a pass has emptied the CPU's caches."""
        scores = logits.numpy()[: plan.verifier_count]
        verified = scores.argmax(-1).tolist()
        require_finite([scores.item(row, token) for row, token in enumerate(verified)])
        accepted = next((rank for rank, token in enumerate(draft) if token != verified[rank]), len(draft))
        if not plan.proposals:
            return Match(accepted, verified, [], [], [])
        branch, rows = plan.proposals[chosen_branch(plan, accepted)]
        return Match(accepted, verified, proposer.likeliest(rows, branch.after), [], [])


def proposal_of(
    branch: Branch, unresolved: Sequence[int], tokens: list[int], tops: list[float], q: Tensor | None = None
) -> Draft:
    """Make a branch's draft. `tokens` and `tops`, which has two values a token, may be padded past its end."""
    positions = list(unresolved[branch.start : branch.stop])
    tops = tops[: 2 * len(positions)]
    return Draft(positions, tokens[: len(positions)], tops[::2], tops[1::2], q)
