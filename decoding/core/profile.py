"""What a model can do. It is known without loading any weights, and it is all that a schedule may ask of a model."""

from dataclasses import dataclass
from typing import Literal

LayoutName = Literal["block", "aligned", "adapted"]
CANNOT_BRANCH = "some of its layers read rows in order whatever the attention mask says, as recurrent layers do"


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
    best_widths: tuple[tuple[str, int], ...] = ()
    """By schedule, where a sweep of this very model and drafter found them."""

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

    def of(self, profile: Profile) -> int:
        if profile.any_order:
            return self.aligned or profile.window
        if profile.layout == "adapted":
            return self.adapted
        return self.classroom if profile.classroom and self.classroom else self.block
