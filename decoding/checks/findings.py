"""What every check reports."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

import torch

Outcome = TypeVar("Outcome", bound=Hashable)
FEWEST_EXPECTED = 5  # rarer outcomes are pooled, as a chi-squared test needs


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "rounding", "fault", "note"]
    subject: str
    detail: str


def chance_of_fit(counts: Mapping[Outcome, int], chances: Mapping[Outcome, float]) -> float:
    """The p-value of a chi-squared test: how often true samples of `chances` would stray as far as `counts` do."""
    if any(not chances.get(outcome) for outcome in counts):
        return 0.0
    samples = sum(counts.values())
    pairs = [(counts.get(outcome, 0), chance * samples) for outcome, chance in chances.items()]
    rare = [(found, expected) for found, expected in pairs if expected < FEWEST_EXPECTED]
    bins = [pair for pair in pairs if pair[1] >= FEWEST_EXPECTED]
    bins.append((sum(found for found, _ in rare), sum(expected for _, expected in rare)))
    terms = [(found - expected) ** 2 / expected for found, expected in bins if expected]
    return float(torch.special.gammaincc(*torch.tensor([len(terms) - 1, sum(terms)], dtype=torch.float64) / 2))
