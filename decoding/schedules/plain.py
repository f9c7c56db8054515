"""Plain decoding writes one token a call. Every other schedule is measured against it."""

from collections.abc import Iterator

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.core.layout import Layout
from decoding.core.profile import ByLayout
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.schedules.registry import register_schedule


def plain(lane: Lane) -> Iterator[Call]:
    """Commit the leftmost token in each call, or under confidence order the most confident one of the window."""
    while not lane.finished:
        if lane.settings.order == "ltr":
            yield lane.step(Draft())
        else:
            call = lane.propose()
            guesses = call.outcome.proposal
            surest = guesses.confidence.index(max(guesses.confidence))
            yield lane.commit(call, [(guesses.positions[surest], guesses.tokens[surest])])


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    return [Outline(0) if settings.order == "ltr" else Outline(None, [layout.lone_branch(settings.width)])]


register_schedule(
    "ar",
    plain,
    title="Plain",
    tagline="one token a call",
    colour="grey",
    kind="plain",
    width=ByLayout(block=1, adapted=1, aligned="window"),  # Only confidence order has a window to choose from.
    outline=outline,
    needs_drafter=False,
)
