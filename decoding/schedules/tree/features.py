"""Step 2 turns a position's clues into the guide's inputs, which are a row of numbers for each candidate.

A guide's weights fit only the inputs that it was trained on. So any change to their order or their meaning needs a
new `VERSION`, and the old one must go on working for the guides that people have stored.
"""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

from decoding.schedules.candidates import Clues

VERSION = 1
OF_THE_POSITION = (
    "has_guesses",  # whether a mask guessed this position
    "nearness",  # 1 for the first mask, 1/2 for the second, and so on
    "favourite_probability",  # of that mask's best guess
    "foresaw_last",  # the drafter's score for the token before
    "foresaw_recent",  # its mean score for the three tokens before
    "last_guessed_late",  # its score for the token before, one position too late
    "last_guessed_early",  # and one position too early
    "longest_match",  # between the ending and the earlier text
    "occurrences",  # of the last token in the earlier text
    "commonness_of_1",  # of the last token in the table of phrases
    "commonness_of_2",
    "commonness_of_3",
)
"""These inputs are the same for every candidate of one position. A *score* is defined by `_score`."""
OF_THE_CANDIDATE = (
    "score",  # from this position's mask
    "probability",  # the same, as a probability
    "score_one_before",  # from the neighbouring masks
    "score_one_after",
    "score_two_before",
    "repeats_last",
    "is_in_the_text",
    "match_length",  # where it followed the last token before
    "share_of_longest_matches",
    "share_of_matches",
    "match_count",
    "match_recency",
    "share_after_1",  # in the table of phrases, after the last token
    "share_after_2",
    "share_after_3",
    "is_favourite",  # of this position's mask
)
"""These inputs differ from one candidate to the next."""
NAMES = (*OF_THE_POSITION, *OF_THE_CANDIDATE)
COLUMN = {name: column for column, name in enumerate(NAMES)}
UNLIKELY = -8.0
"""This log-probability stands for a token that a mask did not name."""
NOT_NAMED = math.exp(UNLIKELY)
NO_CLUES = [NOT_NAMED if name == "probability" else 0.0 for name in OF_THE_CANDIDATE]

Features = NDArray[np.float32]
"""The shape is [candidates, len(NAMES)]."""


def features(clues: Clues) -> Features:
    """Return a row of inputs for each candidate.

    Most candidates have few clues. So each row starts as that of a token with none, and each source adds its own.
    """
    two_before, before, here, after = clues.guesses
    last = clues.ending[-1]
    matches = clues.matches
    longest = occurrences = at_longest = 0
    for match in matches.values():
        occurrences += match.count
        if match.length > longest:
            longest, at_longest = match.length, 0
        if match.length == longest:
            at_longest += match.at_that_length

    # The table is flat, so `row_of` gives the index at which each candidate's row begins.
    table = array("f", _of_the_position(clues, longest, occurrences) + NO_CLUES) * len(clues.candidates)
    row_of = dict(zip(clues.candidates, range(0, len(table), len(NAMES)), strict=True))
    for token, row in row_of.items():
        if token in clues.seen or token in clues.ending:
            table[row + COLUMN["is_in_the_text"]] = 1
            table[row + COLUMN["repeats_last"]] = token == last
        if token in before:
            table[row + COLUMN["score_one_before"]] = _score(before[token])
        if token in after:
            table[row + COLUMN["score_one_after"]] = _score(after[token])
        if token in two_before:
            table[row + COLUMN["score_two_before"]] = _score(two_before[token])
    for token, probability in here.items():
        table[row_of[token] + COLUMN["score"]] = _score(probability)
        table[row_of[token] + COLUMN["probability"]] = probability
    if here:
        table[row_of[next(iter(here))] + COLUMN["is_favourite"]] = 1
    for token, match in matches.items():
        row = row_of[token]
        table[row + COLUMN["match_length"]] = math.log1p(match.length)
        if match.length == longest:
            table[row + COLUMN["share_of_longest_matches"]] = match.at_that_length / at_longest
        table[row + COLUMN["share_of_matches"]] = match.count / occurrences
        table[row + COLUMN["match_count"]] = math.log1p(match.count)
        table[row + COLUMN["match_recency"]] = 1 / math.log2(2 + match.distance)
    for column, followers in enumerate(clues.followers, COLUMN["share_after_1"]):
        for token, share in followers.shares.items():
            table[row_of[token] + column] = share
    return np.ndarray((len(row_of), len(NAMES)), np.float32, table)


def _of_the_position(clues: Clues, longest_match: int, occurrences: int) -> list[float]:
    two_before, _, here, _ = clues.guesses
    after_1, after_2, after_3 = clues.followers
    if clues.mask is None:
        foresight = [0.0]
    elif clues.foresight:
        foresight = [*map(_score, clues.foresight)]
    else:  # No mask comes before this one, so the drafter knew the tokens before it.
        foresight = [1.0]
    return [
        bool(here),
        0.0 if clues.mask is None else 1 / (1 + max(clues.mask, 0)),
        next(iter(here.values()), NOT_NAMED),
        foresight[0],
        sum(foresight) / len(foresight),
        _score(here.get(clues.ending[-1], 0.0)),
        _score(two_before.get(clues.ending[-1], 0.0)),
        math.log1p(longest_match),
        math.log1p(occurrences),
        after_1.commonness,
        after_2.commonness,
        after_3.commonness,
    ]


def _score(probability: float) -> float:
    """Return a log-probability, scaled from 0 for a token that a mask did not name to 1 for a certain one."""
    return 1 - math.log(probability) / UNLIKELY if probability > NOT_NAMED else 0.0
