"""This module chooses and builds the engine that runs a network, and falls back where a fast one cannot run."""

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
from decoding.engines.self_check import SelfCheckError, draws_agree, first_layer_agrees, probed
from decoding.engines.stock import StockEngine
from decoding.engines.stock_check import best_caching, returns_a_cache
from decoding.errors import ExplorerError, InputError, Int8Error, LoadError, first_line, unknown_name
from decoding.network.stock import StockNetwork
from decoding.network.transformer import Drafter, Network

ENGINES = ("auto", "eager", "tuned", "graphs", "fused", "transformers")
"""These are the values of `--engine`. "tuned" means the compiled kernels on a CPU, and CUDA graphs on a GPU."""


def can_use_kernels(device: str, engine: str) -> bool:
    """Tell whether this device and this value of `--engine` allow the compiled CPU kernels."""
    return device == "cpu" and engine in ("auto", "tuned") and find_spec("numba") is not None


def int8_is_quickest(device: str, engine: str) -> bool:
    """Tell whether int8 is the quickest dtype, as it is wherever the kernels have instructions that multiply bytes."""
    if not can_use_kernels(device, engine):
        return False
    from decoding.engines.cpu.processor import INT8_PATH

    return INT8_PATH != "portable"


def require_engine_for(dtype: torch.dtype, engine: str) -> None:
    """Refuse an unknown engine, or one that cannot run `dtype`."""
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
    """Build the engine of that name. If it cannot run here, build the next best, with a notice that says why.

    `before_compiling` is called ahead of a step that may take long, so that the caller can say so.
    """
    if isinstance(network, StockNetwork):
        return _stock_engine(network, drafter, device)
    if engine == "transformers":
        raise InputError(
            "transformers has no class for this model, so only our own engines run it. Leave the engine out."
        )
    if device == "mps":
        _require_working_mps(network, drafter, dtype)
    if engine == "auto":
        engine = _default_engine(network, device, dtype)
    if engine == "eager":
        return EagerEngine(network, drafter, device, dtype)
    if engine == "fused":
        before_compiling()
        return _fused_or_next_best(network, drafter, device, dtype)
    if engine == "graphs" or device != "cpu":
        return GraphEngine(network, drafter, device, dtype)
    before_compiling()
    return _kernels_or_eager(network, drafter, dtype)


def _default_engine(network: Network, device: str, dtype: torch.dtype) -> str:
    if device == "cpu":
        # A small model is instant anyway, and compiling the CPU kernels would be its only wait.
        worth_compiling = network.parameters > SMALL_MODEL and dtype == torch.float32
        return "tuned" if worth_compiling or dtype == torch.int8 else "eager"
    # On ZeroGPU, capture would spend the visitor's quota in every fresh worker. Apple's GPUs have no graphs.
    return "eager" if hardware.on_zero_gpu() or device == "mps" else "tuned"


def _stock_engine(network: StockNetwork, drafter: Drafter | None, device: str) -> Engine:
    engine = StockEngine(network, drafter, device, best_caching(network, device))
    if not returns_a_cache(network, device):
        engine.add_notice(
            "This model returns no cache that is known here, so every call reads the whole text again. That slows "
            "plain decoding most, so its times are no fair baseline."
        )
    return engine


def _kernels_or_eager(network: Network, drafter: Drafter | None, dtype: torch.dtype) -> Engine:
    try:
        from decoding.engines.cpu.engine import checked_cpu_engine

        return checked_cpu_engine(network, drafter, dtype)
    except (ExplorerError, MemoryError):
        raise
    except Exception as error:  # Without Numba, or after a compiler fault or a failed self-check, eager still works.
        cause = first_line(error)
        if dtype == torch.int8:
            raise Int8Error(f"The int8 kernels cannot run here: {cause} Use dtype float32.") from None
        eager = EagerEngine(network, drafter, "cpu", dtype)
        eager.add_notice(f"The tuned CPU path is unavailable, so calls run eagerly: {cause}")
        eager.failed_self_check = isinstance(error, SelfCheckError)
        return eager


def answering_dtype(device: str) -> torch.dtype:
    """Return the dtype in which `quickest_engine` keeps its cache. Training plans its memory by it."""
    return torch.bfloat16 if device != "cpu" and hardware.has_bfloat16(device) else torch.float32


def quickest_engine(network: Network | StockNetwork, device: str) -> Engine:
    """Build the quickest engine for answering many prompts at once, where a little rounding does no harm."""
    if isinstance(network, StockNetwork):
        return StockEngine(network, None, device, caching="slots")
    if device != "cpu":
        return EagerEngine(network, None, device, answering_dtype(device))
    if network.parameters > SMALL_MODEL and int8_is_quickest(device, "auto"):
        with suppress(LoadError):  # A model that int8 would spoil runs in float32.
            return build_engine(network, None, device, torch.int8, "auto")
    return build_engine(network, None, device, torch.float32, "auto")


def _fused_or_next_best(network: Network, drafter: Drafter | None, device: str, dtype: torch.dtype) -> Engine:
    failed_self_check = False
    if hardware.on_zero_gpu():
        fallback, cause = EagerEngine, "ZeroGPU does not allow torch.compile."
    else:
        try:
            build = partial(FusedEngine, device=device, dtype=dtype)
            if not first_layer_agrees(build, network, drafter):
                raise SelfCheckError("its compiled layer disagreed with the eager one.")
            return build(network, drafter)
        except Exception as error:  # The compiler raises a class of its own for each tool that it lacks.
            if hardware.out_of_memory(error) or hardware.device_fault():
                raise
            failed_self_check = isinstance(error, SelfCheckError)
            fallback, cause = GraphEngine, " ".join(str(error).splitlines()[:2])
            if not failed_self_check:
                needs = "a C++ compiler" if device == "cpu" else "Triton and a C compiler"
                cause += f" (torch.compile needs {needs}.)"
    engine = fallback(network, drafter, device, dtype)
    engine.add_notice(f"The fused engine is unavailable, so calls run unfused: {cause}")
    engine.failed_self_check = failed_self_check
    return engine


def _require_working_mps(network: Network, drafter: Drafter | None, dtype: torch.dtype) -> None:
    """Check Apple's GPU's forward pass and draws against the CPU's, because this path has never been run on one."""
    try:
        agrees = first_layer_agrees(partial(EagerEngine, device="mps", dtype=dtype), network, drafter)
        fault = None if agrees and draws_agree("mps") else "its results differ from the CPU's"
    except (RuntimeError, TypeError) as error:  # This Mac lacks an operation or a dtype.
        fault = first_line(error)
    if fault:
        raise LoadError(f"The device mps failed its self-check ({fault}). Use device cpu.")


def require_no_overflow(engine: Engine, name: str, vocab: int) -> None:
    """Refuse a model whose logits are not finite. Float16 ends at 65,504, which one trained in BF16 may pass."""
    # The probe is a call with a branch, which an engine that runs only chains cannot take.
    if engine.branches and not probed(engine, vocab).isfinite().all():
        raise LoadError(f"{name} overflows in float16. Load it with dtype float32, or on a GPU that has BF16.")
