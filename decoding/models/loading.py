"""From a short name, a Hub id or a folder to a ready `Model`."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch

from decoding.assets import asset
from decoding.core.cost import ModelSize
from decoding.core.profile import CANNOT_BRANCH, Profile
from decoding.engines import hardware, memory
from decoding.engines.choice import build_engine, require_engine_for, require_no_overflow
from decoding.engines.eager import SMALL_MODEL
from decoding.errors import InputError, NotEnoughMemoryError
from decoding.models import hub
from decoding.models.checkpoint import read_json
from decoding.models.draft_models import require_fit_to_draft
from decoding.models.drafters import (
    NEMOTRON_ADAPTER,
    Base,
    drafter_config,
    drafter_digest,
    load_drafter,
    load_guide,
    load_nemotron_adapter,
    trained_on,
    weights_id,
)
from decoding.models.families import Opening, explain_config_errors, open_checkpoint
from decoding.models.fingerprints import small_file_digests
from decoding.models.locating import (
    Located,
    ModelSource,
    catalog_entry,
    default_model,
    dtype_for,
    locate,
    locate_drafter,
    quiet,
)
from decoding.models.model import Model

DraftSource = ModelSource | Literal[False] | None


def load(
    model: ModelSource | None = None,
    *,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    adapter: bool | ModelSource | None = None,
    engine: str = "auto",
    progress: hub.Progress = quiet,
    draft_model: DraftSource = None,
) -> Model:
    """Load a model by short name, Hub id or folder; without one, the best default for this machine.

    `adapter=True` turns on Nemotron's proposal-only LoRA, and a folder or a Hub id names a drafter.
    `engine` is "auto", "eager" (torch operations), "tuned" (CPU kernels or CUDA graphs), "graphs" (the
    fixed-shape engine on any device), "fused" (that engine, compiled with `torch.compile`), or "transformers" (the
    model's own forward pass). A family that our engines do not compute gets the last, whichever is asked for.
    `draft_model` names a second model for the `draft` lane. False leaves out the one that comes with a short name.
    """
    target = hardware.choose_device(device)
    require_engine_for(hardware.choose_dtype(dtype, target), engine)  # before any download
    source = default_model(target, dtype) if model is None else model
    found, found_draft = locate_both(source, draft_model, target, dtype, adapter is True, progress, engine)
    precision = hardware.choose_dtype(dtype_for(source, target, dtype, engine), target, found.family.prefers_16_bits)
    loaded = _built(found, _drafter_folder(found, adapter), target, precision, engine, progress)
    notices = [
        _precision_notice(precision, target, loaded.parameters) if dtype is None else None,
        hardware.unusable_gpu() if device is None else None,
        hardware.untested_torch(),
    ]
    for notice in filter(None, notices):
        loaded.engine.add_notice(notice)
    if found_draft is None:
        return loaded
    # Once the kernels are compiled, they are the quickest engine for a small draft model too.
    same_engine = "tuned" if loaded.engine.on_cpu_kernels else engine
    return loaded.drafted_by(_built(found_draft, None, target, precision, same_engine, progress))


def locate_both(
    source: ModelSource,
    draft_model: DraftSource,
    device: str,
    dtype: object,
    adapter: bool,
    progress: hub.Progress,
    engine: str,
) -> tuple[Located, Located | None]:
    """A model and its draft model, which is refused before any weights are loaded if it cannot draft for it."""
    found = locate(source, device, dtype, adapter, progress, engine)
    named = found.entry.draft_model if draft_model is None and found.entry else draft_model
    if named is None or named is False:
        return found, None
    draft = locate(named, device, dtype_for(source, device, dtype, engine), False, progress, engine)
    if draft_model is not None:  # the catalog's own pairs are known to fit
        require_fit_to_draft(draft, found)
    return found, draft


def _built(
    found: Located, drafter_folder: Path | None, device: str, dtype: torch.dtype, engine: str, progress: hub.Progress
) -> Model:
    def on_layer(fraction: float) -> None:
        if fraction:  # an engine's self-check reads the first layer ahead of the others
            progress(f"Loading {found.name}", fraction)

    progress(f"Loading {found.name}", None)
    try:
        checkpoint = open_checkpoint(Opening(found.folder, device, dtype, engine, on_layer))
        network, drafter, guide = checkpoint.network, None, None
        if drafter_folder:
            with explain_config_errors(drafter_folder):
                if found.family.needs_drafter:
                    drafter = load_drafter(drafter_folder, network)
                    guide = None if drafter.head else load_guide(drafter_folder, network)
                else:
                    drafter = load_nemotron_adapter(drafter_folder, network)
        compiling = f"Preparing the {'fused' if engine == 'fused' else 'CPU'} kernels (compiled once, then cached)"
        running = build_engine(network, drafter, device, dtype, engine, lambda: progress(compiling, None))
        if dtype == torch.float16 and not hardware.on_zero_gpu():
            require_no_overflow(running, found.name, network.vocab)
    except (torch.OutOfMemoryError, MemoryError):
        raise NotEnoughMemoryError(
            f"Out of memory while loading {found.name}. Free some, or choose a smaller model."
        ) from None
    if drafter and not running.branches:
        raise InputError(f"{found.name} cannot use a drafter: {CANNOT_BRANCH}. Leave the adapter out.")
    for notice in checkpoint.notices:
        running.add_notice(notice)
    digest_of_weights = network.digest
    parts = small_file_digests(found.folder) | ({"the drafter's weights": drafter_digest(drafter)} if drafter else {})
    loaded = Model(
        found.name,
        running,
        checkpoint.layout,
        checkpoint.tokenizer,
        replace(_profile(found, drafter_folder), branches=running.branches),
        network.vocab,
        network.context,
        checkpoint.stops,
        found.revision,
        drafter is not None,
        weights_id(network, drafter),
        network.parameters,
        guide=guide,
        markers=checkpoint.tokenizer.special_ids,
        size=_size(network),
        digests=lambda: parts | {"the weights": digest_of_weights()},
        trained_on=trained_on(drafter_folder),
        folder=found.folder,
    )
    del checkpoint, network, drafter
    memory.return_freed_memory()
    return loaded


def _size(network: Base) -> ModelSize | None:
    """A model that cannot be priced still races."""
    with suppress(Exception):  # its forward pass is transformers', and may fail in any way while it is watched
        return network.size
    return None


def _precision_notice(chosen: torch.dtype, device: str, parameters: int) -> str | None:
    """What a user should know of a dtype that they did not choose."""
    if chosen == torch.float16:
        return "This GPU has no BF16, so the model runs in float16, and rounds unlike the paper's runs."
    if chosen == torch.float32 and device != "cpu" and parameters > SMALL_MODEL:
        half = "bfloat16" if hardware.on_zero_gpu() or hardware.has_bfloat16(device) else "float16"
        return (
            f"The model runs in float32, where every lane writes the same text. Loaded in {half}, a call would read "
            "half as many bytes and be up to twice as quick, but lanes could part at a near tie."
        )
    return None


def profile_of(
    source: ModelSource, adapter: bool | ModelSource | None, device: str, dtype: object, draft_model: DraftSource = None
) -> Profile:
    """What a model can do, without loading it. A Hub model outside the catalog is downloaded to find out."""
    entry = catalog_entry(source)
    if entry and (adapter is None or isinstance(adapter, bool)) and draft_model is None:
        return entry.profile
    found, draft = locate_both(source, draft_model, device, dtype, adapter is True, quiet, "auto")
    return replace(_profile(found, _drafter_folder(found, adapter)), draft_model=draft is not None)


def _profile(found: Located, drafter_folder: Path | None) -> Profile:
    with explain_config_errors(drafter_folder or found.folder):
        profile = found.family.profile(found.folder, read_json(found.folder / "config.json"))
        if drafter_folder and found.family.needs_drafter:
            if found.entry and drafter_folder == asset("models", str(found.entry.shipped)):
                profile = replace(profile, built_in=found.entry.profile.built_in)
            return replace(profile, masks=drafter_config(drafter_folder)["masks"])
    return replace(profile, optional_adapter=True) if drafter_folder else profile


def _drafter_folder(found: Located, adapter: bool | ModelSource | None) -> Path | None:
    family = found.family
    if adapter is not None and not isinstance(adapter, bool | str | os.PathLike):
        raise InputError(f"adapter must be True or a drafter's folder or Hub id, not {type(adapter).__name__}.")
    if isinstance(adapter, str | os.PathLike):
        folder = locate_drafter(adapter)
        if family.needs_drafter or (family.takes_peft_adapter and (folder / "adapter_config.json").exists()):
            return folder
        raise InputError(
            f"{found.name} drafts by itself, so {adapter} was made for another base model. Leave the adapter out."
        )
    if adapter and not (family.takes_peft_adapter and (found.folder / NEMOTRON_ADAPTER).is_dir()):
        raise InputError(f"adapter=True is Nemotron's proposal-only LoRA, and {found.name} has none. Leave it out.")
    if not family.needs_drafter:
        return found.folder / NEMOTRON_ADAPTER if adapter else None
    return asset("models", found.entry.shipped) if found.entry and found.entry.shipped else None
