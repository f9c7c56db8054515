"""In Packed-SS, each call verifies the old draft and drafts once more, from the text as it stood before the call."""

from collections.abc import Iterator

from decoding.core.lane import Call, Lane
from decoding.core.layout import Layout
from decoding.core.profile import ByLayout
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.schedules.one_call import one_call
from decoding.schedules.registry import register_schedule


def packed(lane: Lane) -> Iterator[Call]:
    return one_call(lane, lambda draft: (draft, [lane.branch_ahead()]), pad_to=lane.width)


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    """Every call resolves a position, so at most W - 1 proposed tokens are left for the next draft."""
    width = settings.width
    return [Outline(min(drafted, width - 1), [layout.lone_branch(width)], pad_to=width)]


register_schedule(
    "packed",
    packed,
    title="Packed-SS",
    tagline="drafts one call ahead",
    colour="rose",
    width=ByLayout(block=31, adapted=5, aligned="window"),
    outline=outline,
)
