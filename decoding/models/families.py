"""A family is a set of models that share a file format. One record says how to recognise and read each family.

Several families may share a layout. docs/extending.md shows how to add one.
"""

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
from decoding.models.fingerprints import weights_digest
from decoding.models.generation_settings import ignored_settings_notice, saved_generation_config
from decoding.models.proposal_lora import PROPOSAL_LORA_FOLDER
from decoding.models.tokenizer import Tokenizer
from decoding.network.architecture import Architecture
from decoding.network.stock import StockNetwork
from decoding.network.transformer import Network

NEMOTRON_TYPE = "nemotron_labs_diffusion"
SETDLM_INSTRUCTION = "Please reason step by step, and put your final answer within $\\boxed{}$. "
"""The SetDLM checkpoints were tuned with these words before each question."""
SETDLM_STOPS = ("<|im_end|>", "<|endoftext|>", "<|eot_id|>")
USUAL_SETDLM_WINDOW = 8
QWEN3_CONTEXT = 32_768


@dataclass(frozen=True)
class Checkpoint:
    """A family's reader makes this of a model's files."""

    network: Network | StockNetwork
    tokenizer: Tokenizer
    stops: list[list[int]]
    """Each stop marker is a list of token ids."""
    layout: Layout
    notices: tuple[str, ...] = ()
    """These sentences tell the user of anything unexpected in the files."""


@dataclass(frozen=True)
class Opening:
    """This is a request to open a checkpoint: its folder, and the device, dtype and engine for its weights."""

    folder: Path
    device: str = "cpu"
    dtype: torch.dtype = torch.float32
    engine: str = "auto"
    on_layer: Callable[[float], None] = lambda fraction: None
    """It is called as each layer is read, with the fraction of the layers that come before that one."""

    def network(self, arch: Architecture, read: Read) -> Network:
        """Build a network from the tensors that `read` gives, which have transformers' names.

        Its layers are read each time that they are asked for. On a CPU the engine converts them, one by one.
        """
        dtype = None if self.device == "cpu" else self.dtype
        network = fuse(arch, read, lambda tensor: tensor.to(self.device, dtype), self.on_layer)
        return replace(network, digest=cache(partial(weights_digest, weight_paths(self.folder), read)))


@dataclass(frozen=True)
class Family:
    """This record holds all that the loader knows of one family. Where a field takes a dict, that is config.json."""

    recognises: Callable[[dict[str, Any]], bool]
    """It tells whether a config is that of a model of this family."""
    read: Callable[[Opening, dict[str, Any]], Checkpoint]
    """It reads the weights and the tokenizer, and chooses the layout."""
    profile: Callable[[Path, dict[str, Any]], Profile]
    """It says what the model in a folder can do without a drafter of ours, and reads no weights."""
    check: Callable[[Path], object] = lambda folder: None
    """It raises an error for any fault that the small files show, so that no weights are fetched in vain."""
    needs_transformers: Callable[[Path], bool] = lambda folder: False
    """It tells whether our own engines cannot compute the model in a folder."""
    known_to_transformers: bool = False
    """True means that transformers can choose the tokenizer's class from the model's type."""
    needs_drafter: bool = False
    """True means that the model has no masks of its own, and drafts only with one of our drafters."""
    takes_proposal_lora: bool = False
    """True means that a LoRA in PEFT's format may act on its drafting rows, as Nemotron's does."""
    prefers_16_bits: bool = False
    """True means that it runs in 16 bits on a GPU by default, as in the paper."""
    stored_dtype: torch.dtype = torch.bfloat16
    """The family's releases store their weights in this dtype. It gives their size before a download."""


@contextmanager
def explain_config_errors(folder: Path) -> Iterator[None]:
    """Turn the errors that a missing or malformed setting causes into a `LoadError` that names the folder."""
    try:
        yield
    except ExplorerError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise LoadError(
            f"{folder} lacks or garbles something it needs ({error!r}). Download or copy it again."
        ) from None


def family_of(folder: Path) -> Family:
    """Return the family of the model in a folder."""
    config = saved_config(folder)
    return next(family for family in FAMILIES if family.recognises(config))


def open_checkpoint(opening: Opening, family: Family | None = None) -> Checkpoint:
    """Read a model's files as `family`, or else as the family that recognises them."""
    with explain_config_errors(opening.folder):
        config = saved_config(opening.folder)
        family = family or family_of(opening.folder)
        checkpoint = family.read(opening, config)
        notice = ignored_settings_notice(opening.folder, config)
    return replace(checkpoint, notices=(*checkpoint.notices, notice)) if notice else checkpoint


def read_network(folder: Path, device: str = "cpu", dtype: torch.dtype = torch.float32) -> Network:
    """Return the network of a model that our own engines run, with every layer in memory."""
    network = open_checkpoint(Opening(folder, device, dtype)).network
    assert isinstance(network, Network)
    return network.to(device, dtype)


def _stop_ids(*values: int | list[int] | None) -> list[list[int]]:
    """Turn values of eos_token_id, each an id, a list or None, into distinct stop markers of one token."""
    ids: list[int | None] = []
    for value in values:
        ids += value if isinstance(value, list) else [value]
    return [[token] for token in dict.fromkeys(ids) if token is not None]


def _read_causal(opening: Opening, _: dict[str, Any]) -> Checkpoint:
    """Read an ordinary causal model for our own engines if they can compute it, and for transformers otherwise."""
    folder = opening.folder
    in_int8 = opening.dtype == torch.int8
    notices: list[str] = []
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


def _read_nemotron(opening: Opening, config: dict[str, Any]) -> Checkpoint:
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
    has_lora = (folder / PROPOSAL_LORA_FOLDER).is_dir()
    return Profile("block", classroom="classroom" in config, optional_adapter=has_lora)


def _is_setdlm(config: dict[str, Any]) -> bool:
    return config.get("model_type") == "bd3lm" or "SetDLM" in (config.get("architectures") or [])


def _read_setdlm(opening: Opening, config: dict[str, Any]) -> Checkpoint:
    def read() -> Tensors:
        return {
            name.replace("_orig_mod.", "").split("backbone.model.")[-1]: tensor
            for name, tensor in read_tensors(weight_paths(opening.folder)).items()
            if not name.endswith("static_attention_mask")
        }

    # The special tokens' ids may be in either place, and those under tokenization_config win.
    tokenization = config.get("tokenization_config") or {}
    ids = config | {key: value for key, value in tokenization.items() if value is not None}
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
    """Take the window from the config, or else from the release's name: smax32 has a window of 16."""
    window = (config.get("noise_config") or {}).get("desired_block_size")
    if not window and (in_the_name := re.search(r"smax(\d+)", str(folder))):
        window = int(in_the_name[1]) // 2
    return Profile("aligned", window=min(window or USUAL_SETDLM_WINDOW, MAX_WIDTH), classroom="classroom" in config)


def _mask_id(config: dict[str, Any], network: Network) -> int:
    mask_id = config.get("mask_token_id")
    if not isinstance(mask_id, int) or not 0 <= mask_id < network.arch.vocab:
        raise LoadError(f"config.json gives no usable mask_token_id ({mask_id!r}). Download or copy it again.")
    return mask_id


def _qwen3_from_shapes(tensors: Tensors, config: dict[str, Any], context: int) -> Architecture:
    """Work out SetDLM's architecture, which its config lacks. What the shapes cannot show is Qwen3's standard."""
    vocab, hidden = tensors[EMBEDDING].shape
    rows = {name: len(tensors[f"model.layers.0.self_attn.{name}.weight"]) for name in ("q_norm", "q_proj", "k_proj")}
    stored_layers = 1 + max(int(found[1]) for name in tensors if (found := re.match(r"model\.layers\.(\d+)\.", name)))
    return Architecture(
        layers=max(stored_layers, (config.get("backbone_config") or {}).get("num_layers") or 0),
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


NEMOTRON = Family(
    recognises=lambda config: config.get("model_type") == NEMOTRON_TYPE,
    read=_read_nemotron,
    profile=_nemotron_profile,
    check=lambda folder: Architecture.from_config(saved_config(folder)),
    takes_proposal_lora=True,
    prefers_16_bits=True,
)
SETDLM = Family(recognises=_is_setdlm, read=_read_setdlm, profile=_setdlm_profile, stored_dtype=torch.float32)
CAUSAL = Family(
    recognises=lambda config: True,
    read=_read_causal,
    profile=lambda folder, config: Profile("adapted", masks=0),
    check=stock_config,
    needs_transformers=_needs_transformers,
    needs_drafter=True,
    known_to_transformers=True,
)
FAMILIES = [NEMOTRON, SETDLM, CAUSAL]
"""A folder belongs to the first family that recognises its config. `CAUSAL` takes any, so it must stay last."""
