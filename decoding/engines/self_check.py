"""A small fixed call with which a tuned engine checks itself against the eager one."""

from collections.abc import Callable

from torch import Tensor

from decoding.core.cache import Cache
from decoding.core.rows import Rows

Forward = Callable[[Rows, Cache], Tensor]
PROBE_PREFIX = 5


def probe_logits(prefill: Forward, forward: Forward, cache: Cache, vocab: int, base: int, drafting: int) -> Tensor:
    """Cache a short prefix, then run `base` causal rows beside a block of `drafting` rows."""

    def add(rows: Rows, first: int, count: int, drafts: bool = False) -> None:
        positions = range(first, first + count)
        tokens = [(1009 + 37 * position) % vocab for position in positions]
        rows.read += rows.add(
            "draft", tokens, positions, sees=0, within="block" if drafts else "causal", drafting=drafts
        )

    prefix, call = Rows(), Rows()
    add(prefix, 0, PROBE_PREFIX)
    add(call, PROBE_PREFIX, base)
    add(call, PROBE_PREFIX, drafting, drafts=True)
    prefill(prefix, cache)
    cache.length = PROBE_PREFIX
    return forward(call, cache)


def disagreement(found: Tensor, expected: Tensor) -> float:
    """The worst row's error, relative to the spread of its logits. A wrong mask or cache gives tenths or more."""
    usable = expected.isfinite()
    error, reference = (found - expected).where(usable, 0), expected.where(usable, 0)
    return float((error.square().mean(-1).sqrt() / reference.std(-1)).max())


def tolerance(dtype: str) -> float:
    """The most `disagreement` that rounding explains."""
    return 1e-3 if dtype == "float32" else 0.15
