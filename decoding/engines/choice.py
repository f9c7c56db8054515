"""Which engine runs a network."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

import torch

from decoding.engines import hardware
from decoding.engines.eager import SMALL_MODEL, EagerEngine
from decoding.engines.engine import Engine
from decoding.engines.fused import FusedEngine
from decoding.engines.graphs import GraphEngine
from decoding.engines.self_check import draws_agree, first_layer_agrees, probed
from decoding.engines.stock import StockEngine
from decoding.engines.stock_check import best_caching, keeps_its_past
from decoding.errors import ExplorerError, InputError, Int8Error, LoadError, unknown_name
from decoding.network.stock import StockNetwork
from decoding.network.transformer import Drafter, Network

ENGINES = ("auto", "eager", "tuned", "graphs", "fused", "transformers")


def can_use_kernels(device: str, engine: str) -> bool:
    return device == "cpu" and engine in ("auto", "tuned") and find_spec("numba") is not None


def int8_is_quickest(device: str, engine: str) -> bool:
    """It is wherever the processor has instructions that multiply bytes."""
    if not can_use_kernels(device, engine):
        return False
    from decoding.engines.cpu.processor import INT8_PATH

    return INT8_PATH != "portable"


def require_engine_for(dtype: torch.dtype, engine: str) -> None:
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    if dtype == torch.int8 and not can_use_kernels("cpu", engine):
        remedy = "Install numba" if engine in ("auto", "tuned") else f"Leave out the engine {engine}"
        raise InputError(f"int8 runs only on the tuned CPU kernels. {remedy}, or use dtype float32.")


def build_engine(
    network: Network | StockNetwork,
    drafter: Drafter | None,
    device: str,
    dtype: torch.dtype,
    engine: str,
    before_compiling: Callable[[], None] = lambda: None,
) -> Engine:
    if isinstance(network, StockNetwork):
        stock = StockEngine(network, drafter, device, best_caching(network, device))
        if not keeps_its_past(network, device):
            stock.add_notice(
                "This model returns no cache that is known here, so every call reads the whole text again. That slows "
                "plain decoding most, so its times are no fair baseline."
            )
        return stock
    if engine == "transformers":
        raise InputError(
            "transformers has no class for this model, so only our own engines run it. Leave the engine out."
        )
    if device == "mps":
        _require_working_mps(network, drafter, dtype)
    if engine == "auto" and device == "cpu":
        # A small model is instant anyway, and compiling the CPU kernels would be its only wait.
        worth_compiling = network.parameters > SMALL_MODEL and dtype == torch.float32
        engine = "tuned" if worth_compiling or dtype == torch.int8 else "eager"
    elif engine == "auto":
        # On ZeroGPU, capture would spend the visitor's quota in every fresh worker. Apple's GPUs have no graphs.
        engine = "eager" if hardware.on_zero_gpu() or device == "mps" else "tuned"
    if engine == "eager":
        return EagerEngine(network, drafter, device, dtype)
    if engine == "fused":
        before_compiling()
        return _fused_or_next_best(network, drafter, device, dtype)
    if engine == "graphs" or device != "cpu":
        return GraphEngine(network, drafter, device, dtype)
    before_compiling()
    try:
        from decoding.engines.cpu.engine import checked_cpu_engine

        return checked_cpu_engine(network, drafter, dtype)
    except (ExplorerError, MemoryError):
        raise
    except Exception as error:  # no Numba, a compiler fault or a failed self-check: the eager engine still works
        if dtype == torch.int8:
            raise Int8Error(
                f"The int8 kernels cannot run here: {str(error).splitlines()[0]} Use dtype float32."
            ) from None
        eager = EagerEngine(network, drafter, device, dtype)
        eager.add_notice(f"The tuned CPU path is unavailable, so calls run eagerly: {str(error).splitlines()[0]}")
        return eager


def answering_dtype(device: str) -> torch.dtype:
    """Return the dtype of the cache of `quickest_engine`."""
    return torch.bfloat16 if device != "cpu" and hardware.has_bfloat16(device) else torch.float32


def quickest_engine(network: Network | StockNetwork, device: str) -> Engine:
    """For many sequences at once, where a little rounding does no harm."""
    if isinstance(network, StockNetwork):
        return StockEngine(network, None, device, "slots")
    if device != "cpu":
        return EagerEngine(network, None, device, answering_dtype(device))
    if network.parameters > SMALL_MODEL and int8_is_quickest(device, "auto"):
        with suppress(LoadError):
            return build_engine(network, None, device, torch.int8, "auto")
    return build_engine(network, None, device, torch.float32, "auto")


def _fused_or_next_best(network: Network, drafter: Drafter | None, device: str, dtype: torch.dtype) -> Engine:
    if hardware.on_zero_gpu():
        fallback, cause = EagerEngine, "ZeroGPU does not allow torch.compile."
    else:
        try:
            build = partial(FusedEngine, device=device, dtype=dtype)
            if not first_layer_agrees(build, network, drafter):
                raise ArithmeticError("its compiled layer disagreed with the eager one.")
            return build(network, drafter)
        except Exception as error:  # the compiler raises a class of its own for each tool that it lacks
            if hardware.out_of_memory(error) or hardware.device_fault():
                raise
            needs = "a C++ compiler" if device == "cpu" else "Triton and a C compiler"
            fallback, cause = GraphEngine, f"{' '.join(str(error).splitlines()[:2])} (torch.compile needs {needs}.)"
    engine = fallback(network, drafter, device, dtype)
    engine.add_notice(f"The fused engine is unavailable, so calls run unfused: {cause}")
    return engine


def _require_working_mps(network: Network, drafter: Drafter | None, dtype: torch.dtype) -> None:
    """This path has never been run by its authors, so it proves its forward pass and its draws against the CPU's."""
    try:
        agrees = first_layer_agrees(partial(EagerEngine, device="mps", dtype=dtype), network, drafter)
        fault = None if agrees and draws_agree("mps") else "its results differ from the CPU's"
    except (RuntimeError, TypeError) as error:  # an operation or a dtype that this Mac lacks
        fault = str(error).splitlines()[0]
    if fault:
        raise LoadError(f"The device mps failed its self-check ({fault}). Use device cpu.")


def require_no_overflow(engine: Engine, name: str, vocab: int) -> None:
    """Float16 ends at 65,504, which a model that was trained in BF16 may pass."""
    if engine.branches and not probed(engine, vocab).isfinite().all():
        raise LoadError(f"{name} overflows in float16. Load it with dtype float32, or on a GPU that has BF16.")
