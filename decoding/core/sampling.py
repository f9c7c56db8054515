"""Turn logits into probabilities, in the same way for drafter and verifier, and draw tokens from them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from decoding.errors import RunError

TOKENS_PER_BLOCK = 256
JUST_UNDER_ONE = 1 - 1e-15


@dataclass(frozen=True)
class Sampling:
    """These settings say how tokens are chosen. A temperature of 0 means greedy decoding."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0

    @property
    def greedy(self) -> bool:
        return self.temperature == 0

    def probabilities(self, logits: Tensor) -> Tensor:
        """Apply temperature, top-k and then top-p to `logits` [rows, vocab]. Tokens tied at a cut-off are all kept.

        Greedy decoding draws nothing, so there this is the model's own distribution, for display.
        """
        if self.greedy:
            return logits.softmax(-1)
        scaled = logits
        if self.temperature != 1:  # Subtracting the peak first keeps a tiny temperature from overflowing.
            scaled = (logits - logits.amax(-1, keepdim=True)).div_(max(self.temperature, 1e-30))
        top_k = self.top_k if self.top_k and self.top_k < logits.shape[-1] else None
        if top_k:
            scaled = scaled.masked_fill(scaled < scaled.topk(top_k).values[:, -1:], -torch.inf)
        probabilities = scaled.softmax(-1)
        if self.top_p is None or self.top_p >= 1:
            return probabilities
        descending = probabilities.topk(top_k).values if top_k else _descending(probabilities)
        last = (descending.cumsum(-1) < self.top_p).sum(-1, keepdim=True).clamp(max=descending.shape[-1] - 1)
        kept = probabilities * (probabilities >= descending.gather(1, last))
        return kept / kept.sum(-1, keepdim=True)


def draw(weights: Tensor, uniforms: Tensor) -> Tensor:
    """Draw a token [rows] from each row of `weights` [rows, vocab] by inverse CDF, using `uniforms` [rows].

    Weights need not sum to one, and a zero weight is never drawn.

    It finds a block of tokens first, and then the token within it. Two short running sums are quick, and precise
    enough in float32. Apple's GPUs have no float64, and consumer cards are slow in it.
    """
    blocks = F.pad(weights, (0, -weights.shape[-1] % TOKENS_PER_BLOCK)).unflatten(-1, (-1, TOKENS_PER_BLOCK))
    totals = blocks.sum(-1)
    block, left_over = _locate(totals, uniforms.float()[:, None] * totals.sum(-1, keepdim=True))
    within, _ = _locate(blocks.gather(1, block[:, :, None].expand(-1, -1, TOKENS_PER_BLOCK))[:, 0], left_over)
    return (block * TOKENS_PER_BLOCK + within)[:, 0]


def _locate(weights: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Find the first entry in each row of `weights` [rows, n] whose running sum passes its point [rows, 1].

    Return that entry's index, and how far into the entry the point lies. Both are [rows, 1].
    """
    sums = weights.cumsum(-1)
    possible = weights > 0
    indices = torch.arange(weights.shape[-1], device=weights.device)
    # Rounding may leave the point past the last sum, or let a sum rise at an entry that has no weight.
    last = (indices * possible).amax(-1, keepdim=True)
    found = torch.where(possible & (sums > points), indices, last).amin(-1, keepdim=True)
    return found, points - (sums - weights).gather(1, found)


def draw_on_host(weights: NDArray[np.float32], uniform: float) -> int:
    """Do what `draw` does for one row of `weights` [vocab], in numpy."""
    totals = np.add.reduceat(weights, np.arange(0, len(weights), TOKENS_PER_BLOCK), dtype=np.float64).cumsum()
    require_finite([totals.item(-1)])
    point = uniform * totals.item(-1) * JUST_UNDER_ONE
    block = int(totals.searchsorted(point, side="right"))
    first = block * TOKENS_PER_BLOCK
    before = totals.item(block - 1) if block else 0.0
    within = weights[first : first + TOKENS_PER_BLOCK].cumsum(dtype=np.float64)
    # The two sums round differently, and that must not carry the point past the block's last possible token.
    return first + int(within.searchsorted(min(point - before, within.item(-1) * JUST_UNDER_ONE), side="right"))


def require_finite(values: list[float], source: str = "The model") -> None:
    if not math.isfinite(sum(values)):
        cause = f"{source} produced NaN or infinite logits. Its weights may be damaged or its dtype too narrow"
        raise RunError(
            f"{cause}: try dtype float32, and run `packed-ss check` on it.", in_page=f"{cause}. Choose another Model."
        )


def _descending(values: Tensor) -> Tensor:
    """Sort each row of `values` [rows, vocab]. On a CPU, numpy's sort is many times faster than torch's."""
    return -torch.from_numpy(np.sort(-values.numpy())) if values.is_cpu else values.sort(descending=True).values
