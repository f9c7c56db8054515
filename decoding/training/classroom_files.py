"""Write the classroom models in the released file layouts, so that the real loaders read them."""

import io
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from decoding.files import write_atomically
from decoding.models.checkpoint import unfuse
from decoding.network.transformer import Network
from decoding.prompts import classroom

UNKNOWN, MASK, QUESTION, ANSWER, END = range(5)
MARKERS = ["<unk>", "<mask>", "<|question|>", "<|answer|>", "<|im_end|>"]
CHAT_TEMPLATE = "<|question|>{{ messages[-1].content | trim }}<|answer|>"


def word_tokenizer() -> Tokenizer:
    """One id for each word, number and sign of the task."""
    word_or_sign = pre_tokenizers.Split(Regex(r"▁?(\p{L}+|\d+|[^▁])"), "isolated")
    splitter = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), word_or_sign])
    texts = [text for item in classroom.problems(3000, "train") for text in (item.question, item.answer)]
    texts.append(" ".join(map(str, range(classroom.LARGEST_NUMBER + 1))))
    words = sorted({word for text in texts for word, _ in splitter.pre_tokenize_str(text)})
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(MARKERS + words)}, MARKERS[UNKNOWN]))
    tokenizer.normalizer = normalizers.Replace(Regex(r"\s+"), " ")
    tokenizer.pre_tokenizer = splitter
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(MARKERS)
    return tokenizer


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=2) + "\n")


def write_tokenizer(folder: Path, tokenizer: Tokenizer) -> None:
    write_atomically(folder / "tokenizer.json", tokenizer.to_str(pretty=True))
    write_atomically(folder / "chat_template.jinja", CHAT_TEMPLATE)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": MARKERS[END], "unk_token": MARKERS[UNKNOWN]}
    _write_json(folder / "tokenizer_config.json", config)


def write_nemotron(folder: Path, network: Network, notes: dict[str, Any]) -> None:
    arch = network.arch
    tensors = {
        name.replace("model.", "encoder.").replace("lm_head.", "diffusion_head."): tensor.detach().cpu().bfloat16()
        for name, tensor in unfuse(network).items()
    }
    write_atomically(folder / "model.safetensors", save(tensors))
    config = {
        "architectures": ["NemotronLabsDiffusionModel"],
        "model_type": "nemotron_labs_diffusion",
        "num_hidden_layers": arch.layers,
        "hidden_size": arch.hidden,
        "intermediate_size": arch.intermediate,
        "num_attention_heads": arch.heads,
        "num_key_value_heads": arch.kv_heads,
        "head_dim": arch.head_dim,
        "vocab_size": arch.vocab,
        "max_position_embeddings": arch.context,
        "rms_norm_eps": arch.norm_eps,
        "rope_parameters": arch.rope,
        "tie_word_embeddings": False,
        "block_size": 32,
        "mask_token_id": MASK,
        "eos_token_id": END,
        "classroom": notes,
    }
    _write_json(folder / "config.json", config)


def write_setdlm(folder: Path, network: Network, notes: dict[str, Any]) -> None:
    stored = network.to("cpu", torch.float32)
    tensors = {f"backbone.model.{name}": tensor.detach() for name, tensor in unfuse(stored).items()}
    content = io.BytesIO()
    torch.save(tensors, content)
    write_atomically(folder / "pytorch_model.bin", content.getvalue())
    config = {
        "architectures": ["SetDLM"],
        "model_type": "bd3lm",
        "length": network.arch.context,
        "vocab_size": network.arch.vocab,
        "mask_token_id": MASK,
        "eos_token_id": END,
        "noise_config": {"desired_block_size": 8},
        "classroom": notes,
    }
    _write_json(folder / "config.json", config)
