"""Logits to probabilities, the same way for drafter and verifier, and draws from them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from decoding.errors import RunError

TOKENS_A_BLOCK = 256


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0

    @property
    def greedy(self) -> bool:
        return self.temperature == 0

    def probabilities(self, logits: Tensor) -> Tensor:
        """Temperature, then top-k, then top-p; tokens tied at a cut-off are all kept.

        Greedy decoding draws nothing, so there this is the model's own distribution, for display.
        """
        if self.greedy:
            return logits.softmax(-1)
        scaled = logits
        if self.temperature != 1:  # subtracting the peak first keeps a tiny temperature from overflowing
            scaled = (logits - logits.amax(-1, keepdim=True)).div_(max(self.temperature, 1e-30))
        if self.top_k and self.top_k < logits.shape[-1]:
            scaled = scaled.masked_fill(scaled < scaled.topk(self.top_k).values[:, -1:], -torch.inf)
        probabilities = scaled.softmax(-1)
        if self.top_p is None or self.top_p >= 1:
            return probabilities
        descending = _descending(probabilities)
        last = (descending.cumsum(-1) < self.top_p).sum(-1, keepdim=True).clamp(max=logits.shape[-1] - 1)
        kept = probabilities * (probabilities >= descending.gather(1, last))
        return kept / kept.sum(-1, keepdim=True)


def draw(weights: Tensor, uniforms: Tensor) -> Tensor:
    """One token a row by inverse CDF. Weights need not sum to one, and a zero weight is never drawn."""
    cumulative = weights.cumsum(-1, dtype=torch.float64)
    points = uniforms[:, None] * cumulative[:, -1:] * (1 - 1e-15)
    return torch.searchsorted(cumulative, points, right=True)[:, 0].clamp(max=weights.shape[-1] - 1)


def draw_on_host(weights: NDArray[np.float32], uniform: float) -> int:
    """`draw` for one row. It finds the block first, because a running sum over a whole vocabulary is slow."""
    totals = np.add.reduceat(weights, np.arange(0, len(weights), TOKENS_A_BLOCK), dtype=np.float64).cumsum()
    require_finite([totals.item(-1)])
    point = uniform * totals.item(-1) * (1 - 1e-15)
    block = int(totals.searchsorted(point, side="right"))
    first, before = block * TOKENS_A_BLOCK, totals.item(block - 1) if block else 0.0
    within = weights[first : first + TOKENS_A_BLOCK].cumsum(dtype=np.float64)
    # The two sums round differently, and that must not carry the point past the block's last possible token.
    return first + int(within.searchsorted(min(point - before, within.item(-1) * (1 - 1e-15)), side="right"))


def require_finite(values: list[float]) -> None:
    if not math.isfinite(sum(values)):
        raise RunError(
            "The model produced NaN or infinite logits. Its weights may be damaged or its dtype too narrow: "
            "try dtype float32, and run `packed-ss check` on it."
        )


def _descending(values: Tensor) -> Tensor:
    """On a CPU, numpy's vectorised sort is many times faster than torch's."""
    return -torch.from_numpy(np.sort(-values.numpy())) if values.is_cpu else values.sort(descending=True).values
