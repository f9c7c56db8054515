"""In Linear-SS, one call drafts from the newest text, and a second verifies that draft."""

from collections.abc import Iterator

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.core.layout import Layout
from decoding.core.profile import ByLayout
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.schedules.registry import register_schedule


def linear(lane: Lane) -> Iterator[Call]:
    if not (lane.layout.any_order or lane.layout.drafts_from_prompt):
        yield lane.step(Draft())  # This layout can draft only once it has a cached prompt and a first token.
    while not lane.finished:
        drafting = lane.propose()
        yield drafting
        verifying = lane.step(drafting.outcome.proposal)
        lane.order_by(dict(zip(verifying.unresolved, verifying.outcome.verifier_confidence, strict=False)))
        yield verifying


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    """The draft is always full. In the aligned layout, the drafting call has already cached the last token."""
    drafting = Outline(None, [layout.lone_branch(settings.width)])
    return [drafting, Outline(settings.width, pending=0 if layout.any_order else 1)]


register_schedule(
    "linear",
    linear,
    title="Linear-SS",
    tagline="draft, then verify",
    colour="blue",
    width=ByLayout(block=31, adapted=5, aligned="window"),
    outline=outline,
)
