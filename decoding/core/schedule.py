"""One record describes a schedule: its generator, how it is shown, its defaults and what it needs of a model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from decoding.core.cache import CallSize
from decoding.core.lane import Call, Lane
from decoding.core.layout import Branch, Layout, Plan, Request
from decoding.core.profile import CANNOT_BRANCH, ByLayout, Profile
from decoding.core.settings import LaneSettings
from decoding.limits import MAX_WIDTH

Colour = Literal["teal", "purple", "brown", "red", "green", "indigo", "amber", "blue", "rose", "grey"]
"""Lanes without a colour of their own take these in this order."""
Kind = Literal["speculative", "plain", "unverified"]
"""A schedule verifies drafts, or decodes plainly, or commits guesses that nothing has verified."""


class Outline(NamedTuple):
    """An outline describes one call of a typical iteration, without its tokens. Its fields become a `Request`."""

    drafted: int | None
    """The call verifies this many draft tokens. None stands for a call without a verifier."""
    branches: Sequence[Branch] = ()
    pad_to: int = 0
    pending: int = 1
    parents: Sequence[int] | None = None


@dataclass(frozen=True)
class Schedule:
    """A schedule is the rule for what each call drafts and verifies. `register_schedule` takes these fields."""

    name: str
    decode: Callable[[Lane], Iterator[Call]]
    """This generator runs until the lane has finished, and yields each call once it has dealt with it."""
    title: str
    tagline: str = ""
    colour: Colour | None = None
    width: int | ByLayout = 4
    """This is the default W, unless the model's profile has a tuned one."""
    max_rows: int | ByLayout | None = None
    """This is the default row budget, for a schedule that keeps to one. It then bounds every call."""
    outline: Callable[[Layout, LaneSettings, int], Sequence[Outline]] | None = None
    """It gives one iteration's calls for a draft's length. Without it, a call may verify W tokens and draft once."""
    bound: Callable[[Layout, LaneSettings], CallSize] | None = None
    """It gives the largest call, where neither the outline nor the width and the budget tell it."""
    kind: Kind = "speculative"
    needs_drafter: bool = True
    needs_draft_model: bool = False
    """True means that it calls a second model, through `lane.draft_model`."""
    needs_any_order: bool = False
    needs_left_to_right: bool = False
    needs_confidence: bool = False
    """True means that greedy proposals must come with their probabilities, which costs a softmax."""
    drafts_past_width: bool = False
    """True means that a branch may cover W + 1 positions, which takes one more trained mask."""
    chooses_width: bool = False
    """True means that W is only a limit, within which it plans each call."""
    version: int = 1
    """Raise it whenever the same prompt would get other calls, so that no benchmark mixes the two."""

    def refusal(self, profile: Profile) -> str | None:
        """Return the reason why a model cannot run this schedule, or None if it can."""
        if self.needs_any_order and not profile.any_order:
            return f"{self.title} needs an any-order model, such as classroom-anyorder or SetDLM."
        if self.needs_left_to_right and profile.any_order:
            return f"{self.title} needs a model that verifies left to right, and this is an any-order model."
        if self.needs_draft_model and not profile.draft_model:
            return (
                f"{self.title} needs a second model to draft for this one. Name a smaller one with the same vocabulary "
                "as --draft-model, or use smollm2-1.7b or classroom, which come with theirs."
            )
        if self.needs_drafter and not profile.branches:
            return f"{self.title} needs masks, and this model cannot take them: {CANNOT_BRANCH}. Race lookup or draft."
        if self.needs_drafter and profile.masks == 0:
            return (
                f"{self.title} needs a drafter, and this model has none. Make one with `packed-ss train --model MODEL "
                "--prompts FILE --out FOLDER`, then add --adapter FOLDER. Meanwhile, race ar against lookup."
            )
        return None

    def suits(self, profile: Profile) -> bool:
        return self.refusal(profile) is None

    def max_width(self, profile: Profile) -> int:
        if profile.masks is None or not self.needs_drafter:
            return MAX_WIDTH
        # The verifier's own row predicts a branch's first position, so n masks cover n + 1 positions.
        covered = profile.masks + 1
        return min(MAX_WIDTH, covered - 1 if self.drafts_past_width else covered)

    def default_width(self, profile: Profile) -> int:
        """Return the width that was tuned for this model, or else the schedule's own default."""
        untuned = self.width.of(profile) if isinstance(self.width, ByLayout) else self.width
        return min(profile.tuned_widths.get(self.name, untuned), self.max_width(profile))

    def default_rows(self, profile: Profile) -> int | None:
        return self.max_rows.of(profile) if isinstance(self.max_rows, ByLayout) else self.max_rows

    def iteration_plans(self, layout: Layout, settings: LaneSettings, drafted: int, cached: int = 1) -> list[Plan]:
        """Plan one typical iteration without a model, to size caches and graphs, or to teach with."""
        width = settings.width
        if self.outline:
            outlines = self.outline(layout, settings, drafted)
        else:
            outlines = [Outline(drafted, [layout.lone_branch(width)] if self.needs_drafter else [])]
        open_positions = max(width, 1) if layout.any_order else 2 * width + 1
        unresolved = range(cached + 1, cached + 1 + open_positions)
        plans = []
        for call in outlines:
            pending = [(cached, 0)] * call.pending
            draft = None if call.drafted is None else [0] * call.drafted
            plans.append(layout.plan(Request(pending, unresolved, draft, call.branches, call.pad_to, call.parents)))
        return plans

    def largest_calls(self, layout: Layout, settings: LaneSettings) -> list[CallSize]:
        """Return a bound on each kind of call after the prompt's."""
        if self.bound:
            sizes = [self.bound(layout, settings)]
        elif settings.max_rows is not None:
            base = min(settings.max_rows, 1 + layout.verifier_rows(settings.width))
            sizes = [CallSize(settings.max_rows, base, settings.max_rows - 1)]
        else:
            calls = [plan.rows for plan in self.iteration_plans(layout, settings, settings.width)]
            sizes = [CallSize(len(rows), rows.draft_from, len(rows) - rows.draft_from) for rows in calls]
        if settings.order == "confidence":
            # After a stop marker that came out of order, up to a window of verified tokens goes through again.
            again = settings.width
            sizes += [CallSize(rows + again, base + again, drafting) for rows, base, drafting in sizes]
        return sizes
