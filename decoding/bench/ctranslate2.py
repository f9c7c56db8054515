"""Run CTranslate2 as a baseline. Its wheels choose their instruction set when they run, so they suit any processor."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch

from decoding.errors import InputError
from decoding.models.model import Model

PRECISIONS = {"ctranslate2": "float32", "ctranslate2-int8": "int8"}


Decode = Callable[[list[int], int], tuple[list[int], float, int]]
"""A decoder takes a prompt's ids and a cap on new tokens. It returns the new tokens, its seconds and its calls."""


def ctranslate2_decoder(model: Model, name: str) -> tuple[Decode, str]:
    """Return a decoder that has as many threads as our engines get, and a description of its build."""
    try:
        import ctranslate2
    except ImportError:
        raise InputError(f"The {name} baseline needs its library. Run `pip install ctranslate2`.") from None
    from transformers import AutoTokenizer

    device, _, index = model.engine.device.partition(":")
    with tempfile.TemporaryDirectory() as converted:
        try:
            ctranslate2.converters.TransformersConverter(str(model.folder)).convert(converted, force=True)
        except (NotImplementedError, ValueError) as error:
            raise InputError(f"CTranslate2 cannot run {model.name} ({error}). Leave it out of --baselines.") from None
        generator = ctranslate2.Generator(
            converted,
            device,
            device_index=int(index or 0),
            compute_type=PRECISIONS[name],
            intra_threads=torch.get_num_threads(),
        )
        build = f"{ctranslate2.__version__}; {generator.compute_type}; {_chosen_instructions(converted)}"
    tokenizer = AutoTokenizer.from_pretrained(str(model.folder))
    stops = [marker[0] for marker in model.stops]

    def decode(ids: list[int], cap: int) -> tuple[list[int], float, int]:
        prompt = tokenizer.convert_ids_to_tokens(ids)  # CTranslate2 takes tokens by name.
        started = time.perf_counter()
        (result,) = generator.generate_batch(
            [prompt], max_length=cap, end_token=stops, return_end_token=True, include_prompt_in_result=False
        )
        tokens = result.sequences_ids[0][:cap]
        return tokens, time.perf_counter() - started, len(tokens)

    return decode, build


def _chosen_instructions(converted: str) -> str:
    """Return the instruction set that CTranslate2 chose. Only its C++ log says, once a process, so one is started."""
    load = [sys.executable, "-c", "import sys, ctranslate2; ctranslate2.Generator(sys.argv[1])", converted]
    log = subprocess.run(load, env=os.environ | {"CT2_VERBOSE": "1"}, capture_output=True, text=True).stderr
    return "; ".join(re.findall(r" - ((?:Selected ISA|S?GEMM\w* backend): \w+)", log)) or "instructions unknown"
