"""Step 3 is the guide, a small network that is fitted beforehand and gives each candidate a chance.

A general one serves every model. A stored drafter that has no head may bring its own, with a table of phrases.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from decoding.assets import asset
from decoding.core.lane import Lane
from decoding.errors import LoadError
from decoding.schedules.candidates import Clues, Followers, Rated
from decoding.schedules.tree import features

LONGEST_PHRASE = 3
FOLLOWERS = 3
LARGEST_SCORE = 30
"""A candidate's log-odds are capped here, so that their exponential cannot overflow."""
ZERO = np.zeros((), np.float32)
"""This is an array because numpy would convert a Python 0 at every use."""
SCORER_PARTS = ("hidden_weights", "hidden_bias", "output_weights", "output_bias")

Phrases = dict[tuple[int, ...], tuple[int, dict[int, int]]]
"""This maps a phrase of one to three tokens to how often it occurred, and the counts of its commonest followers."""


@dataclass
class Guide:
    scorer: Mapping[str, NDArray[np.float32]]
    """This network of one hidden layer maps a candidate's features to its odds against no candidate being right."""
    phrases: Phrases = field(default_factory=dict)
    phrase_shares: dict[tuple[int, ...], Followers] = field(init=False)
    """These are the phrases in the form that the features need."""

    def __post_init__(self) -> None:
        self.phrase_shares = {
            phrase: Followers(
                math.log1p(count) / 4, {token: math.sqrt(times / (count + 1)) for token, times in followers.items()}
            )
            for phrase, (count, followers) in self.phrases.items()
        }

    def rate(self, clues: Clues) -> list[Rated]:
        """Give each candidate of one position its chance. Together the chances never exceed 1."""
        odds = self._odds(features.features(clues))
        total = 1 + sum(odds)
        pairs = zip(odds, clues.candidates.items(), strict=True)
        return [(each / total, token, source) for each, (token, source) in pairs]

    def _odds(self, inputs: features.Features) -> list[float]:
        hidden = inputs.dot(self.scorer["hidden_weights"])
        hidden += self.scorer["hidden_bias"]
        np.maximum(hidden, ZERO, out=hidden)
        scores = hidden.dot(self.scorer["output_weights"]).tolist()
        bias = self.scorer["output_bias"].item()
        return [math.exp(score + bias if score < LARGEST_SCORE else LARGEST_SCORE) for score in scores]

    def arrays(self) -> dict[str, NDArray[np.generic]]:
        """Return the guide as it is stored.

        A phrase is one row: its tokens padded with -1, its count, and its followers each with a count.
        """
        rows = []
        for phrase, (count, followers) in self.phrases.items():
            pairs = [number for pair in followers.items() for number in pair]
            rows.append([*_padded(phrase, LONGEST_PHRASE), count, *_padded(pairs, 2 * FOLLOWERS)])
        table = np.array(rows, np.int32).reshape(-1, LONGEST_PHRASE + 1 + 2 * FOLLOWERS)
        return {**self.scorer, "phrases": table, "features_version": np.array([features.VERSION], np.int32)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[np.generic]]) -> "Guide":
        version = arrays["features_version"].item() if "features_version" in arrays else 1
        if version != features.VERSION:
            raise LoadError(
                f"This drafter's guide has inputs of version {version}, and this release knows version "
                f"{features.VERSION}. Upgrade Packed-SS Explorer."
            )
        phrases: Phrases = {}
        for row in arrays["phrases"].tolist():
            phrase, count, pairs = row[:LONGEST_PHRASE], row[LONGEST_PHRASE], row[LONGEST_PHRASE + 1 :]
            followers = {token: times for token, times in zip(pairs[::2], pairs[1::2], strict=True) if token >= 0}
            phrases[tuple(token for token in phrase if token >= 0)] = count, followers
        guide = cls({part: arrays[part].astype(np.float32) for part in SCORER_PARTS}, phrases)
        guide._odds(np.zeros((1, len(features.NAMES)), np.float32))  # This raises ValueError if the shapes do not fit.
        return guide


def _padded(numbers: Sequence[int], length: int) -> list[int]:
    return [*numbers] + [-1] * (length - len(numbers))


@cache
def general_guide() -> Guide:
    """Return the guide for a model that has none. It has no phrases, so it holds no token of any vocabulary."""
    return Guide.from_arrays(load_file(asset("models", "general-guide.safetensors")))


def guide_of(lane: Lane) -> Guide:
    return lane.guide if isinstance(lane.guide, Guide) else general_guide()
