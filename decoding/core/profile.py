"""What a model can do. It is known without loading any weights, and it is all that a schedule may ask of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

LayoutName = Literal["block", "aligned", "adapted"]
CANNOT_BRANCH = (
    "some of its layers read rows in order, whatever mask and positions they are given. Recurrent layers do that, and "
    "so does attention with ALiBi's distances"
)


@dataclass(frozen=True)
class Profile:
    layout: LayoutName
    window: int = 0
    """How many positions an any-order model was trained to predict at once."""
    masks: int | None = None
    """How many masks an adapted model's drafter was trained with; 0 for a causal LM that has no drafter."""
    optional_adapter: bool = False
    classroom: bool = False
    draft_model: bool = False
    """Whether a second, smaller model comes with it."""
    branches: bool = True
    """Whether a call may hold a tree or masks. Only the loaded model shows that it may not."""
    built_in: str | None = None
    """The model's short name, if it has the drafter that comes with it."""

    @property
    def any_order(self) -> bool:
        return self.layout == "aligned"


@dataclass(frozen=True)
class ByModel:
    """A default that depends on the kind of model."""

    block: int
    adapted: int
    classroom: int | None = None
    """For the block-layout classroom model, where it differs from Nemotron's."""
    aligned: int | None = None
    """None stands for the model's own window."""
    swept: Mapping[str, int] = field(default_factory=dict, hash=False)
    """What was measured to be best for a built-in model and drafter, by its short name."""

    def of(self, profile: Profile) -> int:
        if profile.any_order:
            return self.aligned or profile.window
        if profile.layout == "adapted":
            return self.swept.get(profile.built_in or "", self.adapted)
        return self.classroom if profile.classroom and self.classroom else self.block
