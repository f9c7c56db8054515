"""Find a model's size from its config alone: transformers builds it with no weights, and one call is watched.

`python -m decoding.costs.shapes CONFIG` prints the size, so that the page can do this outside its server's process.
"""

import json
import sys
from pathlib import Path

import torch

from decoding.assets import asset
from decoding.core.cost import ModelSize
from decoding.errors import ExplorerError, InputError, UnsupportedError, unknown_name
from decoding.files import Json
from decoding.models import hub
from decoding.models.catalog import CATALOG
from decoding.models.causal import own_architecture, stated_context
from decoding.models.checkpoint import read_json
from decoding.models.configs import asking_transformers, stock_config, trusts_remote_code
from decoding.models.families import NEMOTRON_TYPE, explain_config_errors
from decoding.models.locating import is_hub_id
from decoding.network.architecture import Architecture
from decoding.network.shapes import SHAPES
from decoding.network.survey import survey

BITS_BY_METHOD = {"fp8": 8, "fbgemm_fp8": 8, "eetq": 8, "mxfp4": 4}


def _weight_bits(quantization: Json) -> int:
    """Return the bits of a weight. Each quantisation library states them in its own way in `quantization_config`."""
    candidates = [quantization.get("bits")]
    if quantization.get("load_in_4bit"):
        candidates.append(4)
    if quantization.get("load_in_8bit"):
        candidates.append(8)
    groups = [group.get("weights") or {} for group in (quantization.get("config_groups") or {}).values()]
    candidates.append(max((group.get("num_bits", 0) for group in groups), default=None))
    candidates.append(BITS_BY_METHOD.get(quantization.get("quant_method", "")))
    for bits in candidates:
        if isinstance(bits, int) and 0 < bits <= 16:
            return bits
    raise InputError("This model's quantization_config does not say how many bits a weight has, so it is not priced.")


def size_from_config(path: Path) -> ModelSize:
    """Return the size of the model that a config.json describes, with the bits that it is quantised to."""
    saved = read_json(path)
    with explain_config_errors(path):
        quantization = saved.get("quantization_config")
        bits = _weight_bits(quantization) if quantization else 0
        if saved.get("model_type") == NEMOTRON_TYPE:  # There is no class for it in transformers.
            return Architecture.from_config(saved | {"quantization_config": None}).size._replace(weight_bits=bits)
    config = stock_config(path)
    with asking_transformers(f"the model of {path.name}") as transformers, torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(
            config, dtype=torch.bfloat16, attn_implementation="eager", trust_remote_code=trusts_remote_code()
        )
    try:
        with asking_transformers("that call"):
            size = survey(model.eval())
    except ExplorerError as error:
        raise InputError(
            f"A model of the type {config.model_type} cannot be priced, because one of its calls could not be watched "
            f"without its weights. {error}"
        ) from None
    context = stated_context(config.get_text_config(decoder=True))
    return size._replace(weight_bits=bits, context=context or 0)


def _locate(source: str) -> tuple[str, Architecture | Path]:
    """Return a name to show, and either a known shape or the path of a config.

    `source` is a short name, a folder, a config.json or a Hub id.
    """
    known = next((name for name, entry in CATALOG.items() if entry.repo == source), source)
    path = Path(source).expanduser()
    entry = CATALOG.get(source)
    if known in SHAPES:
        return source, SHAPES[known]
    if entry and not entry.repo:
        return source, asset("models", str(entry.shipped), "config.json")
    if path.is_dir():
        return path.resolve().name, path / "config.json"
    if path.exists():
        has_own_name = path.is_file() and path.name != "config.json"
        name = path.stem if has_own_name else path.resolve().parent.name
        return name, path
    if entry or is_hub_id(source):
        return source, hub.download_config(str(entry.repo) if entry else source)
    raise unknown_name("model", source, [*SHAPES, "a Hub id", "a folder with a config.json"])


def find_size(source: str) -> tuple[str, ModelSize]:
    """Return a name to show and the size of any model that `_locate` finds."""
    name, found = _locate(source)
    return name, found.size if isinstance(found, Architecture) else size_from_config(found)


def find_shape(source: str) -> tuple[str, Architecture]:
    """Return a name to show and a model's architecture, for timing random weights. Only our own engines do that."""
    name, found = _locate(source)
    if isinstance(found, Architecture):
        return name, found
    # The weights will be random, so it does not matter whether the real ones are quantised.
    saved = read_json(found)
    if saved.get("model_type") == NEMOTRON_TYPE:
        return name, Architecture.from_config(saved | {"quantization_config": None})
    config = stock_config(found)
    config.quantization_config = None
    try:
        return name, own_architecture(config, within_one_window=True)
    except UnsupportedError as error:
        raise InputError(f"{error} Profile a Llama of a like size: a file of costs serves any model.") from None


if __name__ == "__main__":
    try:
        print(json.dumps({"size": size_from_config(Path(sys.argv[1]))._asdict()}))
    except ExplorerError as error:
        print(json.dumps({"error": str(error)}))
