"""Stand-in models with no weights, on which the real schedules run: for the lab and the lessons."""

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
"""A token and its probability. The next token id has a third of the rest, and the others share what is left."""
Verify = Callable[[int, int], Guess]
"""(a row's token, the position it predicts)."""
Propose = Callable[[int, int], Guess]
"""(how many leading positions the drafter can see, the position it predicts)."""

# After a surprise that it has not seen, the share of tokens that the simulated drafter still gets right.
RECOVERY = 0.5
SIMULATED_WORDS = 500
FADING = 0.15  # the chance of a miss grows by this share of the surprise rate with each position further ahead


def distribution(vocab: int, guess: Guess) -> NDArray[np.float64]:
    token, probability = guess
    chances = np.full(vocab, (1 - probability) * 2 / 3 / (vocab - 2))
    chances[token : token + 2] = probability, (1 - probability) / 3
    return chances


class SimulatedEngine(Engine):
    """Answers calls in the block layout from two rules."""

    mode = "simulated"

    def __init__(self, vocab: int, verify: Verify, propose: Propose) -> None:
        self._vocab, self._verify, self._propose = vocab, verify, propose

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        return Cache(None)

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        """It stores no keys."""

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        drafting_from = min((s.start for s in rows.segments if s.role == "proposal"), default=len(rows))
        chances = np.empty((len(rows.read), self._vocab), np.float32)
        for index, row in enumerate(rows.read):
            if row < drafting_from:
                guess = self._verify(rows.tokens[row], rows.positions[row] + 1)
            else:  # a block that sees no verifier row has its own copy of the last token
                guess = self._propose(cache.length + max(rows.sees[row], 1), rows.positions[row])
            chances[index] = distribution(self._vocab, guess)
        return torch.from_numpy(np.log(chances))


@dataclass(frozen=True)
class Words:
    """A tokenizer over a fixed list of words; the last is the mask."""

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
    """A text in which a share 1 - `quality` of the tokens are surprises that no draft foresees.

    A surprise also spoils half of what follows it until the drafter has seen it, and foresight fades with distance.
    More context never hurts, so Assumption 3.1 holds. The words are drawn at random, so that nothing can be won by
    copying earlier text: every guess that passes is the drafter's.
    """
    rng = np.random.default_rng(seed)
    surprising, spoilable, doubt = rng.random((3, length + 200))
    positions = np.arange(len(surprising))
    last_surprise = np.maximum.accumulate(np.where(surprising >= quality, positions, -1))
    needs = np.where((spoilable >= RECOVERY) | (last_surprise == positions), last_surprise + 1, 0)
    needs = np.maximum(needs, positions - rng.geometric(FADING * (1 - quality), len(positions))).tolist()
    text = rng.integers(SIMULATED_WORDS, size=len(positions)).tolist()

    def propose(seen: int, position: int) -> Guess:
        right = seen >= needs[position]
        doubted = doubt[position] ** 4
        return (text[position], 0.99 - 0.4 * doubted) if right else (text[position] + 1, 0.26 + 0.6 * doubted)

    words = [str(word) for word in range(SIMULATED_WORDS + 1)]
    return simulated_model(words, lambda token, position: (text[position], 0.99), propose)
