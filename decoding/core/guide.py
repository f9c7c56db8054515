"""What is fitted beforehand to help a schedule guess: a small scoring network, and a table of common phrases."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from decoding.assets import asset

FEATURES = 28
LONGEST_PHRASE = 3
FOLLOWERS = 3
SCORER_PARTS = ("hidden_weights", "hidden_bias", "output_weights", "output_bias")

Features = NDArray[np.float32]
"""[candidates, FEATURES]."""
Phrases = dict[tuple[int, ...], tuple[int, dict[int, int]]]
"""For the last one, two or three tokens: how often they occurred, and the counts of their commonest followers."""


@dataclass(frozen=True)
class Guide:
    scorer: Mapping[str, NDArray[np.float32]]
    """One hidden layer, from a candidate token's features to its chance of being right."""
    phrases: Phrases = field(default_factory=dict)

    def chances(self, features: Features) -> list[float]:
        """For the candidates of one position. Together they never exceed 1."""
        hidden_weights, hidden_bias, output_weights, output_bias = (self.scorer[part] for part in SCORER_PARTS)
        hidden = np.maximum(features @ hidden_weights + hidden_bias, 0)
        odds = [math.exp(min(score, 30)) for score in (hidden @ output_weights + output_bias).tolist()]
        total = 1 + sum(odds)  # the odds are against none of them being right
        return [each / total for each in odds]

    def arrays(self) -> dict[str, NDArray[np.generic]]:
        """A phrase is one row: its tokens padded with -1, its count, and its followers each with a count."""
        rows = []
        for phrase, (count, followers) in self.phrases.items():
            pairs = [number for pair in followers.items() for number in pair]
            rows.append(
                [*phrase, *[-1] * (LONGEST_PHRASE - len(phrase)), count, *pairs, *[-1] * (2 * FOLLOWERS - len(pairs))]
            )
        return {**self.scorer, "phrases": np.array(rows, np.int32).reshape(-1, LONGEST_PHRASE + 1 + 2 * FOLLOWERS)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[np.generic]]) -> "Guide":
        phrases: Phrases = {}
        for row in arrays["phrases"].tolist():
            phrase, count, pairs = row[:LONGEST_PHRASE], row[LONGEST_PHRASE], row[LONGEST_PHRASE + 1 :]
            followers = {token: times for token, times in zip(pairs[::2], pairs[1::2], strict=True) if token >= 0}
            phrases[tuple(token for token in phrase if token >= 0)] = count, followers
        guide = cls({part: arrays[part].astype(np.float32) for part in SCORER_PARTS}, phrases)
        guide.chances(np.zeros((1, FEATURES), np.float32))  # raises ValueError if the shapes do not fit
        return guide


@cache
def general_guide() -> Guide:
    """For a model that has none of its own. It has no phrases, so it holds no token of any vocabulary."""
    return Guide.from_arrays(load_file(asset("models", "general-guide.safetensors")))


def count_phrases(examples: Iterable[tuple[Sequence[int], Sequence[int]]]) -> Phrases:
    """From (prompt, answer) pairs: what followed each short run of tokens in the answers."""
    counts: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
    for prompt, answer in examples:
        text = [*prompt[-LONGEST_PHRASE:], *answer]
        for end in range(len(text) - len(answer), len(text)):
            for length in range(1, min(LONGEST_PHRASE, end) + 1):
                counts[tuple(text[end - length : end])][text[end]] += 1
    # A longer phrase that occurred once says little, and those would be most of the table.
    return {
        phrase: (followers.total(), dict(followers.most_common(FOLLOWERS)))
        for phrase, followers in counts.items()
        if len(phrase) == 1 or followers.total() > 1
    }
