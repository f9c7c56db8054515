"""Every check reports findings, and the checks of sampling share one statistical test."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

import torch

Outcome = TypeVar("Outcome", bound=Hashable)
FEWEST_EXPECTED = 5  # Rarer outcomes are pooled, as a chi-squared test needs.


@dataclass(frozen=True)
class Finding:
    """A finding is one line of a report.

    "rounding" marks a difference that the dtype explains, and a "note" is neither a pass nor a fault.
    """

    status: Literal["ok", "rounding", "fault", "note"]
    subject: str
    detail: str


def chance_of_fit(counts: Mapping[Outcome, int], chances: Mapping[Outcome, float]) -> float:
    """Return a chi-squared test's p-value: how often true samples of `chances` would stray as far as `counts` do."""
    if any(not chances.get(outcome) for outcome in counts):
        return 0.0
    samples = sum(counts.values())
    pairs = [(counts.get(outcome, 0), chance * samples) for outcome, chance in chances.items()]
    rare = [(found, expected) for found, expected in pairs if expected < FEWEST_EXPECTED]
    bins = [pair for pair in pairs if pair[1] >= FEWEST_EXPECTED]
    bins.append((sum(found for found, _ in rare), sum(expected for _, expected in rare)))
    terms = [(found - expected) ** 2 / expected for found, expected in bins if expected]
    degrees_of_freedom, statistic = torch.tensor([len(terms) - 1, sum(terms)], dtype=torch.float64)
    return float(torch.special.gammaincc(degrees_of_freedom / 2, statistic / 2))
