"""Recognise a checkpoint folder by its config.json, and read it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from decoding.core.profile import Profile
from decoding.errors import ExplorerError, LoadError
from decoding.limits import MAX_WIDTH
from decoding.models.checkpoint import EMBEDDING, Read, Tensors, fuse, read_json, read_tensors, weight_paths
from decoding.models.drafters import NEMOTRON_ADAPTER
from decoding.models.fingerprints import weights_digest
from decoding.models.tokenizer import Tokenizer
from decoding.network.architecture import Architecture
from decoding.network.transformer import Network

Build = Callable[[Architecture, Read], Network]

CAUSAL_TYPES = ("llama", "mistral", "qwen2", "qwen3")
# The wording that the SetDLM checkpoints were tuned on.
SETDLM_INSTRUCTION = "Please reason step by step, and put your final answer within $\\boxed{}$. "
SETDLM_STOPS = ("<|im_end|>", "<|endoftext|>", "<|eot_id|>")
QWEN3_CONTEXT = 32_768
# Settings of generation_config.json that change which tokens are chosen, each with the value that changes nothing.
IGNORED_SETTINGS = {
    "do_sample": False, "repetition_penalty": 1, "no_repeat_ngram_size": 0, "num_beams": 1, "min_length": 0,
    "min_new_tokens": 0, "guidance_scale": 1, "bad_words_ids": [], "suppress_tokens": [], "begin_suppress_tokens": [],
    "sequence_bias": [], "stop_strings": [], "forced_bos_token_id": None, "forced_eos_token_id": None,
    "temperature": 1, "top_k": 50, "top_p": 1, "min_p": None, "typical_p": 1,
}  # fmt: skip


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    tokenizer: Tokenizer
    stops: list[list[int]]
    mask_id: int | None = None
    """None for a plain causal LM, which needs a drafter."""
    notice: str | None = None


def family(config: dict[str, Any]) -> str:
    kind = config.get("model_type")
    if kind == "nemotron_labs_diffusion":
        return "nemotron"
    if kind == "bd3lm" or "SetDLM" in (config.get("architectures") or []):
        return "setdlm"
    if kind in CAUSAL_TYPES:
        return "causal"
    raise LoadError(
        f"The model type '{kind}' is not supported. Use Nemotron-Labs-Diffusion, SetDLM, "
        f"or a causal LM of type {', '.join(CAUSAL_TYPES)}."
    )


@contextmanager
def clear_config_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except ExplorerError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise LoadError(
            f"{folder} lacks or garbles something it needs ({error!r}). Download or copy it again."
        ) from None


def require_runnable(folder: Path) -> None:
    """Refuses all that the small files can show, so that it can be asked before the weights are fetched."""
    config = read_json(folder / "config.json")
    if family(config) != "setdlm":
        with clear_config_errors(folder):
            Architecture.from_config(config)
    if not (folder / "tokenizer.json").exists():
        raise LoadError(f"{folder} has no tokenizer.json. Choose a copy of the model that has one.")


def own_profile(folder: Path, config: dict[str, Any]) -> Profile | None:
    """None for a plain causal LM, whose profile depends on its drafter."""
    classroom = "classroom" in config
    match family(config):
        case "nemotron":
            return Profile("block", classroom=classroom, optional_adapter=(folder / NEMOTRON_ADAPTER).is_dir())
        case "setdlm":
            horizon = re.search(r"smax(\d+)", str(folder))
            window = (config.get("noise_config") or {}).get("desired_block_size") or (horizon and int(horizon[1]) // 2)
            return Profile("aligned", window=min(window or 8, MAX_WIDTH), classroom=classroom)
    return None


def open_checkpoint(
    folder: Path,
    device: str = "cpu",
    dtype: torch.dtype | None = None,
    on_layer: Callable[[float], None] = lambda fraction: None,
) -> Checkpoint:
    """Its layers are read each time that they are asked for. Without a `dtype`, weights stay as they are stored."""
    config = read_json(folder / "config.json")
    reader = {"nemotron": _nemotron, "setdlm": _setdlm, "causal": _causal}[family(config)]

    def build(arch: Architecture, read: Read) -> Network:
        network = fuse(arch, read, lambda tensor: tensor.to(device, dtype), on_layer)
        return replace(network, digest=cache(partial(weights_digest, weight_paths(folder), read)))

    with clear_config_errors(folder):
        return reader(folder, config, build)


def read_checkpoint(folder: Path, device: str = "cpu", dtype: torch.dtype | None = None) -> Checkpoint:
    """With every layer in memory."""
    checkpoint = open_checkpoint(folder, device, dtype)
    return replace(checkpoint, network=checkpoint.network.in_memory())


def _stop_ids(*values: int | list[int] | None) -> list[list[int]]:
    ids = [token for value in values for token in (value if isinstance(value, list) else [value])]
    return [[token] for token in dict.fromkeys(ids) if token is not None]


def _causal(folder: Path, config: dict[str, Any], build: Build) -> Checkpoint:
    generation = read_json(path) if (path := folder / "generation_config.json").exists() else {}
    network = build(Architecture.from_config(config), lambda: read_tensors(weight_paths(folder)))
    stops = _stop_ids(generation.get("eos_token_id", config.get("eos_token_id")))
    ignored = [f"{k} = {generation[k]}"[:60] for k, v in IGNORED_SETTINGS.items() if generation.get(k) not in (None, v)]
    notice = f"The model's own generation settings ({', '.join(ignored)}) are not applied: only the race's are."
    return Checkpoint(
        network,
        Tokenizer(folder, by_model_type=True, reserved=[stop[0] for stop in stops]),
        stops,
        notice=notice if ignored else None,
    )


def _nemotron(folder: Path, config: dict[str, Any], build: Build) -> Checkpoint:
    def read() -> Tensors:
        return {
            re.sub(r"^encoder\.", "model.", name).replace("diffusion_head.", "lm_head."): tensor
            for name, tensor in read_tensors(weight_paths(folder)).items()
        }

    network = build(Architecture.from_config(config), read)
    mask_id = _mask_id(config, network)
    return Checkpoint(network, Tokenizer(folder, reserved=[mask_id]), _stop_ids(config["eos_token_id"]), mask_id)


def _setdlm(folder: Path, config: dict[str, Any], build: Build) -> Checkpoint:
    def read() -> Tensors:
        return {
            name.replace("_orig_mod.", "").split("backbone.model.")[-1]: tensor
            for name, tensor in read_tensors(weight_paths(folder)).items()
            if not name.endswith("static_attention_mask")
        }

    ids = config | {key: value for key, value in (config.get("tokenization_config") or {}).items() if value is not None}
    if config.get("keep_clean_bos"):
        raise LoadError("This SetDLM checkpoint sets keep_clean_bos, unlike the released ones. It is not supported.")
    classroom = "classroom" in config
    network = build(_qwen3_from_shapes(read(), config, config["length"] if classroom else QWEN3_CONTEXT), read)
    mask_id = _mask_id(ids, network)
    tokenizer = Tokenizer(folder, "" if classroom else SETDLM_INSTRUCTION, reserved=[mask_id])
    markers = [] if classroom else [tokenizer.encode(text) for text in SETDLM_STOPS]
    return Checkpoint(network, tokenizer, markers + _stop_ids(ids.get("eos_token_id")), mask_id)


def _mask_id(config: dict[str, Any], network: Network) -> int:
    mask_id = config.get("mask_token_id")
    if not isinstance(mask_id, int) or not 0 <= mask_id < network.arch.vocab:
        raise LoadError(f"config.json gives no usable mask_token_id ({mask_id!r}). Download or copy it again.")
    return mask_id


def _qwen3_from_shapes(tensors: Tensors, config: dict[str, Any], context: int) -> Architecture:
    """SetDLM's config holds no architecture. What the shapes cannot show is Qwen3's standard."""
    vocab, hidden = tensors[EMBEDDING].shape
    rows = {name: len(tensors[f"model.layers.0.self_attn.{name}.weight"]) for name in ("q_norm", "q_proj", "k_proj")}
    present = 1 + max(int(found[1]) for name in tensors if (found := re.match(r"model\.layers\.(\d+)\.", name)))
    return Architecture(
        layers=max(present, (config.get("backbone_config") or {}).get("num_layers") or 0),
        hidden=hidden,
        intermediate=len(tensors["model.layers.0.mlp.up_proj.weight"]),
        heads=rows["q_proj"] // rows["q_norm"],
        kv_heads=rows["k_proj"] // rows["q_norm"],
        head_dim=rows["q_norm"],
        vocab=vocab,
        context=context,
        norm_eps=1e-6,
        rope={"rope_theta": 1e6},
        qk_norm=True,
        tied_head=True,
    )
