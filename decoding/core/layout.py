"""What a schedule asks of one call, and what a layout answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from decoding.core.profile import LayoutName, is_any_order
from decoding.core.rows import Rows


@dataclass(frozen=True, slots=True)
class Branch:
    """Drafts `unresolved[start:stop]` from the verified prefix plus the first `after` draft tokens."""

    after: int
    start: int
    stop: int
    apart: bool = False
    """Whether this is the lone branch of Linear-SS or Packed-SS, which Nemotron keeps blind to the verifier."""


@dataclass(frozen=True, slots=True)
class Request:
    pending: Sequence[tuple[int, int]]
    """(position, token) of what is verified but not yet cached. In the first call, the prompt."""
    unresolved: Sequence[int]
    """The unresolved positions, in verification order."""
    draft: Sequence[int] | None = None
    """Tokens to verify at the leading unresolved positions; None for a call without a verifier."""
    branches: Sequence[Branch] = ()
    pad_to: int = 0
    """Pad the draft to this many rows, where the paper's layout does."""
    parents: Sequence[int] | None = None
    """For a draft that is a tree: each token's parent, or -1 for a child of the verified text."""


@dataclass(slots=True)
class Plan:
    rows: Rows = field(default_factory=Rows)
    settled: int = 0
    """Leading rows that stay cached whatever the verdict. Accepted draft rows follow them directly."""
    verifier_count: int = 0
    """The first logits rows are the verifier's predictions for this many unresolved positions."""
    proposals: list[tuple[Branch, list[int]]] = field(default_factory=list)
    """Each branch that can be chosen, with its logits rows."""

    def read(self, rows: Sequence[int]) -> list[int]:
        """Ask for the logits of `rows`; returns where they will be."""
        first = len(self.rows.read)
        self.rows.read += rows
        return list(range(first, len(self.rows.read)))


@dataclass(frozen=True)
class Layout(ABC):
    mask_id: int
    name: ClassVar[LayoutName]
    drafts_from_prompt: ClassVar[bool] = False
    """Whether Linear-SS can draft in the prompt's call."""

    @cached_property
    def any_order(self) -> bool:
        """Tell whether masks in a window predict their own positions, so that the prompt's call predicts nothing."""
        return is_any_order(self.name)

    @abstractmethod
    def plan(self, request: Request) -> Plan:
        """Return the rows of one call: the pending tokens first, then the draft, then the drafting rows."""

    def lone_branch(self, width: int) -> Branch:
        """The branch of Linear-SS and Packed-SS."""
        return Branch(0, 0, width, apart=True)

    def opening_branch(self, width: int) -> Branch:
        """Packed-SS's branch in its first iteration."""
        return self.lone_branch(width)

    def every_branch(self, width: int, draft_length: int) -> list[Branch]:
        """Quadratic-SS's branches: one for each number of draft tokens that may be accepted."""
        return [self.branch(after, after + width + 1) for after in range(draft_length + 1)]

    def branch(self, after: int, stop: int) -> Branch:
        """The cheapest branch that drafts up to `unresolved[stop]`."""
        return Branch(after, after, stop)

    def branch_rows(self, reach: int) -> int:
        """Rows taken by `branch(after, after + reach)`."""
        return reach

    def verifier_rows(self, draft_length: int) -> int:
        """Rows that verify an unpadded draft, beside the pending ones."""
        return draft_length


def add_causal_verifier(plan: Plan, request: Request, padding: Sequence[int] = ()) -> None:
    """The pending tokens and the draft as ordinary causal rows, each predicting the next position."""
    draft = request.draft or []
    positions, tokens = zip(*request.pending, strict=True)
    rows = plan.rows
    rows.add("prompt" if positions[0] == 0 else "last", tokens, positions, sees=0, within="causal")
    root = len(rows) - 1
    if request.parents is None:
        rows.add("draft", draft, request.unresolved[: len(draft)], sees=len(rows), within="causal")
    else:
        places: list[int] = []
        for parent in request.parents:
            places.append(places[parent] + 1 if parent >= 0 else request.unresolved[0])
        rows.add("draft", draft, places, sees=len(rows), within="tree", parents=request.parents)
    rows.add(
        "padding", padding, request.unresolved[len(draft) : len(draft) + len(padding)], sees=len(rows), within="causal"
    )
    plan.settled = len(tokens)
    plan.verifier_count = len(plan.read(range(root, root + len(draft) + 1)))
