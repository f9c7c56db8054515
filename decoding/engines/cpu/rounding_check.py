"""Whether a model bears int8. One outlier in any layer can spoil it, so the whole of it is tried."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.engines.cpu.compiling import SOURCES_DIGEST
from decoding.engines.engine import Engine
from decoding.engines.timing import causal_rows
from decoding.errors import InputError, Int8Error
from decoding.files import remembered, write_atomically
from decoding.network.transformer import Network, attention, grouped_mask

TOKENS = 24
HEAD_ROWS = 4096  # of the vocabulary; the rest would show nothing more
MOST_ERROR = 0.1
"""Of a typical row's logits, relative to their spread. SmolLM2's three sizes have about 0.03."""
ALREADY_TRIED = ("89c73bfa20b36b9208e40787", "de02db35d817e681fe1a096c")
"""The digests of SmolLM2-135M and 1.7B. The check would add many seconds to their first start."""
Built = TypeVar("Built", bound=Engine)


@torch.no_grad()
def _exact_logits(network: Network, tokens: list[int]) -> Tensor:
    """In float32, with one layer in memory at a time."""
    slots = torch.arange(len(tokens))
    causal = grouped_mask((slots <= slots[:, None])[None], network.arch, torch.float32)
    widened: Any = ({name: weights.float() for name, weights in layer.items()} for layer in network.layers)
    hidden = replace(network, layers=widened, norm=network.norm.float()).hidden_states(
        network.embedding[tokens][None].float(), slots[None], lambda _, q, k, v: attention(q, k, v, causal)
    )
    return F.linear(hidden[0], network.read_head()[:HEAD_ROWS].float())


def rounding_error(build: Callable[[], Built], network: Network) -> tuple[Built, float]:
    """The engine is built last, so that it is never in memory beside a widened layer."""
    rows = causal_rows(0, TOKENS, network.arch.vocab)
    expected, engine = _exact_logits(network, rows.tokens), build()
    found = engine.forward(rows, engine.new_cache(TOKENS))[:, :HEAD_ROWS]
    return engine, float(((found - expected).std(-1) / expected.std(-1)).median())


def built_if_rounding_suits(build: Callable[[], Built], network: Network) -> Built:
    """A model that has passed is remembered, since the check reads all of it. Weights from no file need none."""
    passed = remembered("int8", f"{network.digest()}-{SOURCES_DIGEST}-{MOST_ERROR}")
    if network.digest() in ("", *ALREADY_TRIED) or passed.exists():
        return build()
    engine, error = rounding_error(build, network)
    if not error <= MOST_ERROR:
        raise Int8Error(
            f"This model does not bear int8: rounding moves its logits by {error:.0%} of their spread, which happens "
            "where a few of its weights or activations are outliers. Use dtype float32."
        )
    with suppress(InputError):
        write_atomically(passed, "")
    return engine
