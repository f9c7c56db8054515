"""Other libraries' decoders, timed in the same run as ours. Greedy only."""

import time
from collections.abc import Sequence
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

LOOKUP_TOKENS = 10  # transformers' documented example


class Peer(NamedTuple):
    decode: Baseline
    """Warmed up."""
    build: str
    """Its version, and the processor's instructions that it uses: its speed means little without them."""


def make_peers(
    names: Sequence[str], model: Model, folder: Path, llama_server: str | None, llama_log: Path | None
) -> dict[str, Peer]:
    for name in names:
        if name not in OTHER_LIBRARIES:
            raise unknown_name("baseline", name, OTHER_LIBRARIES)
    if names and model.layout.name != "adapted":
        raise InputError(f"Other libraries cannot load {model.name} without remote code. Leave --baselines out.")
    if "llama.cpp" in names and not llama_server:
        raise InputError("The llama.cpp baseline needs --llama-server, the address of a server running this model.")
    peers: dict[str, Peer] = {}
    stock = None
    for name in names:
        if name == "llama.cpp":
            server = LlamaServer(str(llama_server))
            peers[name] = Peer(_self_timed(model, server.decode), server.build(llama_log))
        elif name in PRECISIONS:
            decode, build = ctranslate2_decoder(model, folder, name)
            peers[name] = Peer(_self_timed(model, decode), build)
        else:
            from transformers import AutoModelForCausalLM, GenerationConfig, __version__

            dtype = "float32" if model.engine.dtype == "int8" else model.engine.dtype  # it has no int8 of this kind
            stock = stock or AutoModelForCausalLM.from_pretrained(folder, dtype=DTYPES[dtype])
            # The model's own settings, such as Qwen2.5's repetition penalty, would make it write another text.
            stops = [marker[0] for marker in model.stops]
            stock.generation_config = GenerationConfig(eos_token_id=stops or None, pad_token_id=next(iter(stops), 0))
            options = {"prompt_lookup_num_tokens": LOOKUP_TOKENS} if name == "prompt-lookup" else {}
            build = f"{__version__}; torch {torch.__version__} with {torch.backends.cpu.get_cpu_capability()}; {dtype}"
            peers[name] = Peer(_transformers(model, stock.to(model.engine.device), options), build)
    return peers


def _run(model: Model, tokens: list[int], nfe: int, seconds: float, model_seconds: float, rows: list[int]) -> Run:
    stopped = any(tokens[-1:] == list(marker) for marker in model.stops)
    return Run(
        tokens, model.tokenizer.decode(tokens), nfe, seconds, model_seconds, rows, "eos" if stopped else "length"
    )


def _transformers(model: Model, stock: Any, options: dict[str, int]) -> Baseline:
    @without_cudnn_attention()  # the same favour as our engines get
    def generate(ids: list[int], cap: int) -> Run:
        rows: list[int] = []
        inside = 0.0

        def enter(module: Any, args: Any, keywords: dict[str, Any]) -> None:
            nonlocal inside
            rows.append(keywords["input_ids"].shape[1])
            inside -= time.perf_counter()

        def leave(*_: Any) -> None:
            nonlocal inside
            inside += time.perf_counter()

        prompt = torch.tensor([ids], device=stock.device)
        with stock.register_forward_pre_hook(enter, with_kwargs=True), stock.register_forward_hook(leave):
            started = time.perf_counter()
            output = stock.generate(
                prompt, attention_mask=torch.ones_like(prompt), do_sample=False, max_new_tokens=cap, **options
            )
            tokens = output[0, len(ids) :][:cap].tolist()
            seconds = time.perf_counter() - started
        return _run(model, tokens, len(rows), seconds, inside, rows)

    generate(model.prompt_ids("Count: one, two, one, two", 8), 8)
    return lambda ids, settings: generate(ids, settings.max_new_tokens)


def _self_timed(model: Model, decode: Decode) -> Baseline:
    """For a library that gives its own time and calls, but does not say how long its model took."""

    def generate(ids: list[int], settings: LaneSettings) -> Run:
        tokens, seconds, calls = decode(ids, settings.max_new_tokens)
        return _run(model, tokens, calls, seconds, seconds, [len(ids), 1])

    decode(model.prompt_ids("Count: one, two, one, two", 8), 8)
    return generate
