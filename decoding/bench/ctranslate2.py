"""CTranslate2 as a baseline. Its wheels choose their instruction set when they run, so they suit any processor."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from decoding.errors import InputError
from decoding.models.model import Model

PRECISIONS = {"ctranslate2": "float32", "ctranslate2-int8": "int8"}


def ctranslate2_decoder(model: Model, folder: Path, name: str) -> Callable[[list[int], int], tuple[list[int], float]]:
    """From (prompt ids, cap) to (new ids, seconds), on as many threads as our engines get."""
    try:
        import ctranslate2
    except ImportError:
        raise InputError(f"The {name} baseline needs its library. Run `pip install ctranslate2`.") from None
    from transformers import AutoTokenizer

    device, _, index = model.engine.device.partition(":")
    with tempfile.TemporaryDirectory() as converted:
        ctranslate2.converters.TransformersConverter(str(folder)).convert(converted, force=True)
        generator = ctranslate2.Generator(
            converted,
            device,
            device_index=int(index or 0),
            compute_type=PRECISIONS[name],
            intra_threads=torch.get_num_threads(),
        )
    spell, stops = AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens, [marker[0] for marker in model.stops]

    def decode(ids: list[int], cap: int) -> tuple[list[int], float]:
        prompt, started = spell(ids), time.perf_counter()
        (result,) = generator.generate_batch(
            [prompt], max_length=cap, end_token=stops, return_end_token=True, include_prompt_in_result=False
        )
        return result.sequences_ids[0][:cap], time.perf_counter() - started

    return decode
