"""Read Nemotron's optional LoRA, which is stored in PEFT's format and acts on proposal rows alone.

It is not one of our drafters (see drafters.py). The model has masks of its own, and drafts with or without this LoRA.
"""

from pathlib import Path

from decoding.models.checkpoint import read_json, read_tensor_file, require_shapes
from decoding.models.drafters import Base
from decoding.network.transformer import Drafter

PROPOSAL_LORA_FOLDER = "linear_spec_lora"
"""The released checkpoints keep the LoRA in this subfolder."""


def load_proposal_lora(folder: Path, base: Base) -> Drafter:
    """Return the LoRA in the form that engines take, which is a `Drafter` with no mask embeddings and no head."""
    config = read_json(folder / "adapter_config.json")
    tensors = read_tensor_file(folder / "adapter_model.safetensors")
    rank = config["r"]
    outputs, inputs = base.lora_shapes()[0]["out"]
    stems = [f"base_model.model.encoder.layers.{index}.self_attn.o_proj.lora_" for index in range(len(base.layers))]
    expected: dict[str, tuple[int, ...]] = {}
    for stem in stems:
        expected |= {f"{stem}A.weight": (rank, inputs), f"{stem}B.weight": (outputs, rank)}
    require_shapes(tensors, expected, "The adapter")
    scale = config["lora_alpha"] / rank
    pairs = [(tensors[f"{stem}A.weight"].float(), tensors[f"{stem}B.weight"].float() * scale) for stem in stems]
    return Drafter([{"out": pair} for pair in pairs])
