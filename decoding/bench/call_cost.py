"""What one call costs, against its rows: for a loaded model, or for random weights of a known shape."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from decoding.engines import hardware
from decoding.engines.choice import build_engine
from decoding.engines.memory import require_memory, return_freed_memory
from decoding.engines.row_costs import measure_for_planners
from decoding.engines.timing import CONTEXT, engine_costs, settled_timings
from decoding.models.stock import stock_model
from decoding.network.architecture import Architecture
from decoding.network.shapes import shape_named
from decoding.network.transformer import Network, without_cudnn_attention

ROW_COUNTS = (1, 2, 4, 8, 16, 32, 64)


@without_cudnn_attention()  # the same favour as our engines get
def _stock_costs(network: Network, device: str, row_counts: Sequence[int], repeats: int) -> list[float]:
    model = stock_model(network)
    cache = model(torch.arange(CONTEXT, device=device)[None], use_cache=True).past_key_values

    def call(count: int) -> None:
        model(torch.arange(count, device=device)[None], cache=cache, use_cache=True)
        cache.crop(-count)
        assert cache.get_seq_length() == CONTEXT  # transformers ignores a keyword that it does not know

    return [ms for ms, _ in settled_timings([partial(call, count) for count in row_counts], device, repeats)]


def profile_shape(
    shape: str,
    device: str | None,
    row_counts: Sequence[int],
    repeats: int,
    tuned: str = "tuned",
    arch: Architecture | None = None,
) -> dict[str, Any]:
    """Stock transformers, our eager engine and our tuned one on random weights, beside the bandwidth limit."""
    arch, target = arch or shape_named(shape), hardware.choose_device(device)
    dtype, read_per_call = hardware.choose_dtype(None, target, prefers_16_bits=True), arch.weights_read
    require_memory(f"Two copies of the {shape} shape", 2 * read_per_call, dtype, target)
    network = Network.random(arch, 0, target, torch.bfloat16).to(target, dtype)
    columns = {"transformers": _stock_costs(network, target, row_counts, repeats)}
    notice, busy = None, False
    for kind in ("eager", tuned):
        return_freed_memory()
        engine = build_engine(network, None, target, dtype, kind)
        timings = engine_costs(engine, arch.vocab, row_counts, repeats)
        costs, busy = [ms for ms, _ in timings], busy or any(timing.busy for timing in timings)
        columns["eager" if kind == "eager" else f"tuned ({engine.mode})"], notice = costs, engine.notice
    buffer = torch.ones(min(max(read_per_call // 2, 2**20), 2**29), device=target)
    bandwidth = buffer.nbytes / settled_timings([buffer.sum], target, repeats)[0].ms * 1000
    return {
        "shape": shape,
        "hardware": hardware.hardware_name(target),
        "dtype": str(dtype).removeprefix("torch."),
        "rows": list(row_counts),
        "ms_per_call": columns,
        "bandwidth_gb_per_s": bandwidth / 1e9,
        "bandwidth_limit_ms": 1000 * 2 * read_per_call / bandwidth,  # two bytes a weight
        "planners_ms": measure_for_planners(engine, arch),
        "notice": notice,
        "busy": busy,
    }
