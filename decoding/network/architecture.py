"""An architecture is the shape of a Llama-style decoder: Nemotron, Llama, Mistral, Qwen2, Qwen3 (SetDLM) or SmolLM2."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from decoding.core.cost import ModelSize
from decoding.errors import UnsupportedError

# "longrope" is absent because its frequencies change with the text's length. "dynamic" only does past the context.
ROTARY_SCALINGS = ("default", "linear", "dynamic", "yarn", "llama3")


@dataclass(frozen=True)
class Architecture:
    """These are the sizes and options of a config.json that our own engines need."""

    layers: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    head_dim: int
    vocab: int
    context: int
    norm_eps: float
    rope: dict[str, Any] = field(default_factory=dict)
    qk_norm: bool = False
    tied_head: bool = False
    qkv_bias: bool = False

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Architecture":
        """Read a config as transformers completes it, and refuse what our own engines do not compute."""
        unsupported = [key for key in ("attention_bias", "mlp_bias", "quantization_config") if config.get(key)]
        rope = {"rope_theta": config.get("rope_theta", 10000.0)}
        rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
        if (scaling := rope.get("rope_type", rope.get("type", "default"))) not in ROTARY_SCALINGS:
            unsupported.append(f"the rotary scaling '{scaling}'")
        if (rope.get("partial_rotary_factor") or config.get("partial_rotary_factor") or 1) != 1:
            unsupported.append("partial_rotary_factor")
        usual = {"hidden_act": "silu", "is_causal": True}
        unsupported += [key for key, value in usual.items() if config.get(key, value) != value]
        if unsupported:
            raise UnsupportedError(f"config.json sets {', '.join(unsupported)}, which our own engines do not compute.")
        heads, context = config["num_attention_heads"], config["max_position_embeddings"]
        if scaling in ("yarn", "llama3"):
            rope.setdefault("original_max_position_embeddings", context)
        # No text that fits in one window can tell a sliding window from full attention.
        layer_types = config.get("layer_types")
        if not layer_types or "sliding_attention" in layer_types:
            context = min(context, config.get("sliding_window") or context)
        return cls(
            layers=config["num_hidden_layers"],
            hidden=config["hidden_size"],
            intermediate=config["intermediate_size"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_dim=config.get("head_dim") or config["hidden_size"] // heads,
            vocab=config["vocab_size"],
            context=context,
            norm_eps=config["rms_norm_eps"],
            rope=rope,
            qk_norm=config.get("model_type") == "qwen3",
            tied_head=bool(config.get("tie_word_embeddings")),
            qkv_bias=config.get("model_type") == "qwen2",
        )

    def projection_shapes(self) -> dict[str, tuple[int, int]]:
        """Return [out, in] of a layer's four projections. q, k and v are stacked, and so are gate and up."""
        return {
            "qkv": ((self.heads + 2 * self.kv_heads) * self.head_dim, self.hidden),
            "out": (self.hidden, self.heads * self.head_dim),
            "gate_up": (2 * self.intermediate, self.hidden),
            "down": (self.hidden, self.intermediate),
        }

    @property
    def weights_read(self) -> int:
        """Count the weights that one call reads: every projection and the output matrix, but not the embedding."""
        return self.layers * sum(a * b for a, b in self.projection_shapes().values()) + self.vocab * self.hidden

    def vector_sizes(self) -> dict[str, int]:
        """Return the lengths of a layer's norms and bias."""
        sizes = {"attention_norm": self.hidden, "mlp_norm": self.hidden}
        if self.qkv_bias:
            sizes["qkv_bias"] = self.projection_shapes()["qkv"][0]
        if self.qk_norm:
            sizes |= {"q_norm": self.head_dim, "k_norm": self.head_dim}
        return sizes

    @property
    def size(self) -> ModelSize:
        vectors = self.layers * sum(self.vector_sizes().values()) + self.hidden
        parameters = self.weights_read + vectors + (0 if self.tied_head else self.vocab * self.hidden)
        widths = self.heads * self.head_dim, self.kv_heads * self.head_dim
        return ModelSize(self.layers, parameters, self.weights_read, *widths, context=self.context)

    @cached_property
    def rotary(self) -> tuple[torch.Tensor, float]:
        """Return the rotary frequencies [head_dim / 2], and the factor on cos and sin.

        The frequencies are always in float32, since BF16 would shift far positions.
        """
        kind = self.rope.get("rope_type", self.rope.get("type", "default"))
        if kind == "default":
            pairs = torch.arange(self.head_dim // 2, dtype=torch.float32, device="cpu")
            return 1.0 / float(self.rope["rope_theta"]) ** (2 * pairs / self.head_dim), 1.0
        from transformers import LlamaConfig
        from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

        rope = {key: value for key, value in self.rope.items() if key not in ("type", "llama_4_scaling_beta")}
        config = LlamaConfig(
            head_dim=self.head_dim, max_position_embeddings=self.context, rope_parameters=rope | {"rope_type": kind}
        )
        frequencies, factor = ROPE_INIT_FUNCTIONS[kind](config, "cpu")
        return frequencies, float(factor)

    @property
    def query_scaling(self) -> tuple[float, int]:
        """Return (beta, period). Nemotron multiplies its queries by 1 + beta * ln(1 + position // period)."""
        return float(self.rope.get("llama_4_scaling_beta") or 0), self.rope.get("original_max_position_embeddings", 1)
