"""The three families of model, each as one record: how to recognise it, read it and lay out its calls."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from decoding.core.layout import Layout
from decoding.core.profile import Profile
from decoding.errors import ExplorerError, Int8Error, LoadError, UnsupportedError
from decoding.layouts import AdaptedLayout, AlignedLayout, BlockLayout
from decoding.limits import MAX_WIDTH
from decoding.models.causal import own_architecture, stock_network
from decoding.models.checkpoint import EMBEDDING, Read, Tensors, fuse, read_tensors, weight_paths
from decoding.models.configs import saved_config, stock_config
from decoding.models.drafters import NEMOTRON_ADAPTER
from decoding.models.fingerprints import weights_digest
from decoding.models.generation_settings import ignored_settings_notice, saved_generation_config
from decoding.models.tokenizer import Tokenizer
from decoding.network.architecture import Architecture
from decoding.network.stock import StockNetwork
from decoding.network.transformer import Network

NEMOTRON_TYPE = "nemotron_labs_diffusion"
# The wording that the SetDLM checkpoints were tuned on.
SETDLM_INSTRUCTION = "Please reason step by step, and put your final answer within $\\boxed{}$. "
SETDLM_STOPS = ("<|im_end|>", "<|endoftext|>", "<|eot_id|>")
QWEN3_CONTEXT = 32_768


@dataclass(frozen=True)
class Checkpoint:
    network: Network | StockNetwork
    tokenizer: Tokenizer
    stops: list[list[int]]
    layout: Layout
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Opening:
    """A folder, and how its weights are wanted."""

    folder: Path
    device: str = "cpu"
    dtype: torch.dtype = torch.float32
    engine: str = "auto"
    on_layer: Callable[[float], None] = lambda fraction: None

    def network(self, arch: Architecture, read: Read) -> Network:
        """Its layers are read each time that they are asked for. On a CPU the engine converts them, one by one."""
        dtype = None if self.device == "cpu" else self.dtype
        network = fuse(arch, read, lambda tensor: tensor.to(self.device, dtype), self.on_layer)
        return replace(network, digest=cache(partial(weights_digest, weight_paths(self.folder), read)))


@dataclass(frozen=True)
class Family:
    read: Callable[[Opening, dict[str, Any]], Checkpoint]
    profile: Callable[[Path, dict[str, Any]], Profile]
    """Without any drafter of ours."""
    check: Callable[[Path], object] = lambda folder: None
    """Refuses all that the small files can show, so that it can be asked before the weights are fetched."""
    needs_transformers: Callable[[Path], bool] = lambda folder: False
    """It tells whether our own engines cannot compute the model in a folder."""
    needs_drafter: bool = False
    takes_peft_adapter: bool = False
    """On its drafting rows alone."""
    prefers_16_bits: bool = False
    """On a GPU, as in the paper."""
    stored_dtype: torch.dtype = torch.bfloat16
    """Of the releases in the catalog."""


@contextmanager
def explain_config_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except ExplorerError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise LoadError(
            f"{folder} lacks or garbles something it needs ({error!r}). Download or copy it again."
        ) from None


def family_of(folder: Path) -> Family:
    config = saved_config(folder)
    if config.get("model_type") == NEMOTRON_TYPE:
        return NEMOTRON
    is_setdlm = config.get("model_type") == "bd3lm" or "SetDLM" in (config.get("architectures") or [])
    return SETDLM if is_setdlm else CAUSAL


def open_checkpoint(opening: Opening) -> Checkpoint:
    with explain_config_errors(opening.folder):
        config = saved_config(opening.folder)
        checkpoint = family_of(opening.folder).read(opening, config)
        notice = ignored_settings_notice(opening.folder, config)
    return replace(checkpoint, notices=(*checkpoint.notices, notice)) if notice else checkpoint


def read_network(folder: Path, device: str = "cpu", dtype: torch.dtype = torch.float32) -> Network:
    """Of a model that our own engines run, with every layer in memory."""
    network = open_checkpoint(Opening(folder, device, dtype)).network
    assert isinstance(network, Network)
    return network.to(device, dtype)


def _stop_ids(*values: int | list[int] | None) -> list[list[int]]:
    ids = [token for value in values for token in (value if isinstance(value, list) else [value])]
    return [[token] for token in dict.fromkeys(ids) if token is not None]


def _causal(opening: Opening, _: dict[str, Any]) -> Checkpoint:
    folder, in_int8, notices = opening.folder, opening.dtype == torch.int8, []
    config = stock_config(folder)
    network: Network | StockNetwork | None = None
    try:
        if opening.engine != "transformers":
            network = opening.network(own_architecture(config, in_int8), lambda: read_tensors(weight_paths(folder)))
    except UnsupportedError as error:
        if in_int8:
            raise Int8Error(f"int8 runs only on our own kernels. {error} Use dtype float32.") from None
        if opening.engine != "auto":
            notices.append(f"This model runs on transformers, and not on the engine {opening.engine}.")
    network = network or stock_network(folder, opening.device, opening.dtype, notices.append)
    stated = [getattr(each, "eos_token_id", None) for each in (config, config.get_text_config(decoder=True))]
    in_the_config = next((stop for stop in stated if stop is not None), None)
    stops = _stop_ids(saved_generation_config(folder).get("eos_token_id", in_the_config))
    tokenizer = Tokenizer(folder, by_model_type=True, reserved=[stop[0] for stop in stops])
    return Checkpoint(network, tokenizer, stops, AdaptedLayout(network.vocab), tuple(notices))


def _needs_transformers(folder: Path) -> bool:
    try:
        own_architecture(stock_config(folder), within_one_window=False)
    except UnsupportedError:
        return True
    return False


def _nemotron(opening: Opening, config: dict[str, Any]) -> Checkpoint:
    def read() -> Tensors:
        return {
            re.sub(r"^encoder\.", "model.", name).replace("diffusion_head.", "lm_head."): tensor
            for name, tensor in read_tensors(weight_paths(opening.folder)).items()
        }

    network = opening.network(Architecture.from_config(config), read)
    mask_id = _mask_id(config, network)
    tokenizer = Tokenizer(opening.folder, reserved=[mask_id])
    return Checkpoint(network, tokenizer, _stop_ids(config["eos_token_id"]), BlockLayout(mask_id))


def _nemotron_profile(folder: Path, config: dict[str, Any]) -> Profile:
    return Profile("block", classroom="classroom" in config, optional_adapter=(folder / NEMOTRON_ADAPTER).is_dir())


def _setdlm(opening: Opening, config: dict[str, Any]) -> Checkpoint:
    def read() -> Tensors:
        return {
            name.replace("_orig_mod.", "").split("backbone.model.")[-1]: tensor
            for name, tensor in read_tensors(weight_paths(opening.folder)).items()
            if not name.endswith("static_attention_mask")
        }

    ids = config | {key: value for key, value in (config.get("tokenization_config") or {}).items() if value is not None}
    if config.get("keep_clean_bos"):
        raise LoadError("This SetDLM checkpoint sets keep_clean_bos, unlike the released ones. It is not supported.")
    classroom = "classroom" in config
    arch = _qwen3_from_shapes(read(), config, config["length"] if classroom else QWEN3_CONTEXT)
    network = opening.network(arch, read)
    mask_id = _mask_id(ids, network)
    tokenizer = Tokenizer(opening.folder, "" if classroom else SETDLM_INSTRUCTION, reserved=[mask_id])
    markers = [] if classroom else [tokenizer.encode(text) for text in SETDLM_STOPS]
    return Checkpoint(network, tokenizer, markers + _stop_ids(ids.get("eos_token_id")), AlignedLayout(mask_id))


def _setdlm_profile(folder: Path, config: dict[str, Any]) -> Profile:
    horizon = re.search(r"smax(\d+)", str(folder))
    window = (config.get("noise_config") or {}).get("desired_block_size") or (horizon and int(horizon[1]) // 2)
    return Profile("aligned", window=min(window or 8, MAX_WIDTH), classroom="classroom" in config)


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


CAUSAL = Family(_causal, lambda *_: Profile("adapted", masks=0), stock_config, _needs_transformers, needs_drafter=True)
NEMOTRON = Family(
    _nemotron,
    _nemotron_profile,
    lambda folder: Architecture.from_config(saved_config(folder)),
    takes_peft_adapter=True,
    prefers_16_bits=True,
)
SETDLM = Family(_setdlm, _setdlm_profile, stored_dtype=torch.float32)
BY_LAYOUT = {"adapted": CAUSAL, "block": NEMOTRON, "aligned": SETDLM}
"""For a model in the catalog, whose files may not be here yet."""
