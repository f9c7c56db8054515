"""Devices and dtypes: which to use, why a card cannot be used, and when one has failed."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from torch.torch_version import TorchVersion

from decoding.errors import DeviceError, InputError, RunError, unknown_name

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16, "int8": torch.int8}
OLDEST_DRIVER = {"12": 525, "13": 580}  # by CUDA's major version
BLACKWELL = 10  # This is the first generation of card for which builds for CUDA 12.6 have no kernels.
OLDEST_TORCH = "2.11"
WHERE_TO_GET_TORCH = "pytorch.org/get-started gives the command"


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def use_one_thread() -> None:
    torch.set_num_threads(1)


def model_threads() -> int:
    return torch.get_num_threads()


def choose_device(device: object) -> str:
    usable = torch.cuda.is_available() and not _lacks_kernels()
    if device is None:
        return "cuda" if usable else "cpu"
    name = str(device)
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise InputError("This torch sees no device 'mps', which needs an Apple silicon Mac. Use device cpu.")
        return name
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise unknown_name("device", name, ["cpu", "cuda", "cuda:N", "mps"])
    if name != "cpu" and not (usable and int(name[5:] or 0) < torch.cuda.device_count()):
        remedy = unusable_gpu() or "Use device cpu, or install a CUDA build of torch."
        raise InputError(f"This torch sees no device '{name}'. {remedy}")
    return name


def _lacks_kernels() -> bool:
    """Torch reports a card that is too old or too new for it as available, and then fails at its first kernel."""
    if on_zero_gpu() or not torch.version.cuda:
        return False
    card = torch.cuda.get_device_capability()
    built_for = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code (sm) runs on later cards of its own generation. The driver compiles PTX (compute) for any later card.
    runs = [
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built_for
    ]
    return bool(built_for) and not any(runs)


def _ask_the_driver(fields: str) -> str:
    try:
        query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _card_generation() -> int:
    """Return the first card's major compute capability, or 0 if an old driver does not tell."""
    if torch.cuda.is_available():
        return torch.cuda.get_device_capability()[0]
    found = re.match(r"(\d+)\.", _ask_the_driver("compute_cap"))
    return int(found[1]) if found else 0


@cache
def _installed_card() -> tuple[str, str] | None:
    """The first NVIDIA card's name and driver version, whether or not torch sees it."""
    found = re.match(r"(.+), (\d+[\d.]*)", _ask_the_driver("name,driver_version"))
    return (found[1], found[2]) if found else None


def unusable_gpu() -> str | None:
    """Why torch cannot use this machine's card, and what to install. None if it can, or if there is no card."""
    available = torch.cuda.is_available()
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if (available and not _lacks_kernels()) or hidden or not (card := _installed_card()):
        return None
    name, driver = card
    cuda, is_blackwell_or_later = torch.version.cuda, _card_generation() >= BLACKWELL
    right_build = f"install a build of torch for CUDA {'12.8 or later' if is_blackwell_or_later else '12.6'}"
    if not cuda:
        cause = f"was built without CUDA. Install a CUDA build of torch: {WHERE_TO_GET_TORCH}"
    elif available:
        age = "new" if is_blackwell_or_later else "old"
        cause = f"has no kernels for a card that {age}. To use it, {right_build}: {WHERE_TO_GET_TORCH}"
    elif int(driver.split(".")[0]) < (needed := OLDEST_DRIVER.get(cuda.split(".")[0], 0)):
        cause = f"needs driver {needed} or later, and this one is {driver}. Update the driver"
        if not is_blackwell_or_later:
            cause += f", or {right_build}: {WHERE_TO_GET_TORCH}"
    else:
        cause = "cannot start CUDA. Check CUDA_VISIBLE_DEVICES, and restart the machine if the driver was just updated"
    return f"This machine's {name} is not in use, because torch {torch.__version__} {cause}."


def has_bfloat16(device: str) -> bool:
    """In hardware. Emulated BF16, as on a T4, has no tensor cores and needs quadratic memory for attention."""
    if device == "mps":
        return True  # every macOS that torch supports has it
    with torch.cuda.device(device):
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def choose_dtype(dtype: object, device: str, prefers_16_bits: bool = False) -> torch.dtype:
    """As in the paper, Nemotron runs in 16 bits on a GPU. All else is float32, where the schedules agree exactly."""
    if dtype is None:
        if not prefers_16_bits or device == "cpu":
            return torch.float32
        return torch.bfloat16 if has_bfloat16(device) else torch.float16
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise unknown_name("dtype", name, DTYPES)
    if name == "int8" and device != "cpu":
        raise InputError(f"int8 runs on a CPU only, and the device is {device}. Use device cpu, or dtype bfloat16.")
    return DTYPES[name]


def hardware_name(device: str) -> str:
    return {"cpu": "CPU", "mps": "Apple GPU"}.get(device) or torch.cuda.get_device_name(device)


def processor_name(device: str) -> str:
    """It tells one make and model from another, which `hardware_name` does only for a GPU."""
    if device.startswith("cuda"):
        return hardware_name(device)
    listing = Path("/proc/cpuinfo")
    facts = (
        re.findall(r"^(?:model name|cpu family|model|CPU part)\s*: (.*)", listing.read_text(), re.M)
        if listing.exists()
        else []
    )
    return " ".join(dict.fromkeys(filter(None, facts or [platform.processor(), device])))


def synchronize(device: str) -> None:
    """Wait until the device has done all that it was given."""
    if device == "mps":
        torch.mps.synchronize()
    elif device.startswith("cuda"):
        torch.cuda.synchronize(device)


def untested_torch() -> str | None:
    """Installing this package never replaces a user's torch, so an old one is named here instead."""
    if TorchVersion(torch.__version__) >= OLDEST_TORCH:
        return None
    return (
        f"torch {torch.__version__} is older than {OLDEST_TORCH}, the oldest that this was written for. "
        f"If something fails, upgrade it: {WHERE_TO_GET_TORCH}."
    )


def out_of_memory(error: BaseException) -> bool:
    # On a slice of a card, as on ZeroGPU, torch's allocator fails while it asks NVML how much memory there is.
    signs = ("allocate memory", "out of memory", "ALLOC_FAILED", "NVML_SUCCESS == r")
    said = any(words in str(error) for words in signs)
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or said


def device_fault() -> str | None:
    """Some CUDA errors, such as an illegal memory access, make every later call in the process fail too."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return None


@contextmanager
def explain_device_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if fault := device_fault():
            cause = f"The GPU failed ({fault}), and this process can no longer use it."
            raise DeviceError(
                f"{cause} Restart the program. "
                "If it happens again, try --engine eager, and report what `make gpu-check` writes.",
                in_page=f"{cause} Its host must restart the program. The recordings and lessons work meanwhile.",
            ) from None
        if not out_of_memory(error):
            raise
        raise RunError(
            "Out of memory. Use a shorter prompt, fewer new tokens, fewer lanes or a smaller width."
        ) from None
