"""Turn one call's logits into accepted tokens and a new proposal, greedily (the paper's Algorithm 1).

rejection.py does the same under sampling (Algorithm 2). On a GPU both rules work on the device, and fetch their result
in one transfer.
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
    """A draft holds guessed tokens that the verifier has not yet checked, with the position id of each.

    It is never padded, so a drafted mask id is a token like any other.
    """

    positions: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    """This is the largest probability of each token's distribution, which does not depend on the token drawn."""
    runner_up: list[float] = field(default_factory=list)
    """This is the second largest probability of each token's distribution."""
    q: Tensor | None = None
    """Under sampling, the tokens were drawn from these distributions [tokens, vocab]."""
    own: bool = False
    """True means that the schedule made the draft itself, without the model's drafter."""
    parents: list[int] | None = None
    """In a tree, each token's parent is the index of an earlier token, or -1 for the verified text."""
    sources: list[str] = field(default_factory=list)
    """These words tell the page where each token came from."""

    def __len__(self) -> int:
        return len(self.tokens)

    def at(self, unresolved: Sequence[int]) -> "Draft":
        """Return the draft for the leading `unresolved` positions, in that order, up to the first that it lacks."""
        index_of = {position: index for index, position in enumerate(self.positions)}
        picked = []
        for position in unresolved:
            if position not in index_of:
                break
            picked.append(index_of[position])
        # Sampling is left to right, so the picked rows are adjacent.
        q = self.q[picked[0] : picked[-1] + 1] if self.q is not None and picked else None
        return Draft(
            positions=list(unresolved[: len(picked)]),
            tokens=_pick(self.tokens, picked),
            confidence=_pick(self.confidence, picked),
            runner_up=_pick(self.runner_up, picked),
            q=q,
            own=self.own,
        )


def _pick(values: list[Value], indices: Sequence[int]) -> list[Value]:
    """Return the values at `indices`, or an empty list if these values were never computed."""
    return [values[index] for index in indices] if values else []


def two_largest(probabilities: Tensor) -> Tensor:
    """Return the two largest values [rows, 2] of `probabilities` [rows, vocab].

    This is quicker than `topk` over a vocabulary. An exact tie for first place counts as one token.
    """
    largest = probabilities.amax(-1, keepdim=True)
    without_largest = probabilities * (probabilities < largest)
    return torch.cat([largest, without_largest.amax(-1, keepdim=True)], dim=1)


@dataclass(slots=True)
class Outcome:
    """An outcome is what verifying one call found."""

    accepted: int = 0
    """This many leading draft tokens passed. It is the paper's h."""
    tokens: list[int] = field(default_factory=list)
    """These are the accepted tokens, and then the verifier's correction or bonus. They are the paper's C."""
    chosen: int | None = None
    """This is the index in `Plan.proposals` of the branch that supplies `proposal`."""
    proposal: Draft = field(default_factory=Draft)
    verifier_confidence: list[float] = field(default_factory=list)
    """This is the largest probability at each verifier row, if the lane asked for confidence."""
    uniforms: list[float] = field(default_factory=list)
    """Under sampling, these are the random numbers that the draft tokens were tested with."""
    path: list[int] = field(default_factory=list)
    """In a tree, these are the indices of the accepted nodes."""
    guesses: list[Guesses] = field(default_factory=list)
    """After a tree, these are the drafter's guesses for each position after the first."""


def chosen_branch(plan: Plan, accepted: int) -> int:
    """Return the index of the branch that has seen the most draft tokens without seeing a rejected one."""
    return bisect_right([branch.after for branch, _ in plan.proposals], accepted) - 1


def branch_on_device(plan: Plan, accepted: Tensor, draft_length: int) -> tuple[Tensor, Tensor]:
    """Return the chosen branch's rows and its `after`, without asking the host how many tokens were `accepted` [1].

    The rows are padded with row 0 to the length of the longest branch.
    """
    longest = max(len(rows) for _, rows in plan.proposals)
    by_accepted = (plan.proposals[chosen_branch(plan, count)] for count in range(draft_length + 1))
    # The table has a line for each possible count of accepted tokens, and the device picks the line.
    table = [[branch.after, *rows, *[0] * (longest - len(rows))] for branch, rows in by_accepted]
    (picked,) = send(table, accepted).index_select(0, accepted)
    return picked[1:], picked[:1]


def choose_likeliest(logits: Tensor, first: int) -> tuple[Tensor, Tensor]:
    """Choose tokens greedily from `logits` [n, vocab]. As a `ChooseTokens`, it gives the logits as its table."""
    return logits.argmax(-1), logits


class Match(NamedTuple):
    """A match is the result of comparing a draft with the verifier's likeliest tokens."""

    accepted: int
    verified: list[int]
    """These are the verifier's likeliest tokens, at least up to its first disagreement with the draft."""
    proposed: list[int]
    verifier_tops: list[float]
    """These are the two largest probabilities of each verifier row in turn, if they were asked for."""
    proposal_tops: list[float]


class Greedy:
    """This rule accepts a draft token if it is the verifier's likeliest. `logits` are always [rows read, vocab]."""

    def __init__(self, with_confidence: bool) -> None:
        self._with_confidence = with_confidence

    def select(
        self, logits: Tensor, plan: Plan, unresolved: Sequence[int], draft: Draft, proposer: Proposer
    ) -> Outcome:
        """Verify `draft`, and make the proposal of the branch that fits the result."""
        compare = self.on_host if logits.is_cpu and not self._with_confidence else self.on_device
        accepted, verified, proposed, verifier_tops, tops = compare(logits, plan, draft.tokens, proposer)
        outcome = Outcome(accepted, verified[: accepted + 1], verifier_confidence=verifier_tops[::2])
        if plan.proposals:
            outcome.chosen = chosen_branch(plan, accepted)
            outcome.proposal = proposal_of(plan.proposals[outcome.chosen][0], unresolved, proposed, tops)
        return outcome

    def on_device(self, logits: Tensor, plan: Plan, draft: list[int], proposer: Proposer) -> Match:
        """Compare the draft and choose the proposal with tensor operations, and fetch the result in one transfer."""
        verifier = logits[: plan.verifier_count]
        verified = verifier.argmax(-1)
        # The running product stays 1 up to the first disagreement, so its sum counts the leading matches.
        accepted = (verified[: len(draft)] == send(draft, logits)).cumprod(0).sum(0, keepdim=True)
        proposed, drafted = verified[:0], logits[:0]  # These stay empty if the call has no branch.
        if plan.proposals:
            proposed, drafted = proposer.propose(*branch_on_device(plan, accepted, len(draft)), choose_likeliest)
        tops = [two_largest(rows.softmax(-1)) if self._with_confidence else rows[:0] for rows in (verifier, drafted)]
        (count,), verified_ids, proposed_ids, peaks, verifier_tops, proposal_tops = fetch(
            accepted, verified, proposed, logits.amax(-1), *tops
        )
        require_finite(peaks)
        return Match(int(count), [*map(int, verified_ids)], [*map(int, proposed_ids)], verifier_tops, proposal_tops)

    def on_host(self, logits: Tensor, plan: Plan, draft: list[int], proposer: Proposer) -> Match:
        """Do what `on_device` does in fewer library calls, as each is slow once a pass has emptied the CPU's caches."""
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
