"""The decoders that do not speculate: plain decoding, and SetDLM's native threshold decoder."""

import math
from collections.abc import Iterator

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane

NATIVE_THRESHOLD = 0.9


def plain(lane: Lane) -> Iterator[Call]:
    """One token a call: the leftmost, or under confidence order the window's most confident."""
    if lane.settings.order == "confidence":
        yield from _by_confidence(lane, threshold=math.inf)
        return
    if lane.layout.any_order:
        yield lane.call()
    while not lane.finished:
        yield lane.accept(lane.call(lane.unresolved(), Draft()))


def native(lane: Lane) -> Iterator[Call]:
    """Not lossless: confident tokens are committed together, and nothing is verified."""
    return _by_confidence(lane, NATIVE_THRESHOLD)


def _by_confidence(lane: Lane, threshold: float) -> Iterator[Call]:
    yield lane.call()
    while not lane.finished:
        call = lane.call(lane.unresolved(), branches=[lane.layout.lone_branch(lane.width)])
        proposal = call.outcome.proposal
        best = proposal.confidence.index(max(proposal.confidence))
        commits = [i for i, confidence in enumerate(proposal.confidence) if confidence >= threshold or i == best]
        yield lane.accept(call, [(proposal.positions[i], proposal.tokens[i]) for i in commits])
