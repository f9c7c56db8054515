"""A tuned engine checks itself against the eager one with a small fixed call, the probe."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from decoding.core.cache import Cache, CallSize
from decoding.core.rows import LARGEST_TREE, Rows, Within
from decoding.core.sampling import Sampling, draw, draw_on_host
from decoding.core.transfer import fetch, send
from decoding.engines.eager import EagerEngine, row_table, step
from decoding.engines.engine import Engine
from decoding.engines.timing import probe_text
from decoding.network.transformer import Drafter, Network

Forward = Callable[[Rows, Cache], Tensor]
PROBE_PREFIX = 5
"""This many tokens are cached before the probe."""
CHECKED_VOCABULARY = 512
SAME_ARITHMETIC = 1e-3
"""This is the most `disagreement` between two runs of the same operations on the same shapes."""


class SelfCheckError(RuntimeError):
    """A fast path ran, and its results were not the eager engine's."""


def probe_logits(prefill: Forward, forward: Forward, cache: Cache, vocab: int, base: int, drafting: int) -> Tensor:
    """Cache a short prefix with `prefill`, and return the logits [base + drafting, vocab] of one `forward` after it.

    That call has `base` rows, as a binary tree if they fit in one, beside a block of `drafting` rows.
    """

    def add(rows: Rows, first: int, count: int, within: Within) -> None:
        positions = range(first, first + count)
        tokens = probe_text(positions, vocab)
        parents = [(node - 1) // 2 for node in range(count)]
        rows.read += rows.add(
            "draft", tokens, positions, sees=0, within=within, drafting=within == "block", parents=parents
        )

    prefix, call = Rows(), Rows()
    add(prefix, 0, PROBE_PREFIX, "causal")
    add(call, PROBE_PREFIX, base, "tree" if base <= LARGEST_TREE else "causal")
    add(call, PROBE_PREFIX, drafting, "block")
    prefill(prefix, cache)
    cache.length = PROBE_PREFIX
    return forward(call, cache)


def probed(engine: Engine, vocab: int) -> Tensor:
    """Return the logits [rows, vocab] of one probe, on the engine's fast path."""
    base, drafting = 20, 7
    with engine.own_cache(64, [CallSize(base + drafting, base, drafting)]) as cache:
        cache.calls = 1  # A cache's first call is taken for the prompt's, which never replays a graph.
        return probe_logits(engine.forward, engine.forward, cache, vocab, base, drafting)


def padded_eagerly(
    network: Network,
    drafter: Drafter | None,
    keys_and_values: Tensor,
    size: int,
    options: dict[str, Any],
    rows: Rows,
    cache: Cache,
) -> Tensor:
    """Return the logits [rows read, vocab] that a fixed step of `size` rows should give.

    Here the filler is ordinary rows, and nothing is captured. `keys_and_values` and `options` are as `step` takes them.
    """
    padded, filler = deepcopy(rows), [0] * (size - len(rows))
    padded.read += padded.add("padding", filler, filler, sees=0, within="self", drafting=True)
    table = send(row_table(padded, cache.length), keys_and_values)
    return step(network, drafter, table, keys_and_values, size, **options)[: len(rows.read), : network.vocab]


def disagreement(found: Tensor, expected: Tensor) -> float:
    """Return the worst row's error, relative to the spread of its logits. Both arguments are [rows, vocab].

    A wrong mask or cache gives tenths or more.
    """
    usable = expected.isfinite()
    error, reference = (found - expected).where(usable, 0), expected.where(usable, 0)
    return float((error.square().mean(-1).sqrt() / reference.std(-1)).max())


def tolerance(dtype: str) -> float:
    """Return the most `disagreement` that rounding explains, in one layer of any model or the whole of a random one."""
    return 1e-3 if dtype == "float32" else 0.15


def first_layer_agrees(
    build: Callable[[Network, Drafter | None], Engine], network: Network, drafter: Drafter | None
) -> bool:
    """Tell whether the engine that `build` makes matches eager float32 on the CPU, over the model's first layer."""
    vocab = min(network.arch.vocab, CHECKED_VOCABULARY)
    small = replace(
        network,
        arch=replace(network.arch, layers=1, vocab=vocab),
        layers=[network.layers[0]],
        embedding=network.embedding[:vocab],
        head=network.head[:vocab],
        map_head=None,
    )
    small_drafter = drafter and Drafter(drafter.lora[:1]).map(Tensor.float)
    tried = build(small, small_drafter)
    reference = EagerEngine(small, small_drafter, "cpu", torch.float32)
    found, expected = probed(tried, vocab).cpu(), probed(reference, vocab).cpu()
    return disagreement(found, expected) <= tolerance(tried.dtype)


def draws_agree(device: str) -> bool:
    """Tell whether the device samples the tokens that the host does, with and without top-p and top-k."""
    generator = torch.Generator().manual_seed(0)
    logits, uniforms = 3 * torch.randn(8, 700, generator=generator), torch.rand(8, generator=generator)
    for sampling in (Sampling(0.8), Sampling(0.8, top_p=0.9), Sampling(1.2, top_k=20, top_p=0.9)):
        (found,) = fetch(draw(sampling.probabilities(logits.to(device)), uniforms.to(device)))
        if found != [*map(draw_on_host, sampling.probabilities(logits).numpy(), uniforms.tolist())]:
            return False
    return True
