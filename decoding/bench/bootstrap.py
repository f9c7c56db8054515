"""Compare lanes with one another, with 95% intervals from a paired bootstrap over prompts (paper E.5)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from decoding.bench.schema import Response
from decoding.bench.summary import Estimate

Floats = NDArray[np.float64]

FEWEST_PROMPTS = 5
"""Resampling fewer prompts gives an interval that is narrow only for want of data."""
RESAMPLES = 20_000
RESAMPLES_AT_ONCE = 500
INTERVAL_PERCENTILES = (2.5, 97.5)
TOTALS = ("tokens", "nfe", "seconds", "correct", "responses")
"""These are summed over responses. They make the last axis, "totals", of the arrays below."""


class Comparison(NamedTuple):
    """This sets one lane against another. Its fields make the axis "figures" of the arrays below."""

    throughput_ratio: Estimate
    tokens_per_nfe_ratio: Estimate
    time_per_nfe_ratio: Estimate
    accuracy_difference: Estimate
    """This is the lane's accuracy less the reference's, in percentage points."""


def compare_lanes(lanes: Sequence[Sequence[Response]]) -> list[list[Comparison]]:
    """Set every lane against every lane, as `result[lane][reference]`. All must have answered the same prompts."""
    by_prompt = np.stack([_totals_by_prompt(lane) for lane in lanes], axis=1)  # [prompts, lanes, totals]
    resampled = _resampled(by_prompt) if len(by_prompt) >= FEWEST_PROMPTS else None
    result: list[list[Comparison]] = [[] for _ in lanes]
    for reference in range(len(lanes)):
        estimates = _figures_against(by_prompt.sum(0), reference)[..., None]  # [lanes, figures, 1]
        if resampled is not None:
            lows, highs = np.percentile(_figures_against(resampled, reference), INTERVAL_PERCENTILES, axis=0)
            estimates = np.dstack([estimates, lows, highs])  # [lanes, figures, 3]
        for lane, figures in enumerate(estimates.tolist()):
            result[lane].append(Comparison(*(Estimate(*figure) for figure in figures)))
    return result


def _totals_by_prompt(lane: Sequence[Response]) -> Floats:
    """Return [prompts, totals]. A prompt's repeats are summed, so that they are resampled together."""
    totals: dict[int, Floats] = defaultdict(lambda: np.zeros(len(TOTALS)))
    for response in lane:
        correct = 1 if response["correct"] else 0
        totals[response["prompt_index"]] += [len(response["tokens"]), response["nfe"], response["seconds"], correct, 1]
    return np.array([totals[prompt] for prompt in sorted(totals)])


def _resampled(by_prompt: Floats) -> Floats:
    """Turn [prompts, lanes, totals] into [resamples, lanes, totals], with the same prompts drawn for every lane."""
    rng = np.random.default_rng(0)
    prompts = len(by_prompt)
    chunks = []
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        times_drawn = rng.multinomial(prompts, np.full(prompts, 1 / prompts), RESAMPLES_AT_ONCE)  # [resamples, prompts]
        chunks.append(np.tensordot(times_drawn.astype(float), by_prompt, axes=1))
    return np.concatenate(chunks)


def _figures_against(totals: Floats, reference: int) -> Floats:
    """Turn [..., lanes, totals] into [..., lanes, figures], each relative to the lane `reference`."""
    tokens, nfe, seconds, correct, responses = np.moveaxis(totals, -1, 0)
    ratios = [rate / rate[..., [reference]] for rate in (tokens / seconds, tokens / nfe, seconds / nfe)]
    accuracy = 100 * correct / responses
    return np.stack([*ratios, accuracy - accuracy[..., [reference]]], axis=-1)
