"""The fused engine is the graph engine, with each layer's norms, rotation and SwiGLU fused by `torch.compile`.

Only the two halves of one layer are compiled, with the number of rows left open. All layers, lanes and widths then
share a few compiled functions, where compiling the whole step would take minutes for each of its shapes.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from decoding.core.cache import CallSize
from decoding.engines.graphs import GraphEngine
from decoding.network.layer import EAGER_HALVES, LayerHalves
from decoding.network.transformer import Drafter, Network

MOST_VARIANTS = 256
"""Torch stops recompiling at 8, and each model needs about four: one row or several, with the LoRA or without."""
FIRST_SIZES = [CallSize(1, 1, 0), CallSize(8, 8, 0), CallSize(8, 4, 4)]
"""Preparing these sizes compiles those variants."""


@cache
def _compiled(half: Callable[..., Any]) -> Callable[..., Any]:
    """Return one half of a layer, compiled for any number of rows."""
    compiled = torch.compile(half, fullgraph=True, dynamic=False)

    def run(*arguments: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, Tensor):  # The weights come in dicts, so a bare tensor is [..., rows, features].
                torch._dynamo.maybe_mark_dynamic(argument, argument.dim() - 2)
        with torch._dynamo.config.patch(recompile_limit=MOST_VARIANTS):
            return compiled(*arguments)

    return run


class FusedEngine(GraphEngine):
    """Building this engine compiles it, so the constructor raises if the compiler fails."""

    def __init__(self, network: Network, drafter: Drafter | None, device: str, dtype: torch.dtype) -> None:
        super().__init__(network, drafter, device, dtype)
        self.halves = LayerHalves(*map(_compiled, EAGER_HALVES))
        self.mode = "fused CUDA graphs" if self.store.captures else "fused fixed shapes, not captured"
        self.release(self._prepared_cache(1, FIRST_SIZES))
