"""Save and load our drafters.

A drafter's folder holds the embeddings of its mask tokens, a LoRA for their rows, and a sequential head, which is a
small network that settles the guesses one after another. An older folder may have a guide for Packed-Tree.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from decoding.errors import LoadError
from decoding.files import write_atomically
from decoding.models.checkpoint import Tensors, read_json, read_tensor_file, read_tensors, require_shapes
from decoding.models.fingerprints import sampled_digest, tensors_digest
from decoding.network.sequential_head import LoadedHead, SequentialHead
from decoding.network.stock import StockNetwork
from decoding.network.transformer import Drafter, Network
from decoding.schedules.tree.guide import Guide

Base = Network | StockNetwork
"""A base is the frozen model that a drafter is made for."""
DRAFTER_FORMAT = 2
"""Format 1 has a LoRA on every projection, in BF16. Format 2 names its projections, and holds them in 8 bits."""
HEAD_VERSION = 1
DRAFTER_CONFIG = "drafter.json"
ANSWERS_FILE = "training-answers.json"
MARKS_FILE = "training-marks.txt"
"""A drafter that was started from another lists here the hashes of that one's prompts, so benchmarks can skip them."""
GUIDE_FILE = "guide.safetensors"
"""Only a drafter that has no head may have one."""
QUANTISED_IN_A_HEAD = ("token_basis", "from_states", "from_tokens", "to_query", "common_inputs", "common_outputs")
"""These matrices of a sequential head are stored in 8 bits. `SequentialHead.shapes` gives their shapes."""
SHARD_BYTES = 9_000_000
"""A file holds at most this much, or one tensor, because a Hugging Face Space needs Git LFS for any over 10 MB."""


def weights_id(network: Base, drafter: Drafter | None) -> str:
    """Return a short id of a model and its drafter, from a sample of their weights. Stored runs hold this id."""
    if not drafter:
        return network.fingerprint
    b_matrices = []
    for layer in drafter.lora:
        _, b = layer["out"] if "out" in layer else next(iter(layer.values()))
        b_matrices.append(b)
    return f"{network.fingerprint}+{sampled_digest(b_matrices)}"


def drafter_digest(drafter: Drafter) -> str:
    """Return a digest of every weight of a drafter."""
    tensors = [tensor for layer in drafter.lora for pair in layer.values() for tensor in pair]
    if drafter.mask_embeddings is not None:
        tensors.append(drafter.mask_embeddings)
    if drafter.head:
        tensors += drafter.head.weights.tensors().values()
    return tensors_digest(tensors)


def prompt_mark(ids: Sequence[int]) -> str:
    """Return a prompt's mark, which is a short hash of its ids."""
    return hashlib.sha256(json.dumps(list(ids)).encode()).hexdigest()[:12]


def trained_on(folder: Path | None) -> frozenset[str]:
    """Return the marks of the prompts that a drafter learnt from, as far as its folder still tells."""
    marks: set[str] = set()
    if folder:
        # The drafter works without either file.
        with suppress(OSError, ValueError):
            marks.update((folder / MARKS_FILE).read_text(encoding="utf-8").split())
        with suppress(LoadError, KeyError):
            marks.update(prompt_mark(ids) for batch in read_json(folder / ANSWERS_FILE)["batches"] for ids, _ in batch)
    return frozenset(marks)


def _quantised(key: str, matrix: torch.Tensor) -> Tensors:
    """Return `matrix` [rows, columns] in 8 bits under `key`, and the scales [rows, 1] of its rows."""
    exact = matrix.detach().to("cpu", torch.float32)
    scales = exact.abs().amax(-1, keepdim=True).clamp(min=1e-20) / 127
    return {key: (exact / scales).round().to(torch.int8), f"{key}_scales": scales}


def _write_shards(folder: Path, stem: str, tensors: Tensors) -> list[str]:
    """Write `tensors` into as many numbered files as `SHARD_BYTES` requires, and return their names."""
    shards: list[Tensors] = [{}]
    for name, stored in tensors.items():
        if shards[-1] and sum(held.nbytes for held in shards[-1].values()) + stored.nbytes > SHARD_BYTES:
            shards.append({})
        shards[-1][name] = stored.contiguous()
    files = [f"{stem}-{number}.safetensors" for number in range(1, len(shards) + 1)]
    for file, shard in zip(files, shards, strict=True):
        write_atomically(folder / file, safetensors.torch.save(shard))
    return files


def _save_head(folder: Path, head: SequentialHead) -> dict[str, Any]:
    """Write a head's files, and return its entry for drafter.json."""
    tensors: Tensors = {}
    for name, tensor in head.tensors().items():
        tensors |= _quantised(name, tensor) if name in QUANTISED_IN_A_HEAD else {name: tensor.detach().cpu()}
    sizes = {"common": len(head.common), "rank": head.rank, "hidden": head.hidden}
    return {"version": HEAD_VERSION, **sizes, "files": _write_shards(folder, "head", tensors)}


def _load_head(folder: Path, entry: dict[str, Any], base: Base) -> LoadedHead:
    if entry["version"] != HEAD_VERSION:
        raise LoadError(
            f"{folder} has a sequential head of version {entry['version']}, and this release knows version "
            f"{HEAD_VERSION}. Upgrade Packed-SS Explorer."
        )
    output_matrix = base.read_head()  # This is the base's own lm_head, [vocab, hidden].
    tensors = read_tensors([folder / Path(file).name for file in entry["files"]])
    shapes = SequentialHead.shapes(entry["common"], output_matrix.shape[1], entry["rank"], entry["hidden"])
    scales = {f"{name}_scales": (*shapes[name][:-1], 1) for name in QUANTISED_IN_A_HEAD}
    require_shapes(tensors, shapes | scales, "The drafter's head")
    common = tensors["common"].long()
    # The kernels check no bounds.
    if not (len(common) and common.min() >= 0 and common.max() < base.vocab and len(common.unique()) == len(common)):
        raise LoadError(f"The head in {folder} names tokens that this model lacks. Download or copy it again.")
    weights = {name: tensors[name].float() * tensors.get(f"{name}_scales", 1) for name in shapes}
    return LoadedHead.of(SequentialHead(**weights | {"common": common}), output_matrix)


def save_drafter(
    folder: Path, drafter: Drafter, base: Base, notes: dict[str, Any], head: SequentialHead | None = None
) -> None:
    """Write the masks and the LoRA of `drafter`, and `head`, which a release that knows no heads ignores."""
    assert drafter.mask_embeddings is not None
    tensors = {"mask_embeddings": drafter.mask_embeddings.detach().to("cpu", torch.bfloat16)}
    for index, layer in enumerate(drafter.lora):
        for name, pair in layer.items():
            for part, matrix in zip("ab", pair, strict=True):
                tensors |= _quantised(f"layers.{index}.{name}.{part}", matrix)
    first_a, _ = next(iter(drafter.lora[0].values()))
    config = {
        "format": DRAFTER_FORMAT,
        "base_fingerprint": base.fingerprint,
        "base_digest": base.digest(),
        "masks": len(drafter.mask_embeddings),
        "rank": len(first_a),
        "projections": list(drafter.lora[0]),
        "files": _write_shards(folder, "drafter", tensors),
    }
    if head:
        config["head"] = _save_head(folder, head)
    write_atomically(folder / DRAFTER_CONFIG, json.dumps(config | notes, indent=2) + "\n")


def drafter_config(folder: Path) -> dict[str, Any]:
    if (folder / "adapter_config.json").exists() and not (folder / DRAFTER_CONFIG).exists():
        raise LoadError(
            f"{folder} holds a PEFT fine-tune, which changes what a model writes, and an adapter here is a drafter "
            "from `packed-ss train`. Merge the fine-tune into its base with merge_and_unload(), and race that."
        )
    return read_json(folder / DRAFTER_CONFIG)


def load_drafter(folder: Path, base: Base) -> Drafter:
    """Read a drafter of any known format, and refuse one that was made for another base."""
    config = drafter_config(folder)
    if config.get("format") not in range(1, DRAFTER_FORMAT + 1):
        raise LoadError(
            f"{folder} has drafter format {config.get('format')}; this release reads up to {DRAFTER_FORMAT}. "
            "Upgrade Packed-SS Explorer."
        )
    base_digest = config.get("base_digest")  # Format 1 has none, and knows its base only by a sample of the weights.
    if config["base_fingerprint"] != base.fingerprint or (base_digest and base_digest != base.digest()):
        raise LoadError(
            f"The drafter in {folder} was made for another base model ({config.get('base', 'unnamed')}). "
            "Load it with that base, or make one for this base with `packed-ss train`."
        )
    tensors = read_tensors([folder / Path(file).name for file in config["files"]])
    shapes = base.lora_shapes()
    rank = config["rank"]
    layers = range(len(shapes))
    names = config.get("projections", list(shapes[0]))
    expected: dict[str, tuple[int, ...]] = {}
    for index, name in product(layers, names):
        outputs, inputs = shapes[index][name]
        expected |= {f"layers.{index}.{name}.a": (rank, inputs), f"layers.{index}.{name}.b": (outputs, rank)}
    if config["format"] > 1:
        expected |= {f"{key}_scales": (rows, 1) for key, (rows, _) in expected.items()}
    require_shapes(tensors, expected | {"mask_embeddings": (config["masks"], base.embedding.shape[1])}, "The drafter")

    def matrix(key: str) -> torch.Tensor:
        return (tensors[key] * tensors.get(f"{key}_scales", 1)).bfloat16()

    lora = [{name: (matrix(f"layers.{i}.{name}.a"), matrix(f"layers.{i}.{name}.b")) for name in names} for i in layers]
    head = _load_head(folder, config["head"], base) if "head" in config else None
    return Drafter(lora, tensors["mask_embeddings"], head)


def load_guide(folder: Path, base: Base) -> Guide | None:
    """Return the guide in a drafter's folder, or None if it has none."""
    if not (folder / GUIDE_FILE).exists():
        return None
    guide = Guide.from_arrays({name: array.numpy() for name, array in read_tensor_file(folder / GUIDE_FILE).items()})
    if any(token >= base.vocab for _, followers in guide.phrases.values() for token in followers):
        raise LoadError(f"{folder / GUIDE_FILE} was made for another vocabulary. Delete it, or train again.")
    return guide
