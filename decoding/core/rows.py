"""A model call is rows: token ids, position ids, who may see whom, and which rows are drafting.

Every row sees the whole cache. Inside the call, a row sees the first `sees` rows and the rows of its own group.
That describes all of the paper's masks in three numbers a row, however long the prompt is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

Role = Literal["prompt", "last", "draft", "padding", "proposal", "N", "O", "M", "R"]
"""What a row is for. The capitals are the paper's, for the aligned layout."""
Within = Literal["self", "causal", "block"]
"""What a row sees of its own segment: itself, the rows up to itself, or all of it."""


@dataclass(frozen=True, slots=True)
class Segment:
    """Consecutive rows with one role, such as the verifier or one proposal branch."""

    role: Role
    start: int
    end: int
    within: Within


@dataclass(slots=True)
class Rows:
    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    sees: list[int] = field(default_factory=list)
    group_starts: list[int] = field(default_factory=list)
    group_ends: list[int] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    draft_from: int = 0
    """Drafting rows come last, from this index on. Only they get a LoRA."""
    read: list[int] = field(default_factory=list)
    """The rows whose logits are needed, in the order wanted."""

    def __len__(self) -> int:
        return len(self.tokens)

    def add(
        self,
        role: Role,
        tokens: Sequence[int],
        positions: Sequence[int],
        *,
        sees: int | Sequence[int],
        within: Within,
        drafting: bool = False,
    ) -> range:
        """Append a segment and return its row numbers."""
        start, count = len(self.tokens), len(tokens)
        added = range(start, start + count)
        if count:
            self.tokens += tokens
            self.positions += positions
            self.sees += [sees] * count if isinstance(sees, int) else sees
            self.group_starts += added if within == "self" else [start] * count
            self.group_ends += [added.stop] * count if within == "block" else range(start + 1, added.stop + 1)
            self.segments.append(Segment(role, start, added.stop, within))
            if not drafting:
                self.draft_from = added.stop
        return added


def visibility(sees: Tensor, group_starts: Tensor, group_ends: Tensor, columns: Tensor) -> Tensor:
    """Boolean [..., rows, columns]. Columns count from the call's first row, so cached ones are negative."""
    return (columns < sees[..., None]) | ((columns >= group_starts[..., None]) & (columns < group_ends[..., None]))
