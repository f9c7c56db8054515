"""This is SetDLM's own threshold decoder. It is not lossless: it commits confident guesses, and checks none."""

from collections.abc import Iterator

from decoding.core.lane import Call, Lane
from decoding.core.layout import Layout
from decoding.core.profile import ByLayout
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.schedules.registry import register_schedule

THRESHOLD = 0.9


def native(lane: Lane) -> Iterator[Call]:
    while not lane.finished:
        call = lane.propose()
        guesses = call.outcome.proposal
        surest = guesses.confidence.index(max(guesses.confidence))
        chosen = [i for i, confidence in enumerate(guesses.confidence) if confidence >= THRESHOLD or i == surest]
        yield lane.commit(call, [(guesses.positions[i], guesses.tokens[i]) for i in chosen])


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    return [Outline(None, [layout.lone_branch(settings.width)], pending=settings.width)]


register_schedule(
    "native",
    native,
    title="Native",
    tagline="commits unchecked guesses",
    colour="indigo",
    kind="unverified",
    width=ByLayout(block=1, adapted=1, aligned="window"),
    outline=outline,
    needs_any_order=True,
    needs_confidence=True,
)
