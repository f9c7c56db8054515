"""From a branch's rows to its tokens. This is the one interface between a lane and any drafter.

Without a sequential head, each mask's own logits give its token. With one, the tokens are chosen in turn, and the head
reads those before. Either way a proposer is given one branch's rows and the text that the branch could see. It is
never told how the draft beside the branch fared.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from decoding.core.sampling import require_finite
from decoding.core.transfer import send

RECENT_TEXT = 256
"""The head reads this many of the latest tokens."""
REPEAT_LENGTHS = (1, 2, 3, 5, 8)
"""The lengths of phrase that are looked for in earlier text."""

Guesses = dict[int, float]
"""The drafter's likeliest tokens at one position, best first, with their probabilities."""
Choose = Callable[[Tensor, int], tuple[Tensor, Tensor]]
"""It is given the logits [n, vocab] of consecutive places in a proposal, and the index of the first.

It returns their tokens [n], and a table [n, vocab] that the caller wants to keep, such as their probabilities.
"""


class Repeat(NamedTuple):
    """The token that followed the same phrase earlier in the text."""

    token: int
    strength: int
    """How many of `REPEAT_LENGTHS` the phrase reaches. It is 0 if even the last token is new."""


NO_REPEAT = Repeat(0, 0)


class Guesser(Protocol):
    """A sequential head that has read one verifier row, and any masks that follow it.

    A *path* begins with the token that the verifier row predicted, and ends just before the token to guess.
    """

    def logits(self, path: Tensor) -> Tensor:
        """Return [1, vocab] for the token after `path`, which has one token for each mask up to this one."""

    def chain(self, first: int) -> list[int]:
        """Return `first`, and then the likeliest token at each mask in turn."""

    def guesses(self, paths: Sequence[Sequence[int]], mask: int | None, repeats: Sequence[Repeat]) -> list[Guesses]:
        """Guess the token after each of several paths of one length. `mask` is the one for that position, if any."""


class Head(Protocol):
    def read(self, logits: Tensor, states: Tensor, rows: Sequence[int] | Tensor, text: list[int] | Tensor) -> Guesser:
        """Read `rows` of a call's results: a verifier row, and then masks. `text` ends where the paths begin."""


class Proposer:
    """The proposer of a drafter that has no head.

    `rows` are always indices into the call's logits, and `after` is how many draft tokens their branch has seen.
    """

    def __init__(self, logits: Tensor) -> None:
        self._logits = logits

    def propose(self, rows: Tensor, after: Tensor, choose: Choose) -> tuple[Tensor, Tensor]:
        """Return the branch's tokens and `choose`'s table. Nothing here makes the host wait for a GPU."""
        return choose(self._logits.index_select(0, rows), 0)

    def likeliest(self, rows: Sequence[int], after: int) -> list[int]:
        """Return the greedy tokens in fewer library calls, for logits that lie on the CPU."""
        scores = self._logits.numpy()
        tokens = [int(scores[row].argmax()) for row in rows]
        require_finite([*map(scores.item, rows, tokens)])
        return tokens


class SequentialProposer(Proposer):
    """The proposer of a drafter that has a head. A branch's first row is the verifier's, and the rest are masks."""

    def __init__(self, logits: Tensor, states: Tensor, head: Head, text: list[int], draft: Sequence[int]) -> None:
        super().__init__(logits)
        self._states, self._head, self._text = states, head, text
        self._token_before = [text[-1], *draft]

    def propose(self, rows: Tensor, after: Tensor, choose: Choose) -> tuple[Tensor, Tensor]:
        token_before = send(self._token_before, rows).index_select(0, after)
        guesser = self._head.read(self._logits, self._states, rows, torch.cat([send(self._text, rows), token_before]))
        path, first_table = choose(self._logits.index_select(0, rows[:1]), 0)
        tables = [first_table]
        for place in range(1, len(rows)):
            token, table = choose(guesser.logits(path), place)
            path = torch.cat([path, token])
            tables.append(table)
        return path, torch.cat(tables)

    def likeliest(self, rows: Sequence[int], after: int) -> list[int]:
        (first,) = super().likeliest(rows[:1], after)
        guesser = self._head.read(self._logits, self._states, rows, [*self._text, self._token_before[after]])
        return guesser.chain(first)
