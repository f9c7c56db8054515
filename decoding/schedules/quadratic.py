"""In Quadratic-SS, each call verifies the old draft and drafts for every place where verification may stop."""

from collections.abc import Iterator, Sequence

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.core.layout import Branch, Layout
from decoding.core.profile import ByLayout
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.schedules.one_call import one_call
from decoding.schedules.registry import register_schedule


def quadratic(lane: Lane) -> Iterator[Call]:
    def choose(draft: Draft) -> tuple[Draft, Sequence[Branch]]:
        return draft, lane.layout.every_branch(min(lane.width, len(lane.unresolved)), len(draft))

    return one_call(lane, choose, pad_to=lane.width)


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    """Outside an any-order window, the draft is always full."""
    length = drafted if layout.any_order else settings.width
    return [Outline(length, layout.every_branch(settings.width, length), pad_to=settings.width)]


register_schedule(
    "quadratic",
    quadratic,
    title="Quadratic-SS",
    tagline="a draft for every outcome",
    colour="amber",
    width=ByLayout(block=7, adapted=2, aligned="window"),
    outline=outline,
    drafts_past_width=True,
)
