"""Which engine runs a network."""

from collections.abc import Callable

import torch

from decoding.engines import hardware
from decoding.engines.eager import SMALL_MODEL, EagerEngine
from decoding.engines.engine import Engine
from decoding.engines.graphs import GraphEngine
from decoding.engines.self_check import probe_logits
from decoding.errors import LoadError, unknown_name
from decoding.network.transformer import Drafter, Network

ENGINES = ("auto", "eager", "tuned", "graphs")


def check_engine_name(engine: str) -> None:
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)


def build_engine(
    network: Network,
    drafter: Drafter | None,
    device: str,
    dtype: torch.dtype,
    engine: str,
    before_compiling: Callable[[], None] = lambda: None,
) -> Engine:
    if engine == "auto" and device == "cpu":
        # A small model is instant anyway, and compiling the CPU kernels would be its only wait.
        engine = "tuned" if network.parameters > SMALL_MODEL and dtype == torch.float32 else "eager"
    elif engine == "auto":
        # On ZeroGPU, capture would spend the visitor's quota in every fresh worker.
        engine = "eager" if hardware.on_zero_gpu() else "tuned"
    if engine == "eager":
        return EagerEngine(network, drafter, device, dtype)
    if engine == "graphs" or device != "cpu":
        return GraphEngine(network, drafter, device, dtype)
    before_compiling()
    try:
        from decoding.engines.cpu.engine import checked_cpu_engine

        return checked_cpu_engine(network, drafter, dtype)
    except Exception as error:  # no Numba, a compiler fault or a failed self-check: the eager engine still works
        eager = EagerEngine(network, drafter, device, dtype)
        eager.add_notice(f"The tuned CPU path is unavailable, so calls run eagerly: {str(error).splitlines()[0]}")
        return eager


def require_no_overflow(engine: Engine, name: str, vocab: int) -> None:
    """Float16 ends at 65,504, which a model that was trained in BF16 may pass."""
    cache = engine.new_cache(64)
    try:
        logits = probe_logits(engine.forward, engine.forward, cache, vocab, base=20, drafting=7)
    finally:
        engine.release(cache)
    if not logits.isfinite().all():
        raise LoadError(f"{name} overflows in float16. Load it with dtype float32, or on a GPU that has BF16.")
