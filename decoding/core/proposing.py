"""Turn a branch's rows into its tokens. This is the one interface between a lane and any drafter.

In this module a *mask* is a row that holds the mask token, and never an attention mask. Without a sequential head,
each mask's own logits give its token. With one, the tokens are chosen in turn, and the head reads those before. Either
way a proposer is given one branch's rows and the text that the branch could see. It is never told how the draft beside
the branch fared.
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
"""Phrases of these lengths are looked for in earlier text."""

Guesses = dict[int, float]
"""This maps the drafter's likeliest tokens at one position, best first, to their probabilities."""
ChooseTokens = Callable[[Tensor, int], tuple[Tensor, Tensor]]
"""It is given the logits [n, vocab] of consecutive places in a proposal, and the index of the first.

It returns their tokens [n], and a table [n, vocab] that the caller wants to keep, such as their probabilities.
"""


class Repeat(NamedTuple):
    """A repeat is the token that followed the same phrase earlier in the text."""

    token: int
    strength: int
    """This counts the `REPEAT_LENGTHS` that the phrase reaches, so one of four tokens has 3. No repeat has 0."""


NO_REPEAT = Repeat(0, 0)


class Guesser(Protocol):
    """A guesser is a sequential head that has read one verifier row, and any masks that follow it.

    A *path* begins with the token that the verifier row predicted, and ends just before the token to guess.
    """

    def logits(self, path: Tensor) -> Tensor:
        """Return the logits [1, vocab] of the token after `path` [n], which has a token for each mask so far."""

    def chain(self, first: int) -> list[int]:
        """Return `first`, and then the likeliest token at each mask in turn."""

    def guesses(self, paths: Sequence[Sequence[int]], mask: int | None, repeats: Sequence[Repeat]) -> list[Guesses]:
        """Guess the token after each of several paths of one length, given each path's repeat.

        `mask` is the index of the mask for that position, or None if the call had none there.
        """


class Head(Protocol):
    """This is all that a lane needs of a drafter's sequential head."""

    def read(self, logits: Tensor, states: Tensor, rows: Sequence[int] | Tensor, text: list[int] | Tensor) -> Guesser:
        """Read `rows` of a call's `logits` [rows read, vocab] and `states` [rows read, hidden].

        The first of `rows` is a verifier row, and the rest are masks. `text` ends where the paths begin.
        """


class Proposer:
    """This proposer serves a drafter that has no head, so each row's own logits give its token.

    `rows` [n] are always indices into the call's logits [rows read, vocab]. `after` is the number of draft tokens that
    their branch has seen, and as a tensor it has the shape [1].
    """

    def __init__(self, logits: Tensor) -> None:
        self._logits = logits

    def propose(self, rows: Tensor, after: Tensor, choose: ChooseTokens) -> tuple[Tensor, Tensor]:
        """Return the branch's tokens [n] and `choose`'s table [n, vocab], without making the host wait for a GPU."""
        return choose(self._logits.index_select(0, rows), 0)

    def likeliest(self, rows: Sequence[int], after: int) -> list[int]:
        """Return the greedy tokens in fewer library calls, for logits that lie on the CPU."""
        scores = self._logits.numpy()
        tokens = [int(scores[row].argmax()) for row in rows]
        require_finite([*map(scores.item, rows, tokens)])
        return tokens


class SequentialProposer(Proposer):
    """This proposer serves a drafter with a head. A branch's first row is the verifier's, and the rest are masks."""

    def __init__(self, logits: Tensor, states: Tensor, head: Head, text: list[int], draft: Sequence[int]) -> None:
        super().__init__(logits)
        self._states = states
        self._head = head
        self._text = text
        self._token_before = [text[-1], *draft]
        """Entry n is the last token that a branch sees if it has seen n draft tokens.

        The head is given the verified text followed by that one token. Of the text before the last token it asks only
        which tokens occur, so it does no harm that entry 0 is there twice.
        """

    def propose(self, rows: Tensor, after: Tensor, choose: ChooseTokens) -> tuple[Tensor, Tensor]:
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
