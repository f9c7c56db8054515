"""Tell the user of a model's own generation settings, which transformers would obey and no lane does."""

from pathlib import Path
from typing import Any

from decoding.models.checkpoint import read_json

NEUTRAL: dict[str, object] = {
    "do_sample": False, "temperature": 1, "top_k": 50, "top_p": 1, "min_p": 0, "top_h": None, "typical_p": 1,
    "epsilon_cutoff": 0, "eta_cutoff": 0, "repetition_penalty": 1, "encoder_repetition_penalty": 1,
    "no_repeat_ngram_size": 0, "encoder_no_repeat_ngram_size": 0, "min_length": 0, "min_new_tokens": 0,
    "exponential_decay_length_penalty": None, "max_time": None, "stop_strings": [], "bad_words_ids": [],
    "suppress_tokens": [], "begin_suppress_tokens": [], "sequence_bias": [], "forced_bos_token_id": None,
    "forced_eos_token_id": None, "force_words_ids": [], "constraints": [], "guidance_scale": 1, "token_healing": False,
    "watermarking_config": None, "num_beams": 1, "num_beam_groups": 1, "diversity_penalty": 0, "penalty_alpha": 0,
    "dola_layers": None,
}  # fmt: skip
"""These settings change which tokens are chosen. Each has the value that changes nothing."""


def saved_generation_config(folder: Path) -> dict[str, Any]:
    path = folder / "generation_config.json"
    return read_json(path) if path.exists() else {}


def ignored_settings_notice(folder: Path, config: dict[str, Any]) -> str | None:
    """Return a sentence that names the stored settings which would change the tokens, if there are any.

    Older folders keep these settings in config.json, or in the part of it that describes the text model.
    """
    parts = [config.get(name) for name in ("decoder", "generator", "text_config")]
    places = [*(part for part in parts if isinstance(part, dict)), config, saved_generation_config(folder)]
    stored: dict[str, object] = {}
    for place in places:
        stored |= {name: place[name] for name in NEUTRAL if place.get(name) is not None}
    ignored = [f"{name} = {value}"[:60] for name, value in stored.items() if value != NEUTRAL[name]]
    if not ignored:
        return None
    return f"The model's own generation settings ({', '.join(ignored)}) are not applied: only the race's are."
