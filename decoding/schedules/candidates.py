"""Find which tokens might come next, and the clues for each. This is step 1 of Packed-Tree.

Candidates have three sources: the drafter's stored guesses, what followed the same tokens earlier in the text, and a
table of common phrases. Lookup uses this step too, with the text alone.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import NamedTuple

from decoding.core.lane import Lane
from decoding.core.proposing import Guesses

DRAFTER, TEXT, TABLE = "the drafter", "earlier text", "the phrase table"
LONGEST_MATCH = 12
OCCURRENCES_SEARCHED = 24
FROM_NEIGHBOURS = 2
"""This many guesses are taken from each neighbouring mask, as a stale guess is often one position off."""
ALL_WRONG = 0.001
"""These are the odds that none of a mask's guesses is right, on the scale of their squared probabilities."""
UNFORESEEN = 0.02
"""A token that is supposed to be right is credited with this probability if its mask did not guess it."""
NO_GUESSES: Guesses = {}

Rated = tuple[float, int, str]
"""This holds a candidate's chance if all before it is right, its token, and its source."""


class Followers(NamedTuple):
    """These are the tokens that came after one phrase in the drafter's training answers."""

    commonness: float
    """This is how often the phrase occurred, on a logarithmic scale."""
    shares: dict[int, float]
    """This maps each of its commonest followers to the square root of the share of times that it followed."""


NO_FOLLOWERS = Followers(0.0, {})


@dataclass(slots=True)
class Match:
    """A match sums up the places in the text where one token followed the present last token."""

    length: int
    """At the best of those places, this many tokens match, counting back."""
    at_that_length: int
    """This many of the places match at that length."""
    count: int
    """There are this many places in all."""
    distance: int
    """The latest of the best places lies this far before the position in question."""


class Clues(NamedTuple):
    """The clues are all that the three sources know about one position."""

    candidates: dict[int, str]
    """This maps each token to its source."""
    ending: tuple[int, ...]
    """These tokens lead up to the position."""
    mask: int | None
    """This is the index of the position's mask, even if that is past the last. It is None before any guesses."""
    guesses: Sequence[Guesses]
    """These are the guesses at four positions: two before this one, one before, this one, and one after."""
    foresight: Sequence[float]
    """These are the drafter's probabilities for up to three tokens before this position, latest first."""
    matches: dict[int, Match]
    followers: Sequence[Followers]
    """These are the followers of the last one, two and three tokens."""
    seen: Mapping[int, object]
    """Its keys are the tokens of the text."""


def unwanted_tokens(lane: Lane) -> Iterator[Container[int]]:
    """Yield the tokens not to guess, for each call in turn.

    A prompt is full of chat markers, so copying from it would often offer one. No answer begins with a marker, and
    later the only one worth a row is the one that ends it.
    """
    return chain([lane.markers], repeat(lane.markers - lane.output.stop_tokens))


class Candidates:
    """This object follows one lane's text and its drafter's latest guesses, and offers candidates from them."""

    def __init__(self, prompt: Sequence[int], phrases: Mapping[tuple[int, ...], Followers]) -> None:
        self.text: list[int] = []
        self._phrases = phrases
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._guesses: Sequence[Guesses] = ()
        self._guessed_from = 0
        self._as_guessed: dict[tuple[int, tuple[int, ...]], list[Rated]] = {}
        self.extend(prompt)

    def extend(self, tokens: Sequence[int]) -> None:
        for token in tokens:
            self._places[token].append(len(self.text))
            self.text.append(token)

    def store(self, guesses: Sequence[Guesses], first_position: int) -> None:
        """Keep the drafter's guesses for each position from `first_position` on."""
        self._guesses, self._guessed_from = guesses, first_position
        self._as_guessed = {}

    def as_guessed(self, path: tuple[int, ...]) -> list[Rated]:
        """Rate the drafter's own candidates after `path`, best first, by a rule far quicker than the guide.

        A mask spreads its probability over all the ways in which the text might reach it. Once a path is supposed,
        fewer ways are left, so probabilities are squared, and none counts for more than that of the token before.
        A guess that repeats one of the last two tokens belongs to a longer wording, and is left out.
        """
        mask = len(self.text) + len(path) - self._guessed_from
        recent = path[-2:] if len(path) > 1 else (*self.text[-2:], *path)[-2:]
        if (rated := self._as_guessed.get((mask, recent))) is None:  # Many paths end alike, so each is rated once.
            most = self._guesses_at(mask - 1).get(recent[-1], UNFORESEEN) if mask else 1.0
            kept = []
            total = ALL_WRONG
            for token, probability in self._guesses_at(mask).items():
                if token not in recent:
                    odds = probability * probability if probability < most else most * most
                    kept.append((odds, token))
                    total += odds
            rated = self._as_guessed[mask, recent] = [(odds / total, token, DRAFTER) for odds, token in kept]
        return rated

    def clues(self, path: Sequence[int]) -> Clues:
        """Return the clues for the position after the text and `path`, supposing that `path` is right."""
        mask = len(self.text) + len(path) - self._guessed_from
        at = self._guesses_at
        ending = (*self.text[-LONGEST_MATCH:], *path)[-LONGEST_MATCH:]
        guesses = at(mask - 2), at(mask - 1), at(mask), at(mask + 1)
        _, before, here, after = guesses
        matches = self._matches(ending, len(path))
        followers = [self._phrases.get(ending[-length:], NO_FOLLOWERS) for length in (1, 2, 3)]

        # Where several sources agree on a token, the one with the most to go on is named.
        candidates = {token: TABLE for phrase in followers for token in phrase.shares}
        for token in (*islice(before, FROM_NEIGHBOURS), *islice(after, FROM_NEIGHBOURS), *here):
            candidates[token] = DRAFTER
        favourite = next(iter(here), None)
        for token, match in matches.items():
            if token not in candidates or (match.length > 1 and token != favourite):
                candidates[token] = TEXT

        foresight = [at(mask - back).get(ending[-back], 0.0) for back in range(1, min(mask, 3, len(ending)) + 1)]
        which_mask = mask if self._guesses else None
        return Clues(candidates, ending, which_mask, guesses, foresight, matches, followers, self._places)

    def _guesses_at(self, mask: int) -> Guesses:
        return self._guesses[mask] if 0 <= mask < len(self._guesses) else NO_GUESSES

    def _matches(self, ending: Sequence[int], past_the_text: int) -> dict[int, Match]:
        """Find each token that followed the last one earlier in the text, and how well its places match `ending`."""
        text = self.text
        matches: dict[int, Match] = {}
        for place in self._places.get(ending[-1], [])[-OCCURRENCES_SEARCHED:]:
            if place + 1 == len(text):
                continue
            length = 1
            most = min(len(ending), place + 1)
            while length < most and text[place - length] == ending[-1 - length]:
                length += 1
            if (match := matches.get(text[place + 1])) is None:
                matches[text[place + 1]] = Match(length, 1, 1, len(text) + past_the_text - place)
                continue
            match.count += 1
            if length >= match.length:
                match.at_that_length = match.at_that_length + 1 if length == match.length else 1
                match.length = length
                match.distance = len(text) + past_the_text - place
        return matches
