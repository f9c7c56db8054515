"""Pin the guide's inputs. Stored weights depend on their order and meaning, so a change here needs a new version."""

from math import exp, log, log2, sqrt

import numpy as np
import pytest

from decoding import LoadError
from decoding.schedules.candidates import Candidates
from decoding.schedules.tree import features
from decoding.schedules.tree.guide import Guide, general_guide

# These are the inputs for the candidate 3, after the text 1 2 3 2 3 2 4 9 and the supposed path 1 2.
VERSION_1 = {
    "has_guesses": 1,
    "nearness": 1 / 3,
    "favourite_probability": exp(-1),
    "foresaw_last": 0.95,
    "foresaw_recent": (0.95 + 0.9) / 2,
    "last_guessed_late": 0.5,
    "last_guessed_early": 0.375,
    "longest_match": log(3),
    "occurrences": log(4),
    "commonness_of_1": log(10) / 4,
    "commonness_of_2": log(6) / 4,
    "commonness_of_3": log(3) / 4,
    "score": 0.875,
    "probability": exp(-1),
    "score_one_before": 0.625,
    "score_one_after": 0.75,
    "score_two_before": 0.25,
    "repeats_last": 0,
    "is_in_the_text": 1,
    "match_length": log(3),
    "share_of_longest_matches": 1,
    "share_of_matches": 2 / 3,
    "match_count": log(3),
    "match_recency": 1 / log2(11),
    "share_after_1": sqrt(0.4),
    "share_after_2": sqrt(0.5),
    "share_after_3": sqrt(1 / 3),
    "is_favourite": 1,
}


def test_version_1_of_the_inputs_has_these_names_and_meanings():
    phrases = {(2,): (9, {3: 4}), (1, 2): (5, {3: 3}), (9, 1, 2): (2, {3: 1})}
    sources = Candidates([1, 2, 3, 2, 3, 2, 4, 9], Guide(general_guide().scorer, phrases).phrase_shares)
    logarithms = [{1: -0.8, 2: -5, 3: -6}, {2: -0.4, 3: -3}, {3: -1, 2: -4}, {3: -2}]
    sources.store([{token: exp(value) for token, value in mask.items()} for mask in logarithms], 8)
    clues = sources.clues([1, 2])
    rows = dict(zip(clues.candidates, features.features(clues).tolist(), strict=True))
    assert (1, tuple(VERSION_1)) == (features.VERSION, features.NAMES)
    assert dict(zip(features.NAMES, rows[3], strict=True)) == pytest.approx(VERSION_1)
    assert [name for name, a, b in zip(VERSION_1, rows[2], rows[3], strict=True) if a > b] == [
        "score_one_before",
        "score_two_before",
        "repeats_last",
    ]


def test_a_guide_without_a_version_is_version_1_and_a_later_one_is_refused():
    arrays = general_guide().arrays()
    assert arrays.pop("features_version").tolist() == [1]
    assert np.array_equal(Guide.from_arrays(arrays).scorer["hidden_bias"], arrays["hidden_bias"])
    with pytest.raises(LoadError, match=r"version 2.*Upgrade"):
        Guide.from_arrays(arrays | {"features_version": np.array([2])})
