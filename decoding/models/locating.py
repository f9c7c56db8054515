"""From a short name, a Hub id or a folder to the model's files, once it is known that the model will fit."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import torch

from decoding.assets import asset
from decoding.engines import hardware, memory
from decoding.engines.choice import can_use_kernels
from decoding.errors import InputError, LoadError, NotEnoughMemoryError, unknown_name
from decoding.models import hub
from decoding.models.catalog import CATALOG, Entry
from decoding.models.checkpoint import weight_paths
from decoding.models.configs import saved_config
from decoding.models.families import BY_LAYOUT, Family, explain_config_errors, family_of
from decoding.models.tokenizer import require_tokenizer

ModelSource = str | os.PathLike[str]
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Located:
    name: str
    folder: Path
    revision: str | None
    entry: Entry | None

    @property
    def family(self) -> Family:
        return family_of(self.folder)


def quiet(message: str, fraction: float | None) -> None:
    pass


def catalog_entry(source: object) -> Entry | None:
    """By short name or by Hub id, so that both get the pinned revision.

    A default of int8 belongs to the short name alone: a Hub id always means the model as it was released.
    """
    if not isinstance(source, str):
        return None
    by_id = (entry for entry in CATALOG.values() if entry.repo == source and not entry.cpu_dtype)
    return CATALOG.get(source) or next(by_id, None)


def is_hub_id(name: str) -> bool:
    """The Hub's oldest models, such as gpt2, have no owner. A name that is nearly one of ours is more likely a slip."""
    is_bare = re.fullmatch(r"[\w.-]*\d[\w.-]*", name) and not get_close_matches(name.lower(), CATALOG, cutoff=0.5)
    return bool(HUB_ID.fullmatch(name) or is_bare)


def dtype_for(source: object, device: str, dtype: object, engine: str) -> object:
    """`dtype`, or else the short name's own default, if it has one that can run here."""
    entry = catalog_entry(source)
    return entry.cpu_dtype if dtype is None and entry and can_use_kernels(device, engine) else dtype


def locate(
    source: ModelSource, device: str, dtype: object, adapter: bool, progress: hub.Progress = quiet, engine: str = "auto"
) -> Located:
    """Find a model's folder, downloading it if need be. Refuses one too big for `device` before fetching it."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The model must be a name, a Hub id or a folder, not {type(source).__name__}.")
    name, entry, dtype = os.fspath(source), catalog_entry(source), dtype_for(source, device, dtype, engine)
    if entry and not entry.repo:
        return Located(name, asset("models", str(entry.shipped)), None, entry)

    def require_usable(folder: Path, file_bytes: float) -> None:
        family, config = family_of(folder), saved_config(folder)
        if not entry:  # a pinned revision is known to be sound, and the check would import transformers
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
        name = Path(name).expanduser().resolve().name  # traces travel, so they carry no local path
    elif entry or is_hub_id(name):
        repo = str(entry.repo) if entry else name
        folder = hub.cached_snapshot(repo, revision, adapter)
        if folder is None:
            if entry:
                require_memory_for(name, entry, device, dtype, engine)
            progress(f"Downloading {repo}", None)
            folder = hub.download(repo, revision, adapter, require_usable, progress)
        revision = folder.name
    elif os.sep in name:
        raise LoadError(f"There is no folder {name}. Name a folder with a config.json, a Hub id or a short name.")
    else:
        raise unknown_name("model", name, CATALOG)
    assert folder is not None
    family_of(folder)  # it names what the folder is, if that is no model
    with explain_config_errors(folder):
        require_usable(folder, sum(path.stat().st_size for path in weight_paths(folder) if path.exists()))
    return Located(name, folder, revision, entry)


def locate_drafter(source: ModelSource) -> Path:
    """Find a drafter's folder. Text that names no folder, and looks like a Hub id, is downloaded."""
    folder = Path(source).expanduser()
    is_on_the_hub = isinstance(source, str) and HUB_ID.fullmatch(source) and not folder.exists()
    return hub.download_drafter(str(source)) if is_on_the_hub else folder


def _held_as(stored: torch.dtype, wanted: torch.dtype, device: str, engine: str) -> torch.dtype:
    """The CPU kernels keep BF16 weights as they are stored, and widen them as they go."""
    return stored if can_use_kernels(device, engine) and (stored, wanted) == (torch.bfloat16, torch.float32) else wanted


def _require_memory(name: str, parameters: float, held: torch.dtype, device: str, engine: str) -> None:
    advice = ", load it with dtype int8" if can_use_kernels(device, engine) and held != torch.int8 else ""
    memory.require_memory(name, parameters, held, device, advice)


def _with_its_draft(entry: Entry) -> list[Entry]:
    return [entry, CATALOG[entry.draft_model]] if entry.draft_model else [entry]


def _weights_held(name: str, entry: Entry, device: str, dtype: object, engine: str) -> tuple[float, torch.dtype]:
    family = BY_LAYOUT[entry.profile.layout]
    in_16_bits = bool(entry.repo) and family.prefers_16_bits
    wanted = hardware.choose_dtype(dtype_for(name, device, dtype, engine), device, in_16_bits)
    parameters = sum(each.parameters for each in _with_its_draft(entry))
    return parameters, _held_as(family.stored_dtype, wanted, device, engine)


def require_memory_for(name: str, entry: Entry, device: str, dtype: object, engine: str = "auto") -> None:
    _require_memory(name, *_weights_held(name, entry, device, dtype, engine), device, engine)


def bytes_to_hold(name: str, entry: Entry, device: str | None, dtype: object, engine: str) -> float:
    held = _weights_held(name, entry, hardware.choose_device(device), dtype, engine)
    return memory.HEADROOM * memory.weight_bytes(*held)


def bytes_to_download(entry: Entry) -> float:
    parts = (each for each in _with_its_draft(entry) if each.repo)
    absent = (each for each in parts if not hub.cached_snapshot(str(each.repo), each.revision, False))
    return sum(each.parameters for each in absent) * BY_LAYOUT[entry.profile.layout].stored_dtype.itemsize


def default_model(device: str, dtype: object = None) -> str:
    """On a GPU, the best model that fits and has a drafter. On a CPU, the quickest real one."""
    for name in () if device == "cpu" else ("nemotron-3b", "smollm2-1.7b"):
        with suppress(NotEnoughMemoryError):
            require_memory_for(name, CATALOG[name], device, dtype)
            return name
    return "smollm2-135m"
