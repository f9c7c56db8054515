"""Turn checkpoint files into a `Network`, and back. Reading is strict, and runs no code from the files."""

import json
import pickle
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from decoding.errors import LoadError, UnsupportedError
from decoding.models.fingerprints import sampled_digest
from decoding.network.architecture import Architecture
from decoding.network.layer import Layer
from decoding.network.transformer import Network

Tensors = dict[str, Tensor]
Place = Callable[[Tensor], Tensor]
"""It moves a tensor to the device and dtype in which it will be used."""
Read = Callable[[], Tensors]
"""It maps a checkpoint's files. A tensor costs memory only once it is touched, and only while the mapping lives."""

EMBEDDING, NORM, HEAD = "model.embed_tokens.weight", "model.norm.weight", "lm_head.weight"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise LoadError(f"{path.parent} has no {path.name}. Name the folder that holds it.") from None
    except (OSError, ValueError) as error:
        raise LoadError(f"{path} is not readable JSON ({error}). Download or copy it again.") from None
    if not isinstance(content, dict):
        raise LoadError(f"{path} does not hold a JSON object. Download or copy it again.")
    return content


def read_tensor_file(path: Path) -> Tensors:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        raise LoadError(f"{path} holds more than tensors, so it was not loaded. Use a safetensors copy.") from None
    except (SafetensorError, OSError, RuntimeError, EOFError) as error:
        raise LoadError(f"{path} is missing, truncated or damaged ({error}). Download or copy it again.") from None
    if not isinstance(tensors, dict) or not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
        raise LoadError(f"{path} is not a table of tensors. Download or copy it again.")
    return tensors


def weight_paths(folder: Path) -> list[Path]:
    for name in WEIGHT_FILES:
        if (folder / name).exists():
            return [folder / name]
        if (index := folder / f"{name}.index.json").exists():
            return [folder / Path(shard).name for shard in sorted(set(read_json(index)["weight_map"].values()))]
    raise LoadError(f"{folder} has no weights: expected {' or '.join(WEIGHT_FILES)}, or their shards.")


def read_tensors(paths: list[Path]) -> Tensors:
    return {name: tensor for path in paths for name, tensor in read_tensor_file(path).items()}


def require_shapes(tensors: Tensors, expected: dict[str, tuple[int, ...]], what: str) -> None:
    """Refuse any missing, unexpected or misshapen tensor: the alternative is silently wrong output."""
    faults = {
        "missing": sorted(expected.keys() - tensors.keys()),
        "unexpected": sorted(tensors.keys() - expected.keys()),
        "wrongly shaped": [name for name in expected if name in tensors and tensors[name].shape != expected[name]],
    }
    found = [f"{len(names)} {kind} tensor(s), such as {names[0]}" for kind, names in faults.items() if names]
    if found:
        raise UnsupportedError(
            f"{what} does not match its configuration: {'; '.join(found)}. Download or copy it again."
        )


def _layer_parts(arch: Architecture) -> dict[str, dict[str, tuple[int, ...]]]:
    """Map each of our per-layer tensors to the names and shapes of the transformers tensors that are stacked in it."""
    queries = (arch.heads * arch.head_dim, arch.hidden)
    keys = (arch.kv_heads * arch.head_dim, arch.hidden)
    wide = (arch.intermediate, arch.hidden)
    parts: dict[str, dict[str, tuple[int, ...]]] = {
        "attention_norm": {"input_layernorm": (arch.hidden,)},
        "qkv": {"self_attn.q_proj": queries, "self_attn.k_proj": keys, "self_attn.v_proj": keys},
        "out": {"self_attn.o_proj": queries[::-1]},
        "mlp_norm": {"post_attention_layernorm": (arch.hidden,)},
        "gate_up": {"mlp.gate_proj": wide, "mlp.up_proj": wide},
        "down": {"mlp.down_proj": wide[::-1]},
    }
    if arch.qkv_bias:
        parts["qkv_bias"] = {f"{name}.bias": shape[:1] for name, shape in parts["qkv"].items()}
    if arch.qk_norm:
        parts |= {name: {f"self_attn.{name}": (arch.head_dim,)} for name in ("q_norm", "k_norm")}
    return parts


def _key(layer: int, part: str) -> str:
    return f"model.layers.{layer}.{part}" + ("" if part.endswith(".bias") else ".weight")


@dataclass(frozen=True)
class StoredLayers(Sequence[Layer]):
    """These layers stay in their files until one is asked for, so that an engine can convert them one by one."""

    arch: Architecture
    read: Read
    place: Place
    on_layer: Callable[[float], None]

    def __len__(self) -> int:
        return self.arch.layers

    def __getitem__(self, index: int) -> Layer:  # type: ignore[override]
        tensors = self.read()  # The files are mapped afresh, so that the pages of earlier layers are given back.
        index = range(len(self))[index]  # This resolves a negative index, and raises IndexError past the end.
        self.on_layer(index / len(self))
        layer = {}
        for name, parts in _layer_parts(self.arch).items():
            layer[name] = self.place(torch.cat([tensors[_key(index, part)] for part in parts]))
        return layer


def fingerprint_of(read: Read) -> str:
    """Return a digest of a sample of the weights. It is the same on every engine, so a drafter runs on them all."""
    names = sorted(read())
    if EMBEDDING in names and NORM in names:
        down_projections = (_key(index, "mlp.down_proj") for index in count())
        sampled = [EMBEDDING, NORM, *takewhile(lambda name: name in names, down_projections)]
    else:  # The names are not Llama's, so about 32 tensors are taken at even steps.
        sampled = names[:: max(1, len(names) // 32)]
    return sampled_digest(read()[name] for name in sampled)


def fuse(arch: Architecture, read: Read, place: Place, on_layer: Callable[[float], None]) -> Network:
    """Build a network from tensors under transformers' names. Its layers are `StoredLayers`."""
    tensors = read()
    expected: dict[str, tuple[int, ...]] = {EMBEDDING: (arch.vocab, arch.hidden), NORM: (arch.hidden,)}
    if HEAD in tensors or not arch.tied_head:
        expected[HEAD] = expected[EMBEDDING]
    for index in range(arch.layers):
        for group in _layer_parts(arch).values():
            expected |= {_key(index, part): shape for part, shape in group.items()}
    for name in [name for name in tensors if name.endswith("rotary_emb.inv_freq")]:
        del tensors[name]  # Older checkpoints saved this, though the config already determines it.
    require_shapes(tensors, expected, "The checkpoint")
    fingerprint = fingerprint_of(read)
    tied = HEAD not in tensors or torch.equal(read()[HEAD], read()[EMBEDDING])
    embedding = place(read()[EMBEDDING].clone())
    head = embedding if tied else place(read()[HEAD])
    map_head = (lambda: place(read()[HEAD])) if head.is_cpu and not tied else None
    layers = StoredLayers(arch, read, place, on_layer)
    return Network(arch, embedding, layers, place(tensors[NORM].clone()), head, arch.rotary[0], fingerprint, map_head)


def unfuse(network: Network) -> Tensors:
    """Return a network's tensors under transformers' names. A tied head is the same tensor as the embedding."""
    tensors = {EMBEDDING: network.embedding, NORM: network.norm, HEAD: network.head}
    for index, layer in enumerate(network.layers):
        for name, group in _layer_parts(network.arch).items():
            pieces = layer[name].split([shape[0] for shape in group.values()])
            tensors |= {_key(index, part): piece.clone() for part, piece in zip(group, pieces, strict=True)}
    return tensors
