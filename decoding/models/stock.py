"""Convert a network to a stock transformers model, which is the tests' reference and a baseline for benchmarks."""

from typing import Any

import torch

from decoding.models.checkpoint import unfuse
from decoding.network.transformer import Network


def stock_model(network: Network) -> Any:
    """Return the same model in transformers' classes, on the network's device and in its dtype."""
    import transformers

    arch = network.arch
    if arch.qk_norm:
        kind = "Qwen3"
    elif arch.qkv_bias:
        kind = "Qwen2"
    elif arch.query_scaling[0]:
        kind = "Ministral3"
    else:
        kind = "Llama"
    config = getattr(transformers, f"{kind}Config")(
        num_hidden_layers=arch.layers,
        hidden_size=arch.hidden,
        intermediate_size=arch.intermediate,
        num_attention_heads=arch.heads,
        num_key_value_heads=arch.kv_heads,
        head_dim=arch.head_dim,
        vocab_size=arch.vocab,
        max_position_embeddings=arch.context,
        rms_norm_eps=arch.norm_eps,
        rope_parameters={"rope_type": "default"} | arch.rope,
        tie_word_embeddings=False,
        bos_token_id=None,
        eos_token_id=None,
        pad_token_id=None,
    )
    with torch.device("meta"):
        model = getattr(transformers, f"{kind}ForCausalLM")(config)
    model.load_state_dict(unfuse(network), assign=True)
    model.model.rotary_emb = type(model.model.rotary_emb)(config).to(network.norm.device)
    return model.eval().requires_grad_(False)
