"""The Lab and the lessons run the real schedules on these stand-in models, which have no weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from decoding.core.cache import Cache, CallSize
from decoding.core.conversation import Prompt, last_turn
from decoding.core.profile import Profile
from decoding.core.rows import Rows
from decoding.engines.engine import Engine
from decoding.files import Json
from decoding.layouts import BlockLayout
from decoding.models.model import Model

Guess = tuple[int, float]
"""A guess is a token and its probability.

The next token id has a third of the rest, and the others share what is left.
"""
Verify = Callable[[int, int], Guess]
"""A verifier's rule is given a row's token, and the position that the row predicts."""
Propose = Callable[[int, int], Guess]
"""A drafter's rule is given how many leading positions it can see, and the position that it predicts."""

# After a surprise that it has not seen, the simulated drafter still gets this share of tokens right.
RECOVERY = 0.5
SIMULATED_WORDS = 500
FADING = 0.15  # The chance of a miss grows by this share of the surprise rate with each position further ahead.


def distribution(vocab: int, guess: Guess) -> NDArray[np.float64]:
    """Return the probabilities [vocab] that a guess stands for."""
    token, probability = guess
    chances = np.full(vocab, (1 - probability) * 2 / 3 / (vocab - 2))
    chances[token : token + 2] = probability, (1 - probability) / 3
    return chances


class SimulatedEngine(Engine):
    """This engine answers calls in the block layout from two rules, a verifier's and a drafter's."""

    mode = "simulated"

    def __init__(self, vocab: int, verify: Verify, propose: Propose) -> None:
        self._vocab, self._verify, self._propose = vocab, verify, propose

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        return Cache(None)

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        """Do nothing, since this engine stores no keys."""

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        drafting_from = min((s.start for s in rows.segments if s.role == "proposal"), default=len(rows))
        chances = np.empty((len(rows.read), self._vocab), np.float32)
        for index, row in enumerate(rows.read):
            if row < drafting_from:
                guess = self._verify(rows.tokens[row], rows.positions[row] + 1)
            else:  # A block that sees no verifier row has its own copy of the last token.
                guess = self._propose(cache.length + max(rows.sees[row], 1), rows.positions[row])
            chances[index] = distribution(self._vocab, guess)
        return torch.from_numpy(np.log(chances))


@dataclass(frozen=True)
class Words:
    """This is a tokenizer over a fixed list of words, of which the last is the mask."""

    words: Sequence[str]

    def encode_chat(self, prompt: Prompt, options: Json) -> list[int]:
        return self.encode_raw(last_turn(prompt))

    def pinned(self, options: Json) -> Json:
        return options

    def left_out(self, prompt: Prompt, options: Json) -> list[str]:
        return []

    def encode_raw(self, text: str) -> list[int]:
        return [self.words.index(word) for word in text.split()]

    def decode(self, ids: list[int]) -> str:
        return " ".join(self.words[token] for token in ids)

    def settled_text(self, ids: list[int]) -> str:
        return self.decode(ids)

    def token_bytes(self, token: int) -> bytes:
        return self.words[token].encode()

    def unknown_words(self, message: str) -> list[str]:
        return [word for word in message.split() if word not in self.words]


def simulated_model(words: Sequence[str], verify: Verify, propose: Propose) -> Model:
    vocab = len(words) + 1
    engine = SimulatedEngine(vocab, verify, propose)
    return Model("simulated", engine, BlockLayout(vocab - 1), Words([*words, "[M]"]), Profile("block"), vocab, 10**6)


def drafter_of_quality(quality: float, length: int, seed: int = 0) -> Model:
    """Return a model whose text has a share 1 - `quality` of surprises, which are tokens that no draft foresees.

    A surprise also spoils half of what follows it until the drafter has seen it, and foresight fades with distance.
    More context never hurts, so Assumption 3.1 holds. The words are drawn at random, so that nothing can be won by
    copying earlier text: every guess that passes is the drafter's.
    """
    rng = np.random.default_rng(seed)
    surprising, spoilable, doubt = rng.random((3, length + 200))
    positions = np.arange(len(surprising))
    last_surprise = np.maximum.accumulate(np.where(surprising >= quality, positions, -1))
    # A position's guess is right once the drafter sees `needs` leading positions.
    waits_for_surprise = (spoilable >= RECOVERY) | (last_surprise == positions)
    foresight = rng.geometric(FADING * (1 - quality), len(positions))
    needs = np.maximum(np.where(waits_for_surprise, last_surprise + 1, 0), positions - foresight).tolist()
    text = rng.integers(SIMULATED_WORDS, size=len(positions)).tolist()

    def propose(seen: int, position: int) -> Guess:
        # Most right guesses are confident and most wrong ones are not, but a few of each mislead.
        misleading = doubt[position] ** 4
        if seen >= needs[position]:
            return text[position], 0.99 - 0.4 * misleading
        return text[position] + 1, 0.26 + 0.6 * misleading

    words = [str(word) for word in range(SIMULATED_WORDS + 1)]
    return simulated_model(words, lambda token, position: (text[position], 0.99), propose)
