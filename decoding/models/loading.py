"""Load a `Model` from a short name, a Hub id or a folder."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import torch

from decoding.assets import asset
from decoding.core.cost import ModelSize
from decoding.core.profile import CANNOT_BRANCH, Profile
from decoding.engines import hardware, memory
from decoding.engines.choice import build_engine, require_engine_for, require_no_overflow
from decoding.engines.eager import SMALL_MODEL
from decoding.errors import InputError, NotEnoughMemoryError
from decoding.models import hub
from decoding.models.catalog import classroom_widths
from decoding.models.draft_models import require_fit_to_draft
from decoding.models.drafters import (
    Base,
    drafter_config,
    drafter_digest,
    load_drafter,
    load_guide,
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
from decoding.models.proposal_lora import PROPOSAL_LORA_FOLDER, load_proposal_lora
from decoding.network.transformer import Drafter
from decoding.schedules.tree.guide import Guide

DraftSource = ModelSource | Literal[False] | None
"""It names a draft model. None asks for the one that comes with a short name, and False for none."""


class _Drafting(NamedTuple):
    """These folders hold what is added to a model for its drafting rows. At most one of them is given."""

    drafter_folder: Path | None = None
    """It holds one of our drafters, which lets an ordinary causal model draft."""
    lora_folder: Path | None = None
    """It holds a proposal LoRA, for a model that already drafts by itself."""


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
    require_engine_for(hardware.choose_dtype(dtype, target), engine)  # This refuses before any download.
    source = default_model(target, dtype) if model is None else model
    with_lora = adapter is True
    found, found_draft = locate_both(source, draft_model, target, dtype, with_lora, progress, engine)
    precision = hardware.choose_dtype(dtype_for(source, target, dtype, engine), target, found.family.prefers_16_bits)
    loaded = _build(found, _resolve_adapter(found, adapter), target, precision, engine, progress)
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
    return loaded.drafted_by(_build(found_draft, _Drafting(), target, precision, same_engine, progress))


def locate_both(
    source: ModelSource,
    draft_model: DraftSource,
    device: str,
    dtype: object,
    with_lora: bool,
    progress: hub.Progress,
    engine: str,
) -> tuple[Located, Located | None]:
    """Find the files of a model and of its draft model. A pair that does not fit is refused before any is loaded."""
    found = locate(source, device, dtype, with_lora, progress, engine)
    named = found.entry.draft_model if draft_model is None and found.entry else draft_model
    if named is None or named is False:
        return found, None
    draft = locate(named, device, dtype_for(source, device, dtype, engine), False, progress, engine)
    if draft_model is not None:  # The catalog's own pairs are known to fit.
        require_fit_to_draft(draft, found)
    return found, draft


def _build(
    found: Located, drafting: _Drafting, device: str, dtype: torch.dtype, engine: str, progress: hub.Progress
) -> Model:
    """Read one model's weights and those for its drafting rows, and give them to an engine."""

    def on_layer(fraction: float) -> None:
        if fraction:  # Layer 0 is not reported, because an engine's self-check reads it ahead of the others.
            progress(f"Loading {found.name}", fraction)

    progress(f"Loading {found.name}", None)
    try:
        checkpoint = open_checkpoint(Opening(found.folder, device, dtype, engine, on_layer), found.family)
        network = checkpoint.network
        drafter, guide = _load_drafting(drafting, network)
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
    parts = small_file_digests(found.folder)
    if drafter:
        parts["the drafter's weights"] = drafter_digest(drafter)
    loaded = Model(
        name=found.name,
        engine=running,
        layout=checkpoint.layout,
        tokenizer=checkpoint.tokenizer,
        profile=replace(_profile(found, drafting), branches=running.branches),
        vocab=network.vocab,
        context=network.context,
        stops=checkpoint.stops,
        revision=found.revision,
        adapter=drafter is not None,
        weights_id=weights_id(network, drafter),
        parameters=network.parameters,
        guide=guide,
        markers=checkpoint.tokenizer.special_ids,
        size=_size(network),
        digests=lambda: parts | {"the weights": digest_of_weights()},
        trained_on=trained_on(drafting.drafter_folder),
        folder=found.folder,
    )
    del checkpoint, network, drafter
    memory.return_freed_memory()
    return loaded


def _load_drafting(drafting: _Drafting, network: Base) -> tuple[Drafter | None, Guide | None]:
    if folder := drafting.drafter_folder:
        with explain_config_errors(folder):
            drafter = load_drafter(folder, network)
            guide = None if drafter.head else load_guide(folder, network)
        return drafter, guide
    if folder := drafting.lora_folder:
        with explain_config_errors(folder):
            return load_proposal_lora(folder, network), None
    return None, None


def _size(network: Base) -> ModelSize | None:
    """Return the network's size, or None if it cannot be found. A model that cannot be priced still races."""
    with suppress(Exception):  # Finding the size runs transformers' forward pass, which may fail in any way.
        return network.size
    return None


def _precision_notice(chosen: torch.dtype, device: str, parameters: int) -> str | None:
    """Return what a user should know of a dtype that they did not choose, if there is anything."""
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
    """Say what a model can do, without loading it. A Hub model outside the catalog is downloaded to find out."""
    entry = catalog_entry(source)
    if entry and (adapter is None or isinstance(adapter, bool)) and draft_model is None:
        return entry.profile
    found, draft = locate_both(source, draft_model, device, dtype, adapter is True, quiet, "auto")
    return replace(_profile(found, _resolve_adapter(found, adapter)), draft_model=draft is not None)


def _profile(found: Located, drafting: _Drafting) -> Profile:
    """Complete the profile that a model's files give with what its drafter and the catalog add."""
    profile = found.bare_profile()
    entry = found.entry
    if folder := drafting.drafter_folder:
        with explain_config_errors(folder):
            profile = replace(profile, masks=drafter_config(folder)["masks"])
        # An entry's widths were tuned with the drafter that it ships, and say nothing of another drafter.
        if entry and folder == _shipped_drafter(found):
            return replace(profile, built_in=entry.profile.built_in, tuned_widths=entry.profile.tuned_widths)
        return profile
    if drafting.lora_folder:
        profile = replace(profile, optional_adapter=True)
    if entry and not _shipped_drafter(found):  # As a draft model, an entry is loaded without its drafter.
        return replace(profile, tuned_widths=entry.profile.tuned_widths)
    if profile.classroom:
        return replace(profile, tuned_widths=classroom_widths(found.family))
    return profile


def _shipped_drafter(found: Located) -> Path | None:
    if found.family.needs_drafter and found.entry and found.entry.shipped:
        return asset("models", found.entry.shipped)
    return None


def _resolve_adapter(found: Located, adapter: bool | ModelSource | None) -> _Drafting:
    """Turn the public keyword `adapter` into a folder of one kind or the other.

    None and False ask for nothing beyond the drafter that ships with a short name. True asks for the proposal LoRA in
    the model's own folder. A folder or a Hub id names a drafter, or a proposal LoRA if the family takes one.
    """
    family = found.family
    if adapter is None or adapter is False:
        return _Drafting(drafter_folder=_shipped_drafter(found))
    if adapter is True:
        folder = found.folder / PROPOSAL_LORA_FOLDER
        if not (family.takes_proposal_lora and folder.is_dir()):
            raise InputError(f"adapter=True is Nemotron's proposal-only LoRA, and {found.name} has none. Leave it out.")
        return _Drafting(lora_folder=folder)
    if not isinstance(adapter, str | os.PathLike):
        raise InputError(f"adapter must be True or a drafter's folder or Hub id, not {type(adapter).__name__}.")
    folder = locate_drafter(adapter)
    if family.needs_drafter:
        return _Drafting(drafter_folder=folder)
    if family.takes_proposal_lora and (folder / "adapter_config.json").exists():
        return _Drafting(lora_folder=folder)
    raise InputError(
        f"{found.name} drafts by itself, so {adapter} was made for another base model. Leave the adapter out."
    )
