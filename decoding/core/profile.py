"""A profile says what a model can do. It needs no weights, and it is all that a schedule may ask of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

LayoutName = Literal["block", "aligned", "adapted"]
"""A layout is a way to arrange the rows of a call. Several families of model may share one."""
CANNOT_BRANCH = (
    "some of its layers read rows in order, whatever mask and positions they are given. Recurrent layers do that, and "
    "so does attention with ALiBi's distances"
)
"""Error messages give this as the reason why a model's profile has `branches=False`."""


def is_any_order(layout: LayoutName) -> bool:
    """Tell whether models with this layout can fill a window of positions in any order, and not only left to right."""
    return layout == "aligned"


@dataclass(frozen=True)
class Profile:
    """A profile holds the facts about a model that decide which lanes it can run, and their default settings."""

    layout: LayoutName
    window: int = 0
    """An any-order model was trained to predict this many positions at once."""
    masks: int | None = None
    """The drafter was trained with this many masks. It is 0 with no drafter, and None if the model needs none."""
    optional_adapter: bool = False
    """True means that the model has a proposal LoRA, as Nemotron does, which `adapter=True` turns on."""
    classroom: bool = False
    """True means that it is one of this project's tiny models, which know only their own word problems."""
    draft_model: bool = False
    """True means that a second, smaller model comes with it."""
    branches: bool = True
    """True means that a call may hold a tree or masks. Only the loaded model can show that it may not."""
    built_in: str | None = None
    """This is the model's short name in the catalog, if it has the drafter that comes with that name."""
    tuned_widths: Mapping[str, int] = field(default_factory=dict, hash=False)
    """These widths, by a schedule's name, were measured to suit this model. They replace the schedule's default."""

    @property
    def any_order(self) -> bool:
        return is_any_order(self.layout)


@dataclass(frozen=True)
class ByLayout:
    """This default has a value for each layout, because the layout decides how many rows a width takes."""

    block: int
    adapted: int
    aligned: int | Literal["window"]
    """The word "window" stands for the model's own `Profile.window`."""

    def of(self, profile: Profile) -> int:
        """Return the value for a model's layout."""
        value: int | Literal["window"] = getattr(self, profile.layout)
        return profile.window if value == "window" else value
