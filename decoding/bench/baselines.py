"""Other libraries' decoders, timed in the same run as ours. Greedy only."""

import time
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import torch

from decoding.bench.ctranslate2 import PRECISIONS, Decode, ctranslate2_decoder
from decoding.bench.experiment import Baseline
from decoding.bench.llama_cpp import LlamaServer
from decoding.core.settings import LaneSettings
from decoding.engines.hardware import DTYPES
from decoding.errors import InputError, unknown_name
from decoding.models.model import Model
from decoding.network.transformer import without_cudnn_attention
from decoding.races.runner import Run
from decoding.schedules.registry import OTHER_LIBRARIES
from decoding.traces.schema import StopReason

LOOKUP_TOKENS = 10  # transformers' documented example


class Peer(NamedTuple):
    decode: Baseline
    """Warmed up."""
    build: str
    """Its version, and the processor's instructions that it uses: its speed means little without them."""


def make_peers(names: Sequence[str], model: Model, llama_server: str | None, llama_log: Path | None) -> dict[str, Peer]:
    for name in names:
        if name not in OTHER_LIBRARIES:
            raise unknown_name("baseline", name, OTHER_LIBRARIES)
    if names and model.layout.name != "adapted":
        raise InputError(f"Other libraries cannot load {model.name} without remote code. Leave --baselines out.")
    if "llama.cpp" in names and not llama_server:
        raise InputError("The llama.cpp baseline needs --llama-server, the address of a server running this model.")
    decode: Decode
    peers, stock = {}, cache(partial(_stock_model, model))
    for name in names:
        if name == "llama.cpp":
            server = LlamaServer(str(llama_server))
            decode, build = server.decode, server.build(llama_log)
        else:
            decode, build = ctranslate2_decoder(model, name) if name in PRECISIONS else _transformers(stock(), name)
        decode(model.prompt_ids("Count: one, two, one, two", 8), 8)
        peers[name] = Peer(partial(_run, model, decode), build)
    return peers


def _run(model: Model, decode: Decode, ids: list[int], settings: LaneSettings) -> Run:
    """A peer gives its own time and calls. All of that time counts as its model's."""
    tokens, seconds, calls = decode(ids, settings.max_new_tokens)
    reason: StopReason = "eos" if any(tokens[-1:] == list(marker) for marker in model.stops) else "length"
    return Run(tokens, model.tokenizer.decode(tokens), calls, seconds, seconds, [len(ids), 1], reason)


def _stock_model(model: Model) -> Any:
    from transformers import AutoModelForCausalLM, GenerationConfig

    dtype = "float32" if model.engine.dtype == "int8" else model.engine.dtype  # it has no int8 of this kind
    stock: Any = AutoModelForCausalLM.from_pretrained(str(model.folder), dtype=DTYPES[dtype])
    # The model's own settings, such as Qwen2.5's repetition penalty, would make it write another text.
    stops = [marker[0] for marker in model.stops]
    stock.generation_config = GenerationConfig(eos_token_id=stops or None, pad_token_id=next(iter(stops), 0))
    return stock.to(model.engine.device)


def _transformers(stock: Any, name: str) -> tuple[Decode, str]:
    options = {"do_sample": False} | ({"prompt_lookup_num_tokens": LOOKUP_TOKENS} if name == "prompt-lookup" else {})

    @without_cudnn_attention()  # the same favour as our engines get
    def decode(ids: list[int], cap: int) -> tuple[list[int], float, int]:
        prompt, calls = torch.tensor([ids], device=stock.device), list[None]()
        with stock.register_forward_hook(lambda *_: calls.append(None)):
            started = time.perf_counter()
            output = stock.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=cap, **options)
            return output[0, len(ids) :][:cap].tolist(), time.perf_counter() - started, len(calls)

    instructions, dtype = torch.backends.cpu.get_cpu_capability(), str(stock.dtype).removeprefix("torch.")
    return decode, f"{version('transformers')}; torch {torch.__version__} with {instructions}; {dtype}"
