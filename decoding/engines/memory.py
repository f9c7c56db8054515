"""This module tells how much memory is free, on the card and off it, and whether a model fits."""

import ctypes
import gc
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from decoding.engines.hardware import on_zero_gpu
from decoding.errors import NotEnoughMemoryError

HEADROOM = 1.25
"""Caches, logits and graphs raise a model's needs to this many times its weights."""
# Weights go to a GPU one tensor at a time. The largest, the embedding, is about an eighth of a model.
SHARE_PASSING_THROUGH_HOST = 0.25
INT8_BYTES = 1.2
"""A parameter takes this much in int8: its byte, a scale for every 64, and the embedding as it is stored."""
ZERO_GPU_BYTES = 48 * 2**30
CGROUP = Path("/sys/fs/cgroup")
# Each version of Linux's control groups has files for the limit, the use, and the page cache's share.
CGROUP_FILES = [
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
]


def _container_free_bytes() -> float:
    """Return what the container's limit leaves.

    In a container, psutil reports the whole machine's memory, and going past the limit is a silent kill.
    """
    for limit, used, statistics in CGROUP_FILES:
        with suppress(OSError, ValueError):  # This version's files may be absent, or the limit may be "max".
            counts = dict(line.split() for line in (CGROUP / statistics).read_text().splitlines())
            reclaimable = sum(int(counts.get(name, 0)) for name in ("active_file", "inactive_file"))
            return int((CGROUP / limit).read_text()) - int((CGROUP / used).read_text()) + reclaimable
    return float("inf")


def free_bytes(device: str) -> float:
    if device == "cpu":
        return min(float(psutil.virtual_memory().available), _container_free_bytes())
    if device == "mps":  # Apple's GPU shares the main memory, and may use only part of it.
        return min(free_bytes("cpu"), torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    if on_zero_gpu():  # No GPU is attached until a race starts.
        return ZERO_GPU_BYTES
    # What the allocator keeps for later is free too. Emptying it would make the next lane refill it on its clock.
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def weight_bytes(parameters: float, dtype: torch.dtype) -> float:
    return parameters * (INT8_BYTES if dtype == torch.int8 else dtype.itemsize)


def require_memory(name: str, parameters: float, dtype: torch.dtype, device: str, advice: str = "") -> None:
    """Raise `NotEnoughMemoryError` unless the model fits.

    `dtype` is the one in which the weights are held. `advice` is put into the message after "Free some".
    """
    weights = weight_bytes(parameters, dtype)
    needs = {device: weights * HEADROOM}
    # ZeroGPU keeps the weights on the host until the page starts.
    needs.setdefault("cpu", weights if on_zero_gpu() else weights * SHARE_PASSING_THROUGH_HOST)
    for place, needed in needs.items():
        if needed > (free := free_bytes(place)):
            raise NotEnoughMemoryError(
                f"{name} needs about {needed / 1e9:.1f} GB of {'main' if place == 'cpu' else 'GPU'} memory, and "
                f"{free / 1e9:.1f} GB is free. Free some{advice}, or choose a smaller model such as smollm2-135m."
            )


def return_freed_memory() -> None:
    """Give freed memory back to the system. glibc and CUDA's allocator both keep freed blocks unless asked."""
    gc.collect()
    if torch.cuda.is_initialized() and not on_zero_gpu():
        torch.cuda.empty_cache()
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            ctypes.CDLL("libc.so.6").malloc_trim(0)
