"""Find a model's files from a short name, a Hub id or a folder, and check first that the model will fit in memory."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import torch

from decoding.assets import asset
from decoding.core.profile import Profile
from decoding.engines import hardware, memory
from decoding.engines.choice import can_use_kernels
from decoding.errors import InputError, LoadError, NotEnoughMemoryError, unknown_name
from decoding.models import hub
from decoding.models.catalog import CATALOG, Entry
from decoding.models.checkpoint import read_json, weight_paths
from decoding.models.configs import saved_config
from decoding.models.families import Family, explain_config_errors, family_of
from decoding.models.tokenizer import require_tokenizer

ModelSource = str | os.PathLike[str]
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Located:
    """A located model has all of its files on this machine."""

    name: str
    folder: Path
    revision: str | None
    entry: Entry | None
    """It is None for a model outside the catalog."""

    @property
    def family(self) -> Family:
        return self.entry.family if self.entry else family_of(self.folder)

    def bare_profile(self) -> Profile:
        """Return what the model's own files say that it can do, with no drafter of ours and no tuned widths."""
        with explain_config_errors(self.folder):
            return self.family.profile(self.folder, read_json(self.folder / "config.json"))


def quiet(message: str, fraction: float | None) -> None:
    """Ignore a report of progress."""


def catalog_entry(source: object) -> Entry | None:
    """Find an entry by short name or by Hub id, so that both get the pinned revision.

    A default of int8 belongs to the short name alone: a Hub id always means the model as it was released.
    """
    if not isinstance(source, str):
        return None
    by_id = (entry for entry in CATALOG.values() if entry.repo == source and not entry.cpu_dtype)
    return CATALOG.get(source) or next(by_id, None)


def is_hub_id(name: str) -> bool:
    """Tell whether a name looks like a Hub id.

    The Hub's oldest models, such as gpt2, have no owner. But a name that is nearly one of ours is more likely a typo.
    """
    is_bare = re.fullmatch(r"[\w.-]*\d[\w.-]*", name) and not get_close_matches(name.lower(), CATALOG, cutoff=0.5)
    return bool(HUB_ID.fullmatch(name) or is_bare)


def dtype_for(source: object, device: str, dtype: object, engine: str) -> object:
    """Return `dtype`, or else the short name's own default, if it has one that can run here."""
    entry = catalog_entry(source)
    if dtype is None and entry and can_use_kernels(device, engine):
        return entry.cpu_dtype
    return dtype


def locate(
    source: ModelSource,
    device: str,
    dtype: object,
    with_lora: bool,
    progress: hub.Progress = quiet,
    engine: str = "auto",
) -> Located:
    """Find a model's folder, and download it if need be. `with_lora` asks for its proposal LoRA too.

    A model that is too big for `device` is refused before its weights are fetched.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The model must be a name, a Hub id or a folder, not {type(source).__name__}.")
    name = os.fspath(source)
    entry = catalog_entry(source)
    dtype = dtype_for(source, device, dtype, engine)
    if entry and not entry.repo:
        return Located(name, asset("models", str(entry.shipped)), None, entry)

    def require_usable(folder: Path, file_bytes: float) -> None:
        config = saved_config(folder)
        family = entry.family if entry else family_of(folder)
        if not entry:  # A pinned revision is known to be sound, and the check would import transformers.
            family.check(folder)
        require_tokenizer(folder)
        stored = hardware.DTYPES.get(config.get("torch_dtype") or config.get("dtype") or "", torch.float32)
        wanted = hardware.choose_dtype(dtype, device, family.prefers_16_bits)
        parameters = file_bytes / stored.itemsize
        _require_memory(name, parameters, _held_as(stored, wanted, device, engine), device, engine)
        # Asking a pinned model would import transformers, and all of them run on our own engines.
        if wanted != torch.int8 and (engine == "transformers" or (not entry and family.needs_transformers(folder))):
            # transformers builds the whole model in main memory, whichever device it then goes to.
            memory.require_memory(name, parameters, wanted, "cpu")

    revision = entry.revision if entry else None
    if not entry and (os.path.isdir(os.path.expanduser(name)) or name.endswith(".gguf")):
        folder: Path | None = Path(name).expanduser().resolve()
        name = Path(name).expanduser().resolve().name  # Traces are shared, so they carry no local path.
    elif entry or is_hub_id(name):
        repo = str(entry.repo) if entry else name
        folder = hub.cached_snapshot(repo, revision, with_lora)
        if folder is None:
            if entry:
                require_memory_for(name, entry, device, dtype, engine)
            progress(f"Downloading {repo}", None)
            folder = hub.download(repo, revision, with_lora, require_usable, progress)
        revision = folder.name
    elif os.sep in name:
        raise LoadError(f"There is no folder {name}. Name a folder with a config.json, a Hub id or a short name.")
    else:
        raise unknown_name("model", name, CATALOG)
    assert folder is not None
    family_of(folder)  # If the folder holds no model, this raises an error that says what it holds.
    with explain_config_errors(folder):
        require_usable(folder, sum(path.stat().st_size for path in weight_paths(folder) if path.exists()))
    return Located(name, folder, revision, entry)


def locate_drafter(source: ModelSource) -> Path:
    """Find a drafter's folder. Text that names no folder, and looks like a Hub id, is downloaded."""
    folder = Path(source).expanduser()
    is_on_the_hub = isinstance(source, str) and HUB_ID.fullmatch(source) and not folder.exists()
    return hub.download_drafter(str(source)) if is_on_the_hub else folder


def _held_as(stored: torch.dtype, wanted: torch.dtype, device: str, engine: str) -> torch.dtype:
    """Return the dtype in memory. The CPU kernels keep BF16 weights as they are stored, and widen them as they go."""
    stays_narrow = can_use_kernels(device, engine) and stored == torch.bfloat16 and wanted == torch.float32
    return stored if stays_narrow else wanted


def _require_memory(name: str, parameters: float, held: torch.dtype, device: str, engine: str) -> None:
    advice = ", load it with dtype int8" if can_use_kernels(device, engine) and held != torch.int8 else ""
    memory.require_memory(name, parameters, held, device, advice)


def _with_draft_model(entry: Entry) -> list[Entry]:
    return [entry, CATALOG[entry.draft_model]] if entry.draft_model else [entry]


def _weights_held(name: str, entry: Entry, device: str, dtype: object, engine: str) -> tuple[float, torch.dtype]:
    """Return the number of parameters of an entry and its draft model, and the dtype that they have in memory."""
    in_16_bits = bool(entry.repo) and entry.family.prefers_16_bits
    wanted = hardware.choose_dtype(dtype_for(name, device, dtype, engine), device, in_16_bits)
    parameters = sum(each.parameters for each in _with_draft_model(entry))
    return parameters, _held_as(entry.family.stored_dtype, wanted, device, engine)


def require_memory_for(name: str, entry: Entry, device: str, dtype: object, engine: str = "auto") -> None:
    _require_memory(name, *_weights_held(name, entry, device, dtype, engine), device, engine)


def bytes_to_hold(name: str, entry: Entry, device: str | None, dtype: object, engine: str) -> float:
    """Return the free memory that the loader asks for, which covers the weights and the caches."""
    held = _weights_held(name, entry, hardware.choose_device(device), dtype, engine)
    return memory.HEADROOM * memory.weight_bytes(*held)


def bytes_to_download(entry: Entry) -> float:
    """Return the size of the weights, the draft model's included, that are not yet on this machine."""
    on_the_hub = (each for each in _with_draft_model(entry) if each.repo)
    absent = (each for each in on_the_hub if not hub.cached_snapshot(str(each.repo), each.revision, False))
    return sum(each.parameters * each.family.stored_dtype.itemsize for each in absent)


def default_model(device: str, dtype: object = None) -> str:
    """Choose the best model that fits a GPU and can draft. On a CPU, choose the quickest real one."""
    if device == "cpu":
        return "smollm2-135m"
    for name in ("nemotron-3b", "smollm2-1.7b"):
        with suppress(NotEnoughMemoryError):
            require_memory_for(name, CATALOG[name], device, dtype)
            return name
    return "smollm2-135m"
