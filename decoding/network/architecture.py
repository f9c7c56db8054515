"""The shape of a Llama-style decoder, which covers Nemotron, Qwen3 (SetDLM) and SmolLM2."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch

from decoding.errors import LoadError


@dataclass(frozen=True)
class Architecture:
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

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Architecture":
        """Read a transformers `config.json`, refusing features that the engines do not compute."""
        unsupported = [key for key in ("attention_bias", "mlp_bias") if config.get(key)]
        if config.get("sliding_window") and config.get("use_sliding_window", True):
            unsupported.append("sliding_window")
        if config.get("hidden_act", "silu") != "silu":
            unsupported.append("hidden_act")
        if config.get("quantization_config"):
            unsupported.append("quantization_config")
        if unsupported:
            raise LoadError(f"config.json sets {', '.join(unsupported)}, which is not supported. Choose another model.")
        rope = {"rope_theta": config.get("rope_theta", 10000.0)}
        rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
        heads = config["num_attention_heads"]
        return cls(
            layers=config["num_hidden_layers"],
            hidden=config["hidden_size"],
            intermediate=config["intermediate_size"],
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_dim=config.get("head_dim") or config["hidden_size"] // heads,
            vocab=config["vocab_size"],
            context=config["max_position_embeddings"],
            norm_eps=config["rms_norm_eps"],
            rope=rope,
            qk_norm=config.get("model_type") == "qwen3",
            tied_head=bool(config.get("tie_word_embeddings")),
        )

    def projection_shapes(self) -> dict[str, tuple[int, int]]:
        """[out, in] of a layer's four products; q, k, v are fused, and so are gate and up."""
        return {
            "qkv": ((self.heads + 2 * self.kv_heads) * self.head_dim, self.hidden),
            "out": (self.hidden, self.heads * self.head_dim),
            "gate_up": (2 * self.intermediate, self.hidden),
            "down": (self.hidden, self.intermediate),
        }

    @property
    def weights_read(self) -> int:
        """How many weights one call reads: every projection and the head, but only a few rows of the embedding."""
        return self.layers * sum(a * b for a, b in self.projection_shapes().values()) + self.vocab * self.hidden

    def rotary_frequencies(self) -> torch.Tensor:
        """Always float32: rounding these to BF16 shifts every far position."""
        rope, theta = self.rope, float(self.rope["rope_theta"])
        pairs = torch.arange(self.head_dim // 2, dtype=torch.float32, device="cpu")
        frequencies: torch.Tensor = 1.0 / theta ** (2 * pairs / self.head_dim)
        kind = rope.get("rope_type", rope.get("type", "default"))
        if kind == "default":
            return frequencies
        # Unequal mscale values would also scale cos and sin, which no supported checkpoint asks for.
        if kind != "yarn" or not rope.get("mscale") or rope["mscale"] != rope.get("mscale_all_dim"):
            raise LoadError(f"This model's rotary scaling ('{kind}') is not supported. Choose another model.")

        def pair_with(turns: float) -> float:
            wavelength = rope["original_max_position_embeddings"] / (2 * math.pi * turns)
            return self.head_dim * math.log(wavelength) / (2 * math.log(theta))

        low = max(math.floor(pair_with(rope.get("beta_fast", 32))), 0)
        high = min(math.ceil(pair_with(rope.get("beta_slow", 1))), self.head_dim - 1)
        stretched = ((pairs - low) / max(high - low, 1e-3)).clamp(0, 1)
        return torch.lerp(frequencies, frequencies / rope["factor"], stretched)

    @property
    def query_scaling(self) -> tuple[float, int]:
        """(beta, period): Nemotron multiplies queries by 1 + beta * ln(1 + position // period)."""
        return float(self.rope.get("llama_4_scaling_beta") or 0), self.rope.get("original_max_position_embeddings", 1)
