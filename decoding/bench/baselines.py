"""Set up other libraries' decoders, to be timed in the same run as ours. They decode only greedily."""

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

LOOKUP_TOKENS = 10  # This is the value in transformers' documented example.
WARM_UP_PROMPT = "Count: one, two, one, two"
WARM_UP_TOKENS = 8


class Peer(NamedTuple):
    """A peer is another library's decoder, loaded and warmed up."""

    decode: Baseline
    build: str
    """This gives its version and the processor's instructions that it uses. Its speed means little without them."""


def make_peers(names: Sequence[str], model: Model, llama_server: str | None, llama_log: Path | None) -> dict[str, Peer]:
    """Load the same model into each of the libraries `names`. For llama.cpp, connect to the user's own server."""
    for name in names:
        if name not in OTHER_LIBRARIES:
            raise unknown_name("baseline", name, OTHER_LIBRARIES)
    if names and model.layout.name != "adapted":
        raise InputError(f"Other libraries cannot load {model.name} without remote code. Leave --baselines out.")
    if "llama.cpp" in names and not llama_server:
        raise InputError("The llama.cpp baseline needs --llama-server, the address of a server running this model.")
    decode: Decode
    peers = {}
    load_stock_model = cache(partial(_stock_model, model))  # Two of the baselines share it.
    for name in names:
        if name == "llama.cpp":
            server = LlamaServer(str(llama_server))
            decode, build = server.decode, server.build(llama_log)
        elif name in PRECISIONS:
            decode, build = ctranslate2_decoder(model, name)
        else:
            decode, build = _transformers_decoder(load_stock_model(), name)
        decode(model.prompt_ids(WARM_UP_PROMPT, WARM_UP_TOKENS), WARM_UP_TOKENS)
        peers[name] = Peer(partial(_run, model, decode), build)
    return peers


def _run(model: Model, decode: Decode, ids: list[int], settings: LaneSettings) -> Run:
    """Run a peer, which reports its own time and calls. All of that time counts as its model's."""
    tokens, seconds, calls = decode(ids, settings.max_new_tokens)
    reason: StopReason = "eos" if any(tokens[-1:] == list(marker) for marker in model.stops) else "length"
    text = model.tokenizer.decode(tokens)
    return Run(tokens, text, nfe=calls, seconds=seconds, model_seconds=seconds, rows=[len(ids), 1], stop_reason=reason)


def _stock_model(model: Model) -> Any:
    from transformers import AutoModelForCausalLM, GenerationConfig

    dtype = "float32" if model.engine.dtype == "int8" else model.engine.dtype  # transformers has no int8 like ours.
    stock: Any = AutoModelForCausalLM.from_pretrained(str(model.folder), dtype=DTYPES[dtype])
    # The model's own settings, such as Qwen2.5's repetition penalty, would make it write another text.
    stops = [marker[0] for marker in model.stops]
    stock.generation_config = GenerationConfig(eos_token_id=stops or None, pad_token_id=stops[0] if stops else 0)
    return stock.to(model.engine.device)


def _transformers_decoder(stock: Any, name: str) -> tuple[Decode, str]:
    """Return a decoder that calls transformers' `generate`, and a description of its build."""
    options: dict[str, object] = {"do_sample": False}
    if name == "prompt-lookup":
        options["prompt_lookup_num_tokens"] = LOOKUP_TOKENS

    @without_cudnn_attention()  # Our engines get the same favour.
    def decode(ids: list[int], cap: int) -> tuple[list[int], float, int]:
        prompt = torch.tensor([ids], device=stock.device)  # [1, prompt tokens]
        calls = 0

        def count_call(*_: object) -> None:
            nonlocal calls
            calls += 1

        with stock.register_forward_hook(count_call):
            started = time.perf_counter()
            output = stock.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=cap, **options)
            tokens = output[0, len(ids) :][:cap].tolist()
            return tokens, time.perf_counter() - started, calls

    instructions = torch.backends.cpu.get_cpu_capability()
    dtype = str(stock.dtype).removeprefix("torch.")
    return decode, f"{version('transformers')}; torch {torch.__version__} with {instructions}; {dtype}"
