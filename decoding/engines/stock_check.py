"""These checks find how the transformers engine may run a model.

Some families silently ignore a mask they are given.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from decoding.core.cache import Cache
from decoding.core.rows import Rows
from decoding.engines import hardware
from decoding.engines.self_check import disagreement
from decoding.engines.stock import Caching, StockEngine
from decoding.engines.timing import probe_text
from decoding.errors import LoadError
from decoding.network.stock import StockNetwork

TEXT, WINDOW = 14, 5
"""The check's text has `TEXT` tokens, and sliding windows are narrowed to `WINDOW` for it."""
MASKED_LAYERS = {"full_attention", "sliding_attention"}
LEAST_TOLERANCE = 1e-3
ROUNDING_MARGIN = 4  # Two ways of calling may differ by this many times what rounding alone does.


@contextmanager
def _narrow_window(network: StockNetwork) -> Iterator[None]:
    """Narrow the sliding window, so that a short text outruns it. Masks are made from the config at each call."""
    window = getattr(network.config, "sliding_window", None)
    if window:
        network.config.sliding_window = min(window, WINDOW)
    try:
        yield
    finally:
        if window:
            network.config.sliding_window = window


def _has_only_known_masks(network: StockNetwork) -> bool:
    """Tell whether all attention is full or has a sliding window.

    Any other kind of local attention would go wrong only far into a text, where a quick check cannot see it.
    """
    settings = network.config.to_dict()
    known = ("sliding_window", "use_sliding_window", "max_window_layers")
    for key, value in settings.items():
        is_about_locality = "window" in key or "chunk_size" in key
        if value and is_about_locality and not key.startswith(("_", *known)):
            return False
    return set(settings.get("layer_types") or ()) <= MASKED_LAYERS


def _call(engine: StockEngine, cache: Cache, cached: int, tokens: Sequence[int], parents: Sequence[int] = ()) -> Tensor:
    """Run `tokens` after `cached` ones, as a chain or as the tree of `parents`. Return the logits [tokens, vocab]."""
    rows, depths = Rows(), list[int]()
    for parent in parents or range(-1, len(tokens) - 1):
        depths.append(depths[parent] + 1 if parent >= 0 else 0)
    positions = [cached + depth for depth in depths]
    rows.read += rows.add("draft", tokens, positions, sees=0, within="tree" if parents else "causal", parents=parents)
    cache.length = cached
    return engine.forward(rows, cache)


@torch.no_grad()
def _matches_one_pass(engine: StockEngine) -> bool:
    """Tell whether a short race, with rejected rows, gives what the model gives for the finished text in one pass."""
    network = engine.network
    text = probe_text(range(TEXT), network.vocab)
    wrong = [(token + 11) % network.vocab for token in text]

    def whole(tokens: list[int]) -> Tensor:
        logits: Tensor = network.model(torch.tensor([tokens], device=engine.device), use_cache=False).logits[0]
        return logits.float()

    expected = whole(text)
    cache = engine.new_cache(2 * TEXT)
    found = [
        # A prompt and a draft each end in two guesses that are rejected. Two calls of plain decoding follow.
        _call(engine, cache, 0, text[:6] + wrong[:2])[:6],
        _call(engine, cache, 6, text[6:8] + wrong[:2])[:2],
        _call(engine, cache, 8, text[8:9]),
        _call(engine, cache, 9, text[9:10]),
    ]
    for guess in range(2):  # A draft model makes its guesses like this, with a call for each.
        _call(engine, cache, 10 + guess, [wrong[guess]])
    if engine.caching == "slots":
        # This tree's second path is the right one, so its keys must move up to follow the prefix.
        found.append(_call(engine, cache, 10, wrong[:3] + text[10:12], [-1, 0, 1, -1, 3])[3:])
        engine.move(cache, [13, 14], 10)
    else:
        found.append(_call(engine, cache, 10, text[10:12]))
    found.append(_call(engine, cache, 12, text[12:]))
    # In 16 bits, a text that is one token longer rounds differently, and shows how much is only rounding.
    dtype, longer = network.model.dtype, whole([*text, 0])[:TEXT]
    rounding = 0 if dtype == torch.float32 else max(disagreement(longer, expected), 4 * torch.finfo(dtype).eps)
    return disagreement(torch.cat(found), expected) <= max(LEAST_TOLERANCE, ROUNDING_MARGIN * rounding)


@torch.no_grad()
def returns_a_cache(network: StockNetwork, device: str) -> bool:
    """Tell whether the model's forward pass gives back a cache that we recognise."""
    tokens = torch.tensor([probe_text(range(2), network.vocab)], device=device)
    return network.run(tokens, torch.ones_like(tokens[0, :1])).past is not None


def best_caching(network: StockNetwork, device: str) -> Caching:
    """Return the best `Caching` under which the model gives the right logits, or raise `LoadError`."""
    cause = "what it predicts for a token depends on later ones, or is not a number"
    candidates: list[Caching] = ["crop", "restart"]
    if _has_only_known_masks(network):
        candidates.insert(0, "slots")
    for caching in candidates:
        try:
            with _narrow_window(network):
                if _matches_one_pass(StockEngine(network, None, device, caching)):
                    return caching
        except Exception as error:  # Each family refuses a mask or a cache in a way of its own.
            if hardware.out_of_memory(error):
                raise
            if caching == "restart":
                cause = f"its forward pass failed with {error!r}"
    raise LoadError(f"transformers loads this model, but it cannot write text a token at a time: {cause}.")
