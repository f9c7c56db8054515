"""This check tells whether a model tolerates int8. One outlier in any layer can spoil it, so all layers are run."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.assets import asset
from decoding.engines.cpu.compiling import SOURCES_DIGEST
from decoding.engines.engine import Engine
from decoding.engines.timing import causal_rows
from decoding.errors import InputError, Int8Error
from decoding.files import remembered, write_atomically
from decoding.network.transformer import Network, attention, grouped_mask

TOKENS = 24
HEAD_ROWS = 4096
"""Only this many tokens' logits are compared. The rest of the vocabulary would show nothing more."""
MOST_ERROR = 0.1
"""A typical row's logits may move by this share of their spread. SmolLM2's three sizes have about 0.03."""
Built = TypeVar("Built", bound=Engine)


@torch.no_grad()
def _exact_logits(network: Network, tokens: list[int]) -> Tensor:
    """Return the float32 logits [tokens, HEAD_ROWS], with one layer in memory at a time."""
    slots = torch.arange(len(tokens))
    causal = grouped_mask((slots <= slots[:, None])[None], network.arch, torch.float32)
    widened: Any = ({name: weights.float() for name, weights in layer.items()} for layer in network.layers)
    hidden = replace(network, layers=widened, norm=network.norm.float()).hidden_states(
        network.embedding[tokens][None].float(), slots[None], lambda _, q, k, v: attention(q, k, v, causal)
    )
    return F.linear(hidden[0], network.read_head()[:HEAD_ROWS].float())


def rounding_error(build: Callable[[], Built], network: Network) -> tuple[Built, float]:
    """Return the engine and its error. It is built last, so that it is never in memory beside a float32 layer."""
    rows = causal_rows(0, TOKENS, network.arch.vocab)
    expected = _exact_logits(network, rows.tokens)
    engine = build()
    found = engine.forward(rows, engine.new_cache(TOKENS))[:, :HEAD_ROWS]
    return engine, float(((found - expected).std(-1) / expected.std(-1)).median())


def digests_checked_before_shipping() -> set[str]:
    """Return the digests of built-in models that have passed. The check would add many seconds to their first start."""
    shipped = json.loads(asset("models", "int8-checked.json").read_text(encoding="utf-8"))
    return set(shipped["digests"].values())


def build_checked_for_int8(build: Callable[[], Built], network: Network) -> Built:
    """Return the int8 engine that `build` makes, or raise `Int8Error` if rounding would spoil the model.

    A model that passes is remembered, since the check reads all of it. Weights that came from no file have no digest,
    and need no check.
    """
    digest = network.digest()
    passed = remembered("int8", f"{digest}-{SOURCES_DIGEST}-{MOST_ERROR}")
    if not digest or passed.exists() or digest in digests_checked_before_shipping():
        return build()
    engine, error = rounding_error(build, network)
    if not error <= MOST_ERROR:  # Written this way round, it refuses NaN too.
        raise Int8Error(
            f"This model does not bear int8: rounding moves its logits by {error:.0%} of their spread, which happens "
            "where a few of its weights or activations are outliers. Use dtype float32."
        )
    with suppress(InputError):  # Where nothing can be written, each start checks again.
        write_atomically(passed, "")
    return engine
