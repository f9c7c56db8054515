"""A schedule describes a call as a `Request`, and a model's `Layout` turns that into a `Plan` of rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from decoding.core.profile import LayoutName, is_any_order
from decoding.core.rows import Rows


@dataclass(frozen=True, slots=True)
class Branch:
    """A branch drafts `unresolved[start:stop]` from the verified prefix plus the first `after` draft tokens."""

    after: int
    start: int
    stop: int
    apart: bool = False
    """True marks the lone branch of Linear-SS or Packed-SS, which the block layout keeps blind to the verifier."""


@dataclass(frozen=True, slots=True)
class Request:
    """A request says what one call must cache, verify and draft, whatever the layout."""

    pending: Sequence[tuple[int, int]]
    """These (position, token) pairs are verified but not yet cached. In the first call, they are the prompt."""
    unresolved: Sequence[int]
    """These positions have no verified token yet. They are listed in the order of verification."""
    draft: Sequence[int] | None = None
    """These tokens are verified at the leading unresolved positions. None asks for a call without a verifier."""
    branches: Sequence[Branch] = ()
    pad_to: int = 0
    """Pad the draft to this many rows, where the paper's layout does."""
    parents: Sequence[int] | None = None
    """If the draft is a tree, this gives each token's parent, or -1 for a child of the verified text."""


@dataclass(slots=True)
class Plan:
    """A plan holds the rows of one call, and says which of its logits belong to the verifier and to each branch."""

    rows: Rows = field(default_factory=Rows)
    settled: int = 0
    """This many leading rows stay cached however the draft fares. Accepted draft rows follow them directly."""
    verifier_count: int = 0
    """The first logits rows are the verifier's predictions for this many unresolved positions."""
    proposals: list[tuple[Branch, list[int]]] = field(default_factory=list)
    """This pairs each branch that can be chosen with the indices of its logits."""

    def read(self, rows: Sequence[int]) -> list[int]:
        """Ask for the logits of `rows`, and return the indices that they will have in the call's logits."""
        first = len(self.rows.read)
        self.rows.read += rows
        return list(range(first, len(self.rows.read)))


@dataclass(frozen=True)
class Layout(ABC):
    """A layout arranges the verifier's rows and the drafting rows in the way that a model was trained to read them."""

    mask_id: int
    name: ClassVar[LayoutName]
    drafts_from_prompt: ClassVar[bool] = False
    """True means that Linear-SS can draft in the prompt's call."""

    @cached_property
    def any_order(self) -> bool:
        """Tell whether masks in a window predict their own positions, so that the prompt's call predicts nothing."""
        return is_any_order(self.name)

    @abstractmethod
    def plan(self, request: Request) -> Plan:
        """Return the rows of one call: the pending tokens first, then the draft, then the drafting rows."""

    def lone_branch(self, width: int) -> Branch:
        """Return the one branch of Linear-SS and Packed-SS."""
        return Branch(0, 0, width, apart=True)

    def opening_branch(self, width: int) -> Branch:
        """Return Packed-SS's branch for its first iteration."""
        return self.lone_branch(width)

    def every_branch(self, width: int, draft_length: int) -> list[Branch]:
        """Return Quadratic-SS's branches: one for each number of draft tokens that may be accepted."""
        return [self.branch(after, after + width + 1) for after in range(draft_length + 1)]

    def branch(self, after: int, stop: int) -> Branch:
        """Return the cheapest branch that sees `after` draft tokens, and drafts up to `unresolved[stop]`."""
        return Branch(after, after, stop)

    def branch_rows(self, reach: int) -> int:
        """Return the number of rows that `branch(after, after + reach)` takes."""
        return reach

    def verifier_rows(self, draft_length: int) -> int:
        """Return the number of rows that verify an unpadded draft, beside the pending ones."""
        return draft_length


def add_causal_verifier(plan: Plan, request: Request, padding: Sequence[int] = ()) -> None:
    """Add the pending tokens and the draft as ordinary causal rows, each of which predicts the next position."""
    draft = request.draft or []
    positions, tokens = zip(*request.pending, strict=True)
    rows = plan.rows
    rows.add("prompt" if positions[0] == 0 else "last", tokens, positions, sees=0, within="causal")
    root = len(rows) - 1  # The last pending row predicts the first unresolved position.
    if request.parents is None:
        rows.add("draft", draft, request.unresolved[: len(draft)], sees=len(rows), within="causal")
    else:
        node_positions: list[int] = []
        for parent in request.parents:
            node_positions.append(node_positions[parent] + 1 if parent >= 0 else request.unresolved[0])
        rows.add("draft", draft, node_positions, sees=len(rows), within="tree", parents=request.parents)
    padded_positions = request.unresolved[len(draft) : len(draft) + len(padding)]
    rows.add("padding", padding, padded_positions, sees=len(rows), within="causal")
    plan.settled = len(tokens)
    plan.verifier_count = len(plan.read(range(root, root + len(draft) + 1)))
