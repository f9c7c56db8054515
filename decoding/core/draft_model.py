"""Give a lane access to a draft model. That model's calls are counted apart, and run on the lane's clock."""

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

ChooseGuess = Callable[[Tensor], tuple[Tensor, Tensor]]
"""It takes logits [1, vocab], and returns a token [1] and the distribution [1, vocab] that it came from."""


class SecondModel(Protocol):
    """This is all that `DraftModel` needs of the smaller model."""

    @property
    def vocab(self) -> int: ...
    @property
    def context(self) -> int: ...
    @property
    def on_cpu(self) -> bool: ...
    def logits(self, rows: Rows, cache: Cache) -> Tensor: ...
    def settle(self, cache: Cache) -> None: ...


class DraftedLane(Protocol):
    """This is all that `DraftModel` needs of its lane."""

    vocab: int
    width: int

    @property
    def tokens(self) -> list[int]: ...


class DraftCall(NamedTuple):
    rows: int
    seconds: float


class DraftModel:
    """A schedule calls the draft model through this object, which keeps that model's cache in step with the text."""

    def __init__(self, model: SecondModel, cache: Cache, lane: DraftedLane, cost: float) -> None:
        self.cost = cost
        """One call costs this many one-row calls of the main model. It stays the same while the models are loaded."""
        self.on_cpu = model.on_cpu
        self._model = model
        self._cache = cache
        self._lane = lane
        self._vocab = lane.vocab
        self._width = lane.width
        self._cached: list[int] = []
        self._verified = 0
        """This many of the cached tokens are known to be the lane's text, which never changes."""
        self._forgotten = 0
        """The model no longer reads this many of the text's first tokens, because its context is too short."""
        self._unreported_rows: list[int] = []
        """This lists the number of rows in each call since the last `take_calls`."""

    def logits(self, guesses: Sequence[int] = ()) -> Tensor:
        """Make one call, and return the logits [vocab] of the token that follows the lane's text and `guesses`."""
        return self._call(guesses)

    def guess_ahead(self, count: int, choose: ChooseGuess) -> tuple[list[int], list[float], Tensor]:
        """Guess `count` tokens in turn, and make the host wait for the device only once, at the end.

        Return the tokens, the probability of each, and their distributions [count, vocab].
        """
        chosen: list[Tensor] = []
        distributions = []
        for made in range(count):
            # The guesses are still on the device, so zeros keep their places, and the last one is passed as a tensor.
            last_guess = chosen[-1][0] if chosen else None
            token, q = choose(self._call([0] * made, last_guess)[None])
            chosen.append(token)
            distributions.append(q)
        on_device, q = torch.cat(chosen), torch.cat(distributions)
        found, chances = fetch(on_device, q.gather(1, on_device[:, None]))
        tokens = [int(token) for token in found]
        self._cached[self._verified :] = tokens[:-1]  # The real guesses replace the zeros.
        return tokens, chances, q

    def _call(self, guesses: Sequence[int], last_guess: Tensor | None = None) -> Tensor:
        if len(guesses) > self._width or len(self._unreported_rows) == limits.MAX_DRAFT_CALLS:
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
        added = rows.add("last" if kept else "prompt", fresh, range(kept, len(wanted)), sees=0, within="causal")
        rows.read.append(added[-1])
        self._cache.length = kept
        (logits,) = self._model.logits(rows, self._cache)
        self._cached, self._verified = wanted, len(text)
        self._unreported_rows.append(len(rows))
        # A damaged draft model then only guesses badly, and verification keeps the answer right.
        finite = logits.nan_to_num(nan=0, posinf=0, neginf=-torch.inf)
        return F.pad(finite, (0, self._vocab - len(logits)), value=-torch.inf)  # A negative pad cuts off spare ids.

    def _text_in_reach(self) -> list[int]:
        """Return the end of the lane's text. Once that outgrows the model's context, start again with half."""
        text = self._lane.tokens
        reach = max(1, self._model.context - self._width)
        if len(text) - self._forgotten > reach:
            self._forgotten = len(text) - (reach + 1) // 2
            self._cached = []
            self._verified = 0
        return text[self._forgotten :]

    def take_calls(self) -> list[DraftCall]:
        """Return the calls that were made since this was last asked."""
        self._model.settle(self._cache)
        rows, self._unreported_rows = self._unreported_rows, []
        times = self._cache.call_seconds
        return [*map(DraftCall, rows, times[len(times) - len(rows) :])]
