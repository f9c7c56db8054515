"""The sequential head is a small network that guesses a token from its mask and from the tokens chosen before it.

Masks guess side by side, so none knows what its neighbour chose, and two of them often give the same word. The head
runs after the model's call, one position at a time. A step has three parts:

1. It adds up what it reads: the state of a verifier row, the state of this position's mask, and the last two tokens.
2. One gated hidden layer turns that into a query, which scores each candidate token by a dot product.
3. A few gates add to the scores of particular tokens, such as the mask's favourites and the token just chosen.

Only candidates get a score: the common tokens, the rows' favourites, and the tokens of the text. That is why a step
costs a small part of what the model's own output matrix does.

In the shapes below, D is the width of the model's states, R that of a token's vector, and H that of the hidden layer.
C is the number of common tokens.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.core.proposing import REPEAT_LENGTHS

FAVOURITES = 32
"""This many of a row's likeliest tokens are candidates. They are called its favourites."""
DISTANCES = MASK_NUMBERS = 8
"""Further distances and later masks count as the last of these."""
GATES = ("verifier", "mask", "previous mask", "last token", "second last token", "repeat", "in the text", "rare")
"""The first three gates act on a row's favourites, the next three on one token each, and the last two on a set."""
IN_THE_TEXT, RARE = GATES.index("in the text"), GATES.index("rare")
VERIFIER, MASK = 0, 1
"""The two kinds of row, as indices of `centres`, `spreads` and `from_states`."""
CODES = DISTANCES + (1 + MASK_NUMBERS) + (1 + len(REPEAT_LENGTHS))
"""A code is a learnt embedding of a guess's distance, its mask's number or the strength of its repeat."""
ROWS_AT_ONCE = 4096


class Readout(NamedTuple):
    """This is what the head reads of some rows of a call."""

    states: Tensor
    """[rows, D]. They are the inputs of the model's output matrix."""
    favourites: Tensor
    """[rows, FAVOURITES]. These are each row's likeliest tokens, best first."""
    leads: Tensor
    """[rows, FAVOURITES]. A lead is how far a favourite's logit lies above that of the last favourite."""

    @classmethod
    def of(cls, logits: Tensor, states: Tensor) -> "Readout":
        """Make the readout of `logits` [..., vocab] and `states` [..., D]."""
        best = logits.topk(min(FAVOURITES, logits.shape[-1]))
        return cls(states, best.indices, best.values.float() - best.values[..., -1:].float())


@dataclass(frozen=True)
class SequentialHead:
    """These are a head's weights, as they are stored."""

    common: Tensor
    """[C]. These tokens are always candidates, and have vectors of their own."""
    token_centre: Tensor
    """[D]. This is the mean of the common tokens' rows of the model's output matrix."""
    token_basis: Tensor
    """[R, D]. It turns a row of the model's output matrix, less `token_centre`, into that token's vector."""
    centres: Tensor
    """[2, D]. With `spreads`, this standardises the states of each kind of row."""
    spreads: Tensor
    from_states: Tensor
    """[2, 2H + R, D]. For each kind of row, it gives the hidden layer's inputs and a part of the query."""
    from_tokens: Tensor
    """[2H, 3R]. It reads the last token, the second last, and the one that a repeated phrase suggests."""
    codes: Tensor
    """[CODES, 2H]. `code_rows` picks the three that a step adds."""
    to_query: Tensor
    """[R + gates, H]."""
    query_bias: Tensor
    """[R + gates]."""
    common_inputs: Tensor
    """[C, R]. A common token is read as this vector."""
    common_outputs: Tensor
    """[C, R]. A common token is scored by this vector."""
    common_bias: Tensor
    """[C]."""

    @staticmethod
    def shapes(common: int, width: int, rank: int, hidden: int) -> dict[str, tuple[int, ...]]:
        """Return each field's shape. The arguments are C, D, R and H."""
        return {
            "common": (common,),
            "token_centre": (width,),
            "token_basis": (rank, width),
            "centres": (2, width),
            "spreads": (2, width),
            "from_states": (2, 2 * hidden + rank, width),
            "from_tokens": (2 * hidden, 3 * rank),
            "codes": (CODES, 2 * hidden),
            "to_query": (rank + len(GATES), hidden),
            "query_bias": (rank + len(GATES),),
            "common_inputs": (common, rank),
            "common_outputs": (common, rank),
            "common_bias": (common,),
        }

    @property
    def rank(self) -> int:
        return len(self.token_basis)

    @property
    def hidden(self) -> int:
        return self.to_query.shape[1]

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def map(self, convert: Callable[[Tensor], Tensor]) -> "SequentialHead":
        return SequentialHead(**{name: convert(tensor) for name, tensor in self.tensors().items()})

    def standardised(self, states: Tensor, kind: int) -> Tensor:
        """Standardise `states` [..., D] of one kind of row, `VERIFIER` or `MASK`."""
        return (states.float() - self.centres[kind]) / self.spreads[kind]

    def step(self, from_states: Tensor, tokens: Tensor, codes: Tensor, dropout: float = 0) -> tuple[Tensor, Tensor]:
        """Return the queries [n, R] and the gates [n, gates] of n guesses.

        `from_states` [n, 2H + R] is the sum over the rows that each guess reads, `tokens` [n, 3, R] holds its three
        tokens' vectors, and `codes` [n, 3] is what `code_rows` gave.
        """
        inputs, direct = from_states.split([2 * self.hidden, self.rank], dim=1)
        inputs = inputs + F.linear(tokens.flatten(1), self.from_tokens) + F.embedding(codes, self.codes).sum(1)
        gate, up = inputs.chunk(2, dim=1)
        hidden = F.dropout(F.silu(gate) * up, dropout)
        query, gates = F.linear(hidden, self.to_query, self.query_bias).split([self.rank, len(GATES)], dim=1)
        return (query + direct) / self.rank**0.5, gates


def code_rows(distance: int, mask: int | None, repeat: int) -> tuple[int, int, int]:
    """Return the rows of `codes` that tell the head where a guess stands.

    `distance` counts the tokens between the verifier row's own token and the guess, from 1. `mask` is the number of the
    guess's mask, if it has one. `repeat` is 0, or how many of `REPEAT_LENGTHS` match earlier text.
    """
    mask_code = 0 if mask is None else 1 + min(mask, MASK_NUMBERS - 1)
    return min(distance, DISTANCES) - 1, DISTANCES + mask_code, DISTANCES + 1 + MASK_NUMBERS + repeat


def gated_bonuses(gates: Tensor, leads: Tensor, has_repeat: Tensor) -> Tensor:
    """Return what the first six of `gates` [n, gates] add to their tokens, as [n, 3 * FAVOURITES + 3].

    `leads` is [n, 3, FAVOURITES], with zeros for a row that is absent. `has_repeat` is boolean [n].
    """
    of_rows = (gates[:, :3, None] * leads).flatten(1)
    return torch.cat([of_rows, gates[:, 3:5], gates[:, 5:6] * has_repeat[:, None]], dim=1)


def token_vectors(output_matrix: Tensor, centre: Tensor, basis: Tensor) -> Tensor:
    """Return each token's vector, as [vocab, R] in float32. `centre` is [D], and `basis` is [R, D].

    `output_matrix` [vocab, D] is read in parts, so that it is never copied whole.
    """
    vectors = torch.empty(len(output_matrix), len(basis))
    for first in range(0, len(vectors), ROWS_AT_ONCE):
        rows = output_matrix[first : first + ROWS_AT_ONCE].detach().to("cpu", torch.float32)
        vectors[first : first + ROWS_AT_ONCE] = F.rms_norm(F.linear(rows - centre, basis), [len(basis)], eps=1e-12)
    return vectors


class LoadedHead(NamedTuple):
    """This is a head with the vectors of its base model's tokens, which are worked out on loading and never stored."""

    weights: SequentialHead
    vectors: Tensor
    """[vocab, R]. The rows of common tokens hold `common_inputs`. A rare token is read and scored by one vector."""

    @classmethod
    def of(cls, weights: SequentialHead, output_matrix: Tensor) -> "LoadedHead":
        """Work out the tokens' vectors from the base model's `output_matrix` [vocab, D]."""
        vectors = token_vectors(output_matrix, weights.token_centre, weights.token_basis)
        vectors[weights.common] = weights.common_inputs
        return cls(weights, vectors)
