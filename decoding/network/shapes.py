"""These are the shapes of some known models, for timing and projecting without their weights."""

from dataclasses import replace

from decoding.errors import unknown_name
from decoding.network.architecture import Architecture

_YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e6,
    "factor": 16.0,
    "original_max_position_embeddings": 16384,
    "beta_fast": 32.0,
    "beta_slow": 1.0,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "llama_4_scaling_beta": 0.1,
}
# The columns are layers, hidden, intermediate, heads, kv_heads, head_dim, vocab, context, norm_eps and rope.
_NEMOTRON_3B = Architecture(26, 3072, 9216, 32, 8, 128, 131072, 262144, 1e-5, _YARN)
_LLAMA_8B = Architecture(32, 4096, 14336, 32, 8, 128, 128256, 131072, 1e-5, {"rope_theta": 5e5})
SHAPES = {
    "nemotron-3b": _NEMOTRON_3B,
    "nemotron-8b": replace(_NEMOTRON_3B, layers=34, hidden=4096, intermediate=14336),
    "smollm2-135m": Architecture(30, 576, 1536, 9, 3, 64, 49152, 8192, 1e-5, {"rope_theta": 1e5}, tied_head=True),
    "smollm2-1.7b": Architecture(24, 2048, 8192, 32, 32, 64, 49152, 8192, 1e-5, {"rope_theta": 1.3e5}, tied_head=True),
    "llama-2-7b": replace(_LLAMA_8B, intermediate=11008, kv_heads=32, vocab=32000, context=4096),
    "llama-3.1-8b": _LLAMA_8B,
    "llama-3.1-70b": replace(_LLAMA_8B, layers=80, hidden=8192, intermediate=28672, heads=64),
    "tiny": replace(_NEMOTRON_3B, layers=2, hidden=64, intermediate=128, heads=4, kv_heads=2, head_dim=32, vocab=384),
}


def shape_named(name: str) -> Architecture:
    if name not in SHAPES:
        raise unknown_name("shape", name, SHAPES)
    return SHAPES[name]
