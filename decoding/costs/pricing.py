"""The price of a call on a machine that cannot be timed here, as the same curve that a measurement gives.

assets/js/trace/cost-model.js has the same rules, and a test sets the two against each other on random setups.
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
STATE_BYTES = 4  # recurrent layers keep float32
SCALE_BITS = 0.5  # for each weight of under 8 bits


@strict
class Machine(TypedDict):
    """Hardware at one precision. Rates are those that an engine reaches, and not the datasheet's."""

    name: Label
    precision: Label
    memory_bytes: Rate
    weight_bytes: Rate
    cache_bytes: Rate
    """For each weight, and for each number in the cache."""
    bandwidth: Rate
    cache_bandwidth: Rate
    """Bytes a second."""
    flops: Rate
    attention_flops: Rate
    layer_seconds: Rate
    """The fixed cost of a call, for each of the model's layers."""
    overlap: Annotated[float, Field(ge=1, le=8)]
    """At 1, reading and arithmetic take turns. The higher it is, the better the shorter hides behind the longer."""
    accuracy: Text
    """How far it was from measurements, as a sentence."""
    range: NotRequired[Annotated[list[Rate], Field(min_length=2, max_length=2)]]
    """The least and the most that real speeds were, as shares of its own, where it was tested."""


class Price(NamedTuple):
    """The parts of a call, in seconds."""

    fixed: Any
    weights: Any
    arithmetic: Any
    cache: Any
    attention: Any


def _weight_bytes(machine: Any, size: ModelSize) -> Any:
    bits = size.weight_bits
    return (bits + SCALE_BITS * (bits < 8)) / 8 if bits else machine["weight_bytes"]


def _keys_held(size: ModelSize, tokens: Any) -> Any:
    """The numbers in one sequence's keys. Its values are as many."""
    in_windows = size.window_width * min(tokens, size.window) if size.window else 0
    return size.layers * (size.key_width * tokens + in_windows)


def _cache_bytes(machine: Any, size: ModelSize, tokens: Any) -> Any:
    return 2 * _keys_held(size, tokens) * machine["cache_bytes"] + STATE_BYTES * size.state


def parts(machine: Any, size: ModelSize, batch: Any, context: Any, rows: Any) -> Price:
    """`rows` and `context` are each sequence's. The machine's rates may be tensors, which fitting relies on."""
    # Each row chooses its own experts, here evenly. So rows share those only as far as they happen to.
    experts = size.experts and size.experts * (1 - (1 - size.experts_read / size.experts) ** (batch * rows))
    attended = _keys_held(size, context + rows) / max(1, size.key_width + size.window_width)
    return Price(
        fixed=size.layers * machine["layer_seconds"],
        # The weights are read once, however many rows share them. That is the whole case for speculation.
        weights=(size.weights_read - size.experts_read + experts) * _weight_bytes(machine, size) / machine["bandwidth"],
        arithmetic=2 * size.weights_read * batch * rows / machine["flops"],
        # Each sequence has a cache of its own, which its rows share.
        cache=batch * _cache_bytes(machine, size, context + rows) / machine["cache_bandwidth"],
        attention=4 * size.query_width * batch * attended * rows / machine["attention_flops"],
    )


def call_seconds(machine: Any, size: ModelSize, batch: Any, context: Any, rows: Any) -> Any:
    def together(reading: Any, computing: Any) -> Any:
        return (reading ** machine["overlap"] + computing ** machine["overlap"]) ** (1 / machine["overlap"])

    price = parts(machine, size, batch, context, rows)
    return price.fixed + together(price.weights, price.arithmetic) + together(price.cache, price.attention)


def priced_curve(machine: Any, size: ModelSize, batch: int, context: int, row_counts: Iterable[int]) -> CostCurve:
    return CostCurve.of({rows: 1000 * call_seconds(machine, size, batch, context, rows) for rows in {1, *row_counts}})


def bytes_needed(machine: Machine, size: ModelSize, batch: int, context: int) -> float:
    return float(size.parameters * _weight_bytes(machine, size) + batch * _cache_bytes(machine, size, context))
