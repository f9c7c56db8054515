"""Time calls on one of our engines, and compare them with stock transformers, our eager engine and the bandwidth."""

from collections.abc import Sequence
from functools import partial

import torch

from decoding.engines import hardware, memory
from decoding.engines.eager import EagerEngine
from decoding.engines.engine import Engine
from decoding.engines.timing import BUSY, CONTEXT, Timing, engine_costs, settled_timings
from decoding.errors import NotEnoughMemoryError
from decoding.files import Json
from decoding.models.stock import stock_model
from decoding.network.architecture import Architecture
from decoding.network.survey import cache_in
from decoding.network.transformer import Network, without_cudnn_attention

BYTES_A_WEIGHT = 2
SMALLEST_BUFFER = 4 * 2**20
LARGEST_BUFFER = 2 * 2**30


@without_cudnn_attention()  # Our engines run without it too, so the comparison is fair.
def _stock_costs(network: Network, device: str, row_counts: Sequence[int], repeats: int) -> list[Timing]:
    """Time a call of each size on transformers' own model, after `CONTEXT` cached tokens."""
    model = stock_model(network)
    cache = cache_in(model(torch.arange(CONTEXT, device=device)[None], use_cache=True))

    def call(count: int) -> None:
        model(torch.arange(count, device=device)[None], cache=cache, use_cache=True)
        cache.crop(-count)
        # This shows that the cache was used, since transformers ignores a keyword that it does not know.
        assert cache.get_seq_length() == CONTEXT

    return settled_timings([partial(call, count) for count in row_counts], device, repeats)


def _baselines(
    arch: Architecture, device: str, dtype: torch.dtype, row_counts: Sequence[int], repeats: int
) -> dict[str, list[Timing]]:
    memory.require_memory("Timing stock transformers too", 2 * arch.weights_read, dtype, device)
    network = Network.random(arch, 0, device, torch.bfloat16).to(device, dtype)
    eager = engine_costs(EagerEngine(network, None, device, dtype), arch.vocab, row_counts, repeats)
    return {"transformers": _stock_costs(network, device, row_counts, repeats), "eager": eager}


def _bandwidth(weight_bytes: int, device: str, repeats: int) -> float:
    """Return the bytes a second that the device reads from a buffer about as large as the weights."""
    buffer_bytes = min(max(weight_bytes, SMALLEST_BUFFER), LARGEST_BUFFER)
    buffer = torch.ones(buffer_bytes // torch.float32.itemsize, device=device)
    (timing,) = settled_timings([buffer.sum], device, repeats)
    return buffer.nbytes / timing.ms * 1000


def beside_baselines(engine: Engine, arch: Architecture, row_counts: Sequence[int], repeats: int) -> Json:
    """Return the ms of a call of each size, on `engine` and on the baselines.

    `engine` holds random weights of the shape `arch`. Baselines that do not fit in memory beside it are left out.
    """
    device = engine.device
    notices = [engine.notice]
    dtype = hardware.choose_dtype(None, device, prefers_16_bits=True)
    try:
        columns = _baselines(arch, device, dtype, row_counts, repeats)
    except NotEnoughMemoryError as error:
        columns = {}
        notices.append(str(error))
    memory.return_freed_memory()
    columns[f"tuned ({engine.mode})"] = engine_costs(engine, arch.vocab, row_counts, repeats)
    busy = any(timing.busy for timings in columns.values() for timing in timings)
    if busy:
        notices.append(BUSY)
    weight_bytes = BYTES_A_WEIGHT * arch.weights_read
    bandwidth = _bandwidth(weight_bytes, device, repeats)
    return {
        "hardware": hardware.hardware_name(device),
        "dtype": engine.dtype,
        "baselines_dtype": str(dtype).removeprefix("torch."),
        "rows": list(row_counts),
        "ms_per_call": {name: [ms for ms, _ in timings] for name, timings in columns.items()},
        "bandwidth_gb_per_s": bandwidth / 1e9,
        "bandwidth_limit_ms": 1000 * weight_bytes / bandwidth,
        "notice": " ".join(filter(None, notices)) or None,
        "busy": busy,
    }
