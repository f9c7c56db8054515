"""This is the paper's Algorithm 1. The schedules that share it differ only in which branches they prepare.

Sampling (Algorithm 2) changes only what `verify` does, and any-order models (Algorithm 3) only the order of
`lane.unresolved`. cache_free.py has the same loop with nothing hidden.
"""

from collections.abc import Callable, Iterator, Sequence

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.core.layout import Branch

ChooseBranches = Callable[[Draft], tuple[Draft, Sequence[Branch]]]
"""It takes the stored draft, and returns the part of it to verify and the branches to prepare."""


def one_call(lane: Lane, choose: ChooseBranches, pad_to: int) -> Iterator[Call]:
    draft = Draft()  # line 1
    while not lane.finished:  # line 2
        draft, branches = choose(draft)
        call = lane.forward(draft, branches, pad_to)  # lines 3 and 4: Get the verifier's v and the drafter's z.
        lane.verify(call)  # lines 5 and 6: h draft tokens match v, and C is those and the verifier's next token.
        lane.commit(call)  # lines 7 to 9: Append C, as far as the stopping rule allows.
        draft = lane.next_draft(call)  # line 10: Keep what is still unresolved of z.
        yield call
