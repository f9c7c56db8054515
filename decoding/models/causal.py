"""Read an ordinary causal language model. Our own engines get it if they compute exactly what transformers would."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from decoding.errors import LoadError, UnsupportedError
from decoding.limits import MAX_PROMPT_TOKENS, MAX_WIDTH
from decoding.models.checkpoint import fingerprint_of, read_tensors, weight_paths
from decoding.models.configs import asking_transformers, stock_config, trusts_remote_code
from decoding.models.fingerprints import weights_digest
from decoding.network.architecture import Architecture
from decoding.network.stock import StockNetwork

OWN_TYPES = ("llama", "mistral", "qwen2", "qwen3")
CONTEXT_NAMES = ("max_position_embeddings", "max_seq_len", "max_target_positions", "n_positions", "seq_length")
"""A config may give its context length under any of these names.

transformers maps most families' own names to the first. MPT, Whisper and some models' own code keep the others.
"""
UNDERSTOOD = set(
    """vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads head_dim
    hidden_act max_position_embeddings rms_norm_eps rope_parameters tie_word_embeddings attention_bias mlp_bias
    sliding_window use_sliding_window max_window_layers layer_types initializer_range attention_dropout pretraining_tp
    use_cache pad_token_id bos_token_id eos_token_id""".split()  # noqa: SIM905
)
"""`Architecture` reads these settings of `OWN_TYPES`, or else they have no bearing on the logits."""


def own_architecture(config: Any, within_one_window: bool) -> Architecture:
    """Return the architecture of a transformers config, or raise `UnsupportedError` if our engines lack part of it.

    Our engines have no sliding window. They take a model that has one only if texts may be kept `within_one_window`.
    """
    import transformers

    if config.model_type not in OWN_TYPES or (trusts_remote_code() and getattr(config, "auto_map", None)):
        raise UnsupportedError(f"Our own engines do not compute the type {config.model_type}.")
    common = {each.name for each in fields(transformers.PreTrainedConfig)}
    for setting in fields(config):
        if setting.name not in UNDERSTOOD | common and getattr(config, setting.name) != setting.default:
            raise UnsupportedError(f"config.json sets {setting.name}, which our own engines do not compute.")
    settings = config.to_dict()
    if config.model_type == "llama":  # transformers gives Llama no sliding window, whatever its config says.
        settings["sliding_window"] = None
    arch = Architecture.from_config(settings)
    if arch.context < config.max_position_embeddings and not within_one_window:
        raise UnsupportedError("config.json sets a sliding window, which our own engines do not compute.")
    return arch


def stated_context(config: Any) -> int | None:
    """Return the number of positions that a text model's config gives it. Recurrent models and BLOOM state none."""
    for name in CONTEXT_NAMES:
        if length := getattr(config, name, None):
            return int(length)
    return None


def _context(config: Any) -> int:
    ropes = getattr(config, "rope_parameters", None) or {}
    if ropes.get("rope_type") == "longrope":
        # Its frequencies switch at this length, for the whole text. A draft that reached past it would switch early.
        return int(ropes["original_max_position_embeddings"]) - 2 * MAX_WIDTH - 1
    return stated_context(config) or 2 * MAX_PROMPT_TOKENS


def stock_network(folder: Path, device: str, dtype: torch.dtype, notify: Callable[[str], None]) -> StockNetwork:
    """Load a model with transformers, and refuse one whose weights it would have to make up."""
    config = stock_config(folder)
    paths = weight_paths(folder)
    with asking_transformers(f"the model in {folder}") as transformers:
        model, found = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            config=config,
            dtype=dtype,
            trust_remote_code=trusts_remote_code(),
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # A mismatch is refused below, with the tensor's name.
        )
    faults = {"missing": found["missing_keys"], "wrongly shaped": [name for name, *_ in found["mismatched_keys"]]}
    problems = [f"{len(names)} {kind} tensor(s), such as {min(names)}" for kind, names in faults.items() if names]
    if problems:
        raise LoadError(
            f"The checkpoint does not match its configuration: {'; '.join(problems)}. transformers would fill those "
            "with random numbers. Check that the whole model was saved, with its own config.json."
        )
    if getattr(config, "quantization_config", None) and not getattr(model, "hf_quantizer", None):
        raise LoadError(
            "transformers does not know the method in this model's quantization_config, and would ignore it."
        )
    if unused := found["unexpected_keys"]:
        notify(f"{len(unused)} tensor(s) of the checkpoint, such as {min(unused)}, are no part of this model.")
    model = model.to(device).eval().requires_grad_(False)
    read = partial(read_tensors, paths)
    digest = cache(partial(weights_digest, paths, read))
    return StockNetwork(model, _context(config.get_text_config(decoder=True)), fingerprint_of(read), digest)
