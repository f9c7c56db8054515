"""Logits to probabilities, the same way for drafter and verifier, and draws from them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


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


def _descending(values: Tensor) -> Tensor:
    """On a CPU, numpy's vectorised sort is many times faster than torch's."""
    return -torch.from_numpy(np.sort(-values.numpy())) if values.is_cpu else values.sort(descending=True).values
