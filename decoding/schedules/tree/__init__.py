"""Packed-Tree is this project's extension. Each call verifies a tree of guesses, and drafts one call ahead.

By the time a stale draft is verified, the tokens that it missed are known. So between calls the draft is rebuilt.
The files of this package are the steps of that, in order:

    1. candidates   which tokens might come next, and the clues for each (one folder up, as Lookup shares it)
    2. features     those clues as numbers
    3. guide        a small network that turns the numbers into chances
    4. growing      the likeliest paths, as a tree
    5. masks        where the masks should start, and what they should win
    6. pricing      how many nodes and masks pay for themselves

Where the drafter has a sequential head, `from_head` takes the place of the first four.

A *guess* is what the drafter said at a mask. A *candidate* is a token that might come next, from any source, and a
*node* is a candidate that has a place in the tree. A *chance* is a probability of being accepted. A *cost* is time,
in units of a one-row call, and a *gain* is tokens.
"""

from collections.abc import Iterator

from decoding.core.cache import CallSize
from decoding.core.lane import Call, Lane
from decoding.core.layout import Layout
from decoding.core.profile import ByLayout
from decoding.core.rows import LARGEST_TREE
from decoding.core.schedule import Outline
from decoding.core.settings import LaneSettings
from decoding.schedules.candidates import unwanted_tokens
from decoding.schedules.registry import register_schedule
from decoding.schedules.tree.from_head import HeadGrower
from decoding.schedules.tree.growing import GuidedGrower, as_draft
from decoding.schedules.tree.masks import MaskRecord, branch_for, most_masks
from decoding.schedules.tree.pricing import Prices


def packed_tree(lane: Lane) -> Iterator[Call]:
    grower = HeadGrower(lane) if lane.has_head else GuidedGrower(lane)
    record = MaskRecord(most_masks(lane.layout, lane.settings), lane.has_head)
    prices = Prices(lane)
    unwanted = unwanted_tokens(lane)
    while not lane.finished:
        nodes = grower.grow(prices.thresholds(), next(unwanted))
        offer = record.best_offer(nodes)
        node_count, mask_count = prices.best_call(nodes, offer)
        draft = as_draft(nodes[:node_count], lane.output.frontier)
        call = lane.forward(draft, [branch_for(lane.layout, offer.after, mask_count)] if mask_count else [])
        outcome = lane.verify(call)
        lane.commit(call)
        first_masked = call.unresolved[offer.after + 1]
        masked_positions = range(first_masked, first_masked + len(outcome.guesses))
        if outcome.guesses:
            call.kept = range(lane.output.frontier, masked_positions.stop)
            record.observe(outcome.guesses)
        if not lane.finished:
            grower.observe(call, masked_positions)
        prices.record_call(len(outcome.tokens), node_count, mask_count)
        yield call


def outline(layout: Layout, settings: LaneSettings, drafted: int) -> list[Outline]:
    """Outline a call with a path of `drafted` nodes, and a second node for each of its first two positions."""
    path = list(range(-1, drafted - 1))
    parents = path + [parent for parent in (0, -1) if parent in path]
    return [Outline(len(parents), [branch_for(layout, 0, most_masks(layout, settings))], parents=parents)]


def bound(layout: Layout, settings: LaneSettings) -> CallSize:
    assert settings.max_rows is not None
    base = min(settings.max_rows, 1 + LARGEST_TREE)
    drafting = layout.branch_rows(most_masks(layout, settings) + 1)
    return CallSize(min(settings.max_rows, base + drafting), base, drafting)


register_schedule(
    "tree",
    packed_tree,
    title="Packed-Tree",
    tagline="our extension: a refreshed tree",
    colour="purple",
    width=ByLayout(block=31, adapted=8, aligned="window"),
    max_rows=ByLayout(block=64, adapted=10, aligned=64),
    outline=outline,
    bound=bound,
    needs_left_to_right=True,
    chooses_width=True,
    version=2,
)
