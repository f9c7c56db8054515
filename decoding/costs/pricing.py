"""Price a call on a machine that cannot be timed here, as the same kind of curve that a measurement gives.

assets/js/trace/cost-model.js is the browser's copy. tests/data/shared-costs.json tests both, and another test compares
them on random setups.
"""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from decoding.core.cost import CostCurve, ModelSize
from decoding.limits import Label, Text
from decoding.traces.schema import strict

Rate = Annotated[float, Field(gt=0, le=1e20)]
USABLE_MEMORY = 0.9
"""The weights and the caches may take this share of a machine's memory."""
STATE_BYTES = 4
"""Recurrent layers keep their state in float32."""
SCALE_BITS = 0.5
"""A weight of under 8 bits takes this many more for its share of a quantisation scale."""


@strict
class Machine(TypedDict):
    """A machine is hardware at one precision. Its rates are those that an engine reaches, and not the datasheet's."""

    name: Label
    precision: Label
    memory_bytes: Rate
    weight_bytes: Rate
    """One weight takes this many bytes."""
    cache_bytes: Rate
    """One number in the cache takes this many bytes."""
    bandwidth: Rate
    """Weights are read at this many bytes a second."""
    cache_bandwidth: Rate
    """The cache is read at this many bytes a second."""
    flops: Rate
    attention_flops: Rate
    layer_seconds: Rate
    """Each of the model's layers adds this fixed cost to a call."""
    overlap: Annotated[float, Field(ge=1, le=8)]
    """At 1, reading and arithmetic take turns. The higher it is, the better the shorter hides behind the longer."""
    accuracy: Text
    """These sentences say how far its prices were from measurements."""
    range: NotRequired[Annotated[list[Rate], Field(min_length=2, max_length=2)]]
    """Where it was tested, real speeds lay between these two shares of the projected ones."""


class Price(NamedTuple):
    """These are the seconds of each part of a call. They are floats, or tensors of shape [calls] during fitting."""

    fixed: Any
    weights: Any
    arithmetic: Any
    cache: Any
    attention: Any


def _weight_bytes(machine: Any, size: ModelSize) -> Any:
    bits = size.weight_bits
    if not bits:
        return machine["weight_bytes"]
    scale_bits = SCALE_BITS if bits < 8 else 0
    return (bits + scale_bits) / 8


def _keys_held(size: ModelSize, tokens: Any) -> Any:
    """Return how many numbers the keys of one sequence hold. Its values hold as many again."""
    in_windows = size.window_width * min(tokens, size.window) if size.window else 0
    return size.layers * (size.key_width * tokens + in_windows)


def _cache_bytes(machine: Any, size: ModelSize, tokens: Any) -> Any:
    """Return the bytes of one sequence's cache."""
    return 2 * _keys_held(size, tokens) * machine["cache_bytes"] + STATE_BYTES * size.state


def _expert_weights_read(size: ModelSize, rows: Any) -> Any:
    """Return how many weights of routed experts a call with `rows` rows in all is expected to read.

    Each row chooses its own experts, here evenly. So rows share those only as far as they happen to.
    """
    if not size.experts:
        return 0
    chance_unread = (1 - size.experts_read / size.experts) ** rows
    return size.experts * (1 - chance_unread)


def parts(machine: Any, size: ModelSize, batch: Any, context: Any, rows: Any) -> Price:
    """Return the time of each part of a call. Each of `batch` sequences has `context` cached tokens and `rows` rows.

    Fitting passes those three as tensors of shape [calls], and the machine's rates as scalar tensors.
    """
    weights_read = size.weights_read - size.experts_read + _expert_weights_read(size, batch * rows)
    # This is the number of tokens that a row attends to, as a mean over the layers with and without a window.
    attended = _keys_held(size, context + rows) / max(1, size.key_width + size.window_width)
    return Price(
        fixed=size.layers * machine["layer_seconds"],
        # The weights are read once, however many rows share them. That is the whole case for speculation.
        weights=weights_read * _weight_bytes(machine, size) / machine["bandwidth"],
        arithmetic=2 * size.weights_read * batch * rows / machine["flops"],
        # Each sequence has a cache of its own, which its rows share.
        cache=batch * _cache_bytes(machine, size, context + rows) / machine["cache_bandwidth"],
        attention=4 * size.query_width * batch * attended * rows / machine["attention_flops"],
    )


def call_seconds(machine: Any, size: ModelSize, batch: Any, context: Any, rows: Any) -> Any:
    """Return the time of a call. A chip computes while it reads, so the longer of the two mostly hides the shorter."""

    def together(reading: Any, computing: Any) -> Any:
        return (reading ** machine["overlap"] + computing ** machine["overlap"]) ** (1 / machine["overlap"])

    price = parts(machine, size, batch, context, rows)
    return price.fixed + together(price.weights, price.arithmetic) + together(price.cache, price.attention)


def priced_curve(machine: Any, size: ModelSize, batch: int, context: int, row_counts: Iterable[int]) -> CostCurve:
    """Return a curve of cost with a point at one row, and at each of `row_counts`."""
    ms_by_rows = {rows: 1000 * call_seconds(machine, size, batch, context, rows) for rows in {1, *row_counts}}
    return CostCurve.of(ms_by_rows)


def bytes_needed(machine: Machine, size: ModelSize, batch: int, context: int) -> float:
    """Return the memory that the weights and the caches of a whole batch take."""
    return float(size.parameters * _weight_bytes(machine, size) + batch * _cache_bytes(machine, size, context))
