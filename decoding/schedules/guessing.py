"""Candidates for the next token, and each one's chance of being right. Lookup and Packed-Tree share it.

Candidates come from the drafter's stored guesses, from what followed the same tokens earlier in the text, and from
the guide's table of phrases. The guide's small network weighs them.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from decoding.core.guide import FEATURES, LONGEST_PHRASE, Features, Guide

LONGEST_MATCH = 12
OCCURRENCES_SEARCHED = 24
FROM_NEIGHBOURS = 2  # a stale guess is often right but one position off
UNLIKELY = -8.0  # the log-probability given to a token that is not among a mask's best
DRAFTER, TEXT, TABLE = "the drafter", "earlier text", "the phrase table"
NO_GUESSES: dict[int, float] = {}
NOT_IN_TEXT = (0.0,) * 5


class Candidate(NamedTuple):
    chance: float
    token: int
    source: str


@dataclass(slots=True)
class _Match:
    """The places in the text where one token followed the current ending."""

    longest: int = 0
    at_longest: int = 0
    count: int = 0
    distance: int = 0


class Guesser:
    def __init__(self, guide: Guide, prompt: Sequence[int]) -> None:
        self._guide = guide
        self.text: list[int] = []
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._guesses: Sequence[dict[int, float]] = ()
        """Log-probabilities, scaled from 0 for an unlikely token to 1 for a certain one."""
        self._guessed_from = 0
        self.extend(prompt)

    def extend(self, tokens: Sequence[int]) -> None:
        for token in tokens:
            self._places[token].append(len(self.text))
            self.text.append(token)

    def store(self, guesses: Sequence[dict[int, float]], first_position: int) -> None:
        """The drafter's likeliest tokens, with their log-probabilities, for each position from `first_position` on."""
        self._guesses = [{token: max(0.0, 1 - log / UNLIKELY) for token, log in best.items()} for best in guesses]
        self._guessed_from = first_position

    def candidates(self, path: Sequence[int]) -> list[Candidate]:
        """For the position after the text and `path`, supposing that `path` is right."""
        tokens, sources, features = self.describe(path)
        return [*map(Candidate, self._guide.chances(features), tokens, sources)] if tokens else []

    def describe(self, path: Sequence[int]) -> tuple[list[int], list[str], Features]:
        """The candidate tokens, where each came from, and the features by which it is scored."""
        offset = len(self.text) + len(path) - self._guessed_from
        ending = [*self.text[-LONGEST_MATCH:], *path][-LONGEST_MATCH:]
        two_back, before, here, after = (self._guesses_at(offset + step) for step in (-2, -1, 0, 1))
        matches = self._matches(ending, len(path))
        phrases = [self._guide.phrases.get(tuple(ending[-length:]), (0, {})) for length in range(1, LONGEST_PHRASE + 1)]

        sources = dict.fromkeys((token for _, followers in phrases for token in followers), TABLE)
        for guesses in (islice(before, FROM_NEIGHBOURS), islice(after, FROM_NEIGHBOURS), here):
            sources |= dict.fromkeys(guesses, DRAFTER)
        # Where several sources agree, the one with the most to go on is named.
        favourite = next(iter(here), None)
        for token, match in matches.items():
            if token not in sources or (match.longest > 1 and token != favourite):
                sources[token] = TEXT

        longest = max((match.longest for match in matches.values()), default=0)
        occurrences = sum(match.count for match in matches.values())
        last, in_text = ending[-1], _text_features(matches, longest, occurrences)
        shared = [
            bool(here),
            1 / (1 + max(offset, 0)) if self._guesses else 0.0,
            _probability(next(iter(here.values()), 0.0)),
            # How well the drafter foresaw the tokens that came before, and whether it was one position off.
            *self._foresight(path, offset),
            here.get(last, 0.0),
            two_back.get(last, 0.0),
            math.log1p(longest),
            math.log1p(occurrences),
            *(math.log1p(count) / 4 for count, _ in phrases),
        ]
        after_one, after_two, after_three = (
            {token: math.sqrt(times / (count + 1)) for token, times in followers.items()}
            for count, followers in phrases
        )
        own: list[float] = []  # flat, because this runs several times between any two calls
        for token in sources:
            score = here.get(token, 0.0)
            own += score, _probability(score), before.get(token, 0.0), after.get(token, 0.0), two_back.get(token, 0.0)
            own += token == last, token in self._places or token in ending
            own += in_text.get(token, NOT_IN_TEXT)
            own += after_one.get(token, 0.0), after_two.get(token, 0.0), after_three.get(token, 0.0), token == favourite
        features = np.empty((len(sources), FEATURES), np.float32)
        features[:, : len(shared)] = shared
        features[:, len(shared) :] = np.frombuffer(array("f", own), np.float32).reshape(-1, FEATURES - len(shared))
        return list(sources), list(sources.values()), features

    def _guesses_at(self, offset: int) -> dict[int, float]:
        return self._guesses[offset] if 0 <= offset < len(self._guesses) else NO_GUESSES

    def _foresight(self, path: Sequence[int], offset: int) -> tuple[float, float]:
        """The drafter's scores for the last token, and on average for the last three, since it made its guesses."""
        recent = [*self.text[-3:], *path]
        scores = [
            self._guesses_at(offset - back).get(recent[-back], 0.0)
            for back in range(1, min(offset, 3, len(recent)) + 1)
        ]
        if not self._guesses or not scores:
            return float(bool(self._guesses)), float(bool(self._guesses))
        return scores[0], sum(scores) / len(scores)

    def _matches(self, ending: Sequence[int], beyond: int) -> dict[int, _Match]:
        """For each token that followed the last one earlier in the text, how well those places match `ending`."""
        text, matches = self.text, dict[int, _Match]()
        for place in self._places.get(ending[-1], [])[-OCCURRENCES_SEARCHED:]:
            if place + 1 == len(text):
                continue
            length, most = 1, min(len(ending), place + 1)
            while length < most and text[place - length] == ending[-1 - length]:
                length += 1
            match = matches.setdefault(text[place + 1], _Match())
            match.count += 1
            if length >= match.longest:
                match.at_longest = match.at_longest + 1 if length == match.longest else 1
                match.longest, match.distance = length, len(text) + beyond - place
        return matches


def _probability(scaled: float) -> float:
    return math.exp(UNLIKELY * (1 - scaled))


def _text_features(matches: dict[int, _Match], longest: int, occurrences: int) -> dict[int, tuple[float, ...]]:
    """For each token that followed: its best match, its share of the best and of all, its count, and its recency."""
    rivals = sum(match.at_longest for match in matches.values() if match.longest == longest)
    return {
        token: (
            math.log1p(match.longest),
            match.at_longest / rivals if match.longest == longest else 0.0,
            match.count / occurrences,
            math.log1p(match.count),
            1 / math.log2(2 + match.distance),
        )
        for token, match in matches.items()
    }


class Pace:
    """The tokens that a lane has won for each unit of cost. A row pays if it wins more than that would."""

    def __init__(self) -> None:
        self._tokens, self._cost = 6.0, 4.0  # a start, which a few calls outweigh

    @property
    def rate(self) -> float:
        return self._tokens / self._cost

    def add(self, tokens: int, cost: float) -> None:
        self._tokens += tokens
        self._cost += cost
