"""A model call is rows: token ids, position ids, who may see whom, and which rows are drafting.

Every row sees the whole cache. Inside the call, a row sees the first `sees` rows and the rows of its own group.
That describes all of the paper's masks in three numbers a row, however long the prompt is. A tree needs a fourth:
which rows of its group a row skips, because they are not its ancestors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

Role = Literal["prompt", "last", "draft", "padding", "proposal", "N", "O", "M", "R"]
"""A role says what a row is for. The capitals are the paper's, and layouts/aligned.py explains them."""
Within = Literal["self", "causal", "block", "tree"]
"""This says what a row sees of its own segment: itself, the rows up to itself, all of it, or its ancestors."""
LARGEST_TREE = 62
"""A tree has at most this many nodes, so that a row's skips fit in a signed 64-bit number."""


@dataclass(frozen=True, slots=True)
class Segment:
    """A segment is a run of consecutive rows with one role, such as the draft or one proposal branch."""

    role: Role
    start: int
    end: int
    within: Within
    parents: Sequence[int] = ()


@dataclass(slots=True)
class Rows:
    """These are the inputs of one call. The first six lists have an entry for each row."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    sees: list[int] = field(default_factory=list)
    """A row sees this many of the call's leading rows."""
    group_starts: list[int] = field(default_factory=list)
    """A row also sees its group, which is the rows from its `group_starts` up to its `group_ends`."""
    group_ends: list[int] = field(default_factory=list)
    skips: list[int] = field(default_factory=list)
    """Bit i is set if the row must not see row i of its group."""
    segments: list[Segment] = field(default_factory=list)
    draft_from: int = 0
    """Drafting rows come last, from this index on. Only they get a LoRA."""
    read: list[int] = field(default_factory=list)
    """The logits of these rows are needed, in this order."""
    last_token: Tensor | None = None
    """This scalar replaces the last of `tokens`, so a GPU can go from guess to guess without telling the host."""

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
        parents: Sequence[int] = (),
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
            self.skips += _skips(parents) if within == "tree" else [0] * count
            self.segments.append(Segment(role, start, added.stop, within, parents))
            if not drafting:
                self.draft_from = added.stop
        return added


def _skips(parents: Sequence[int]) -> list[int]:
    """Return a bit set for each node of a tree, which holds the earlier nodes that are not its ancestors."""
    lineages: list[int] = []  # Each has a bit for its node, and one for each of that node's ancestors.
    for node, parent in enumerate(parents):
        lineages.append(1 << node | (lineages[parent] if parent >= 0 else 0))
    # (2 << node) - 1 has a bit for the node and for every node before it.
    return [(2 << node) - 1 - lineage for node, lineage in enumerate(lineages)]


def visibility(
    sees: Tensor, group_starts: Tensor, group_ends: Tensor, columns: Tensor, skips: Tensor | None = None
) -> Tensor:
    """Return the attention mask [..., rows, columns], which is True where a row may see a column.

    `columns` [columns] count from the call's first row, so cached ones are negative. The other arguments are the fields
    of `Rows` with the same names, each [..., rows].
    """
    in_group = (columns >= group_starts[..., None]) & (columns < group_ends[..., None])
    if skips is not None:
        index_in_group = (columns - group_starts[..., None]).clamp(0, LARGEST_TREE)
        in_group &= (skips[..., None] >> index_in_group) & 1 == 0
    return (columns < sees[..., None]) | in_group
