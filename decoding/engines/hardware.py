"""This module chooses a device and a dtype, says why a card cannot be used, and tells when one has failed."""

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

from decoding.errors import DeviceError, InputError, RunError, first_line, unknown_name

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16, "int8": torch.int8}
OLDEST_DRIVER = {"12": 525, "13": 580}
"""This is the oldest NVIDIA driver that each major version of CUDA runs on."""
BLACKWELL = 10  # This is the first generation of card for which builds for CUDA 12.6 have no kernels.
OLDEST_TORCH = "2.11"
WHERE_TO_GET_TORCH = "pytorch.org/get-started gives the command"


def on_zero_gpu() -> bool:
    """Tell whether this is a Hugging Face ZeroGPU Space, which is lent a GPU only while a job runs."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def use_one_thread() -> None:
    torch.set_num_threads(1)


def model_threads() -> int:
    return torch.get_num_threads()


def choose_device(device: object) -> str:
    """Return the name of the device that was asked for, or refuse it. Given None, choose a usable card or the CPU."""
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
    index = int(name.partition(":")[2] or 0)
    if name != "cpu" and not (usable and index < torch.cuda.device_count()):
        remedy = unusable_gpu() or "Use device cpu, or install a CUDA build of torch."
        raise InputError(f"This torch sees no device '{name}'. {remedy}")
    return name


def _lacks_kernels() -> bool:
    """Tell whether the card is too old or too new for torch, which calls it available and fails at its first kernel."""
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
    """Return the first NVIDIA card's name and driver version, whether or not torch sees it."""
    found = re.match(r"(.+), (\d+[\d.]*)", _ask_the_driver("name,driver_version"))
    return (found[1], found[2]) if found else None


def unusable_gpu() -> str | None:
    """Say why torch cannot use this machine's card, and what to install. Return None if it can, or there is none."""
    available = torch.cuda.is_available()
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if (available and not _lacks_kernels()) or hidden:
        return None
    card = _installed_card()
    if not card:
        return None
    name, driver = card
    cuda = torch.version.cuda
    is_blackwell_or_later = _card_generation() >= BLACKWELL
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
    """Tell whether a GPU has BF16 in hardware.

    Emulated BF16, as on a T4, has no tensor cores and needs quadratic memory for attention.
    """
    if device == "mps":
        return True  # Every macOS that torch supports has it.
    with torch.cuda.device(device):
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def choose_dtype(dtype: object, device: str, prefers_16_bits: bool = False) -> torch.dtype:
    """Return the dtype that was asked for, or refuse it. Given None, choose one.

    As in the paper, Nemotron runs in 16 bits on a GPU. All else is float32, where the schedules agree exactly.
    """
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
    """Return the device's name as results show it: "CPU", "Apple GPU" or the card's own."""
    return {"cpu": "CPU", "mps": "Apple GPU"}.get(device) or torch.cuda.get_device_name(device)


def processor_name(device: str) -> str:
    """Return a name that tells one make and model from another, which `hardware_name` does only for a GPU."""
    if device.startswith("cuda"):
        return hardware_name(device)
    listing = Path("/proc/cpuinfo")
    facts = []
    if listing.exists():
        facts = re.findall(r"^(?:model name|cpu family|model|CPU part)\s*: (.*)", listing.read_text(), re.M)
    facts = facts or [platform.processor(), device]
    return " ".join(dict.fromkeys(fact for fact in facts if fact))  # Every core repeats the same facts.


def synchronize(device: str) -> None:
    """Wait until the device has done all that it was given."""
    if device == "mps":
        torch.mps.synchronize()
    elif device.startswith("cuda"):
        torch.cuda.synchronize(device)


def untested_torch() -> str | None:
    """Return a warning if torch is too old. Installing this package never replaces a user's torch."""
    if TorchVersion(torch.__version__) >= OLDEST_TORCH:
        return None
    return (
        f"torch {torch.__version__} is older than {OLDEST_TORCH}, the oldest that this was written for. "
        f"If something fails, upgrade it: {WHERE_TO_GET_TORCH}."
    )


def out_of_memory(error: BaseException) -> bool:
    """Tell whether an error means that memory ran out.

    This must read the error's text. Torch has a type for its CUDA allocator's failures, but raises a plain
    `RuntimeError` when the CPU's allocator, Apple's or a CUDA library fails. Callers ask here, and read no text.
    """
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    signs = (
        "allocate memory",  # The CPU's allocator says this.
        "out of memory",  # Apple's allocator and the CUDA runtime say this.
        "ALLOC_FAILED",  # cuBLAS says this.
        # On a slice of a card, as on ZeroGPU, torch's allocator fails while it asks NVML how much memory there is.
        "NVML_SUCCESS == r",
    )
    return any(words in str(error) for words in signs)


def device_fault() -> str | None:
    """Return the CUDA error that has broken this process, if there is one.

    Some CUDA errors, such as an illegal memory access, make every later call in the process fail too.
    """
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError as error:
        return first_line(error)
    return None


@contextmanager
def explain_device_errors() -> Iterator[None]:
    """Turn a failed GPU into a `DeviceError`, and exhausted memory into a `RunError`. Each says what to do."""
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
