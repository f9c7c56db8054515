"""Linear-SS: one call drafts from the newest prefix, and a second verifies that draft."""

from collections.abc import Iterator

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane


def linear(lane: Lane) -> Iterator[Call]:
    if lane.layout.any_order:
        yield lane.call()
    elif not lane.layout.drafts_from_prompt:
        yield lane.accept(lane.call(lane.unresolved(), Draft()))
    scores: dict[int, float] = {}
    while not lane.finished:
        slots = lane.unresolved(scores)
        drafting = lane.call(slots, branches=[lane.layout.lone_branch(lane.width)])
        drafting.ends_iteration = False
        yield drafting
        verifying = lane.call(slots, drafting.outcome.proposal)
        scores = dict(zip(slots, verifying.outcome.verifier_confidence, strict=False))
        yield lane.accept(verifying)
