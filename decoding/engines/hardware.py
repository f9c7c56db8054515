"""Devices, dtypes and free memory."""

import os
import re

import psutil
import torch

from decoding.errors import InputError, NoRoomError, unknown_name
from decoding.models.catalog import CATALOG

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
HEADROOM = 1.25  # caches, logits and graphs, on top of the weights
ZERO_GPU_BYTES = 48 * 2**30


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def use_one_thread() -> None:
    torch.set_num_threads(1)


def choose_device(device: object) -> str:
    if device is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    name = str(device)
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise unknown_name("device", name, ["cpu", "cuda", "cuda:N"])
    if name != "cpu" and not (torch.cuda.is_available() and int(name[5:] or 0) < torch.cuda.device_count()):
        raise InputError(f"This torch sees no device '{name}'. Use device cpu, or install a CUDA build of torch.")
    return name


def choose_dtype(dtype: object, device: str, family: str) -> torch.dtype:
    """As in the paper, Nemotron runs in BF16 on a GPU. All else is float32, where the schedules agree exactly."""
    if dtype is None:
        return torch.bfloat16 if family == "nemotron" and device != "cpu" else torch.float32
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise unknown_name("dtype", name, DTYPES)
    return DTYPES[name]


def hardware_name(device: str) -> str:
    return "CPU" if device == "cpu" else torch.cuda.get_device_name(device)


def free_bytes(device: str) -> int:
    if device == "cpu":
        return int(psutil.virtual_memory().available)
    if on_zero_gpu():  # no GPU is attached until a race starts
        return ZERO_GPU_BYTES
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def require_memory(name: str, parameters: float, dtype: torch.dtype, device: str) -> None:
    needed, free = parameters * dtype.itemsize * HEADROOM, free_bytes(device)
    if needed > free:
        raise NoRoomError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory on {device}, and {free / 1e9:.1f} GB is free. "
            "Free some, or choose a smaller model such as smollm2-135m."
        )


def default_model(device: str) -> str:
    """Nemotron 3B where a GPU can hold it, SmolLM2 elsewhere."""
    fits = device != "cpu" and free_bytes(device) > CATALOG["nemotron-3b"].parameters * 2 * HEADROOM
    return "nemotron-3b" if fits else "smollm2-135m"
