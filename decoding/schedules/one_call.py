"""The schedules that verify and draft in one call. They differ only in which branches they prepare."""

from collections.abc import Callable, Iterator, Sequence

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.layouts import Branch

Choose = Callable[[Sequence[int], Draft], tuple[Draft, Sequence[Branch]]]
"""(open slots, stored draft) -> (the part of it to verify, the branches to prepare)."""


def one_call(lane: Lane, choose: Choose, pad_to: int) -> Iterator[Call]:
    """The paper's Algorithms 1 to 3. Line numbers are those of Algorithm 1."""
    if lane.layout.any_order:
        yield lane.call()
    slots, draft = lane.unresolved(), Draft()  # line 1
    while not lane.finished:  # line 2
        draft, branches = choose(slots, draft)
        call = lane.call(slots, draft, branches, pad_to)  # lines 3 to 6: v and z in one call, then h and C
        lane.accept(call)  # lines 7 to 9: prune C by the stopping rule, and append it
        proposal = call.outcome.proposal
        slots = lane.unresolved(dict(zip(proposal.positions, proposal.confidence, strict=False)))
        draft = proposal.at(slots[: lane.width])  # line 10: what is still unresolved is the next draft
        call.kept = draft.positions
        yield call


def packed(lane: Lane) -> Iterator[Call]:
    """One branch, which has seen none of the draft."""

    def choose(slots: Sequence[int], draft: Draft) -> tuple[Draft, Sequence[Branch]]:
        branch = lane.layout.lone_branch if lane.output.tokens else lane.layout.opening_branch
        return draft, [branch(lane.width)]

    return one_call(lane, choose, pad_to=lane.width)


def quadratic(lane: Lane) -> Iterator[Call]:
    """A branch for every place where verification may stop."""

    def choose(slots: Sequence[int], draft: Draft) -> tuple[Draft, Sequence[Branch]]:
        return draft, lane.layout.every_branch(min(lane.width, len(slots)), len(draft))

    return one_call(lane, choose, pad_to=lane.width)
