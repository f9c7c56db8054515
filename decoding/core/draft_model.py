"""A lane's door to a second model. Its calls are counted apart, and run on the lane's clock."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding import limits
from decoding.core.cache import Cache
from decoding.core.rows import Rows
from decoding.core.transfer import fetch
from decoding.errors import RunError

Choose = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From one row of logits to a token, and the distribution that it came from."""


class SecondModel(Protocol):
    @property
    def vocab(self) -> int: ...
    @property
    def context(self) -> int: ...
    @property
    def on_cpu(self) -> bool: ...
    def logits(self, rows: Rows, cache: Cache) -> Tensor: ...
    def settle(self, cache: Cache) -> None: ...


class DraftedLane(Protocol):
    vocab: int
    width: int

    @property
    def tokens(self) -> list[int]: ...


class DraftCall(NamedTuple):
    rows: int
    seconds: float


class DraftModel:
    def __init__(self, model: SecondModel, cache: Cache, lane: DraftedLane, cost: float) -> None:
        self.cost = cost
        """Of one call, in one-row calls of the main model. It stays the same while the models are loaded."""
        self.on_cpu = model.on_cpu
        self._model, self._cache, self._lane, self._vocab, self._width = model, cache, lane, lane.vocab, lane.width
        self._cached: list[int] = []
        self._verified = 0
        """How many of the cached tokens are known to be the lane's text, which never changes."""
        self._forgotten = 0
        """How many of the text's first tokens it no longer reads, because its own context is too short for them."""
        self._untold: list[int] = []
        """The rows of each call since `take_calls`."""

    def logits(self, guesses: Sequence[int] = ()) -> Tensor:
        """One call: the logits of the token that follows the lane's text and then `guesses`."""
        return self._call(guesses)

    def guess_ahead(self, count: int, choose: Choose) -> tuple[list[int], list[float], Tensor]:
        """`count` guesses in a row, each with its probability and its distribution. The host waits once, at the end."""
        chosen: list[Tensor] = []
        distributions = []
        for made in range(count):
            token, q = choose(self._call([0] * made, chosen[-1][0] if chosen else None)[None])
            chosen.append(token)
            distributions.append(q)
        on_device, q = torch.cat(chosen), torch.cat(distributions)
        found, chances = fetch(on_device, q.gather(1, on_device[:, None]))
        tokens = [int(token) for token in found]
        self._cached[self._verified :] = tokens[:-1]  # the zeros only kept their places
        return tokens, chances, q

    def _call(self, guesses: Sequence[int], last_guess: Tensor | None = None) -> Tensor:
        if len(guesses) > self._width or len(self._untold) == limits.MAX_DRAFT_CALLS:
            raise RunError(
                f"A draft model looks at most W = {self._width} guesses ahead, and makes at most "
                f"{limits.MAX_DRAFT_CALLS} calls for each call of the main model."
            )
        text = self._text_in_reach()
        wanted = text + [limits.whole_number("A guess", token, 0, self._vocab - 1) for token in guesses]
        # Whatever is still right stays in the cache. The last token always goes in, for its logits.
        most = min(len(self._cached), len(wanted) - 1)
        kept = next((at for at in range(self._verified, most) if self._cached[at] != wanted[at]), most)
        # Where the main model's vocabulary is padded further, it can write an id that this one lacks.
        fresh = [token if token < self._model.vocab else 0 for token in wanted[kept:]]
        rows = Rows(last_token=last_guess)
        rows.read.append(
            rows.add("last" if kept else "prompt", fresh, range(kept, len(wanted)), sees=0, within="causal")[-1]
        )
        self._cache.length = kept
        (logits,) = self._model.logits(rows, self._cache)
        self._cached, self._verified = wanted, len(text)
        self._untold.append(len(rows))
        # A damaged draft model then only guesses badly, and verification keeps the answer right.
        finite = logits.nan_to_num(0, 0, -torch.inf)
        return F.pad(finite, (0, self._vocab - len(logits)), value=-torch.inf)  # a negative pad cuts

    def _text_in_reach(self) -> list[int]:
        """Return the end of the lane's text. Once that outgrows the model's positions, it starts again with half."""
        text, reach = self._lane.tokens, max(1, self._model.context - self._width)
        if len(text) - self._forgotten > reach:
            self._forgotten, self._cached, self._verified = len(text) - (reach + 1) // 2, [], 0
        return text[self._forgotten :]

    def take_calls(self) -> list[DraftCall]:
        """Those made since this was last asked."""
        self._model.settle(self._cache)
        rows, self._untold = self._untold, []
        times = self._cache.call_seconds
        return [*map(DraftCall, rows, times[len(times) - len(rows) :])]
