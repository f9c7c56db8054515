"""Compare the tiny checkpoints, on every engine, with outputs that were recorded from the upstream decoders."""

import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

import decoding
from decoding import generate
from decoding.core.cache import CallSize
from decoding.core.layout import Request
from decoding.core.rows import Rows
from decoding.network.shapes import SHAPES
from tests.conftest import NEMOTRON, SETDLM

RECORDED, LOGITS = json.loads((NEMOTRON / "expected.json").read_text()), load_file(NEMOTRON / "expected.safetensors")
CASES = json.loads((SETDLM.parent / "expected.json").read_text())["cases"]
CASE_LOGITS = load_file(SETDLM.parent / "expected.safetensors")


def on_engine(folder, engine, adapter):
    model = decoding.load(folder, device="cpu", adapter=adapter, engine=engine)
    yield model
    assert model.engine.notice is None  # A fallback would make these tests pass for the wrong engine.


@pytest.fixture(scope="module", params=["eager", "tuned", "graphs"])
def tiny_nemotron(request):
    yield from on_engine(NEMOTRON, request.param, True)


# Its heads are narrower than the CPU kernels' panels; test_engines.py covers them on Qwen3's architecture.
@pytest.fixture(scope="module", params=["eager", "graphs"])
def tiny_setdlm(request):
    yield from on_engine(SETDLM, request.param, None)


def after_prefix(model, prefix, first_position, rows):
    """Cache `prefix`, and then return the logits [rows read, vocab] of a call of `rows`."""
    shape = CallSize(len(rows), rows.draft_from, len(rows) - rows.draft_from)
    cache, causal = model.engine.new_cache(len(prefix) + len(rows), [shape]), Rows()
    if causal.add("prompt", prefix, range(first_position, first_position + len(prefix)), sees=0, within="causal"):
        model.engine.forward(causal, cache)
    cache.length, cache.calls = len(prefix), 1
    logits = model.engine.forward(rows, cache)
    assert cache.tuned_calls or model.engine.mode == "eager"
    model.engine.release(cache)
    return logits


@pytest.mark.parametrize("call", RECORDED["forward"], ids=lambda call: call["name"])
def test_nemotron_logits(tiny_nemotron, call):
    visible, count = call["visible"], len(call["input_ids"])
    # We put causal rows first, where upstream's Quadratic-SS interleaves them.
    order = sorted(range(count), key=lambda i: call["name"].startswith("quadratic") and call["input_ids"][i] == 100)
    rows = Rows(read=[order.index(i) for i in range(call["first_logit_row"], count)])
    for row, i in enumerate(order):
        rows.add("row", [call["input_ids"][i]], [call["position_ids"][i]], sees=0, within="self")
        seen = "".join(visible[i][j] for j in order) + "0"
        rows.sees[row], rows.group_ends[row] = min(seen.index("0"), row), seen.rindex("1") + 1
        rows.group_starts[row] = max(rows.sees[row], seen.rfind("0", 0, row) + 1)
    rows.draft_from = count - len(call["lora_rows"])
    found = after_prefix(tiny_nemotron, call["prefix_ids"], call["prefix_first_position"], rows)
    torch.testing.assert_close(found, LOGITS[call["name"]].reshape(found.shape), atol=call["atol"], rtol=0)


@pytest.mark.parametrize("case", RECORDED["generate"], ids=lambda case: case["user"])
def test_nemotron_runs(tiny_nemotron, case):
    cap = case["max_new_tokens"]
    assert tiny_nemotron.prompt_ids(case["user"], cap) == case["prompt_ids"]
    runs = [run for run in case["runs"] if run["method"] != "block_diffusion"]
    for recorded in runs if tiny_nemotron.engine.mode == "eager" else runs[::5]:
        model = tiny_nemotron if recorded["lora"] else tiny_nemotron.without_adapter()
        run = generate(model, case["user"], recorded["method"], (recorded["block_size"] or 2) - 1, cap)
        assert run.tokens == recorded["tokens"][:cap]
        assert recorded["nfe"] - run.nfe in ((0, 1) if recorded["method"] == "quadratic" else (0,))


def test_the_real_models_rotary_frequencies():
    torch.testing.assert_close(SHAPES["nemotron-3b"].rotary[0], LOGITS["inv_freq_3b_8b"], rtol=1e-5, atol=0)


@pytest.mark.parametrize("index", range(len(CASES)))
def test_setdlm_logits(tiny_setdlm, index):
    case, layout = CASES[index], tiny_setdlm.layout
    prompt, greedy = case["prompt_ids"], case["greedy"]["tokens"]
    start, holes, order = len(prompt), case["out_of_order"], case["training_layout"]["order"]
    known = [(start + position, greedy[position]) for position in holes["known"]]
    requests = {
        "prompt_masks": Request([], range(start, start + 16), None, [layout.lone_branch(16)]),
        "out_of_order": Request(
            known, [start + position for position in holes["masks"]], None, [layout.lone_branch(16)]
        ),
        "training_layout": Request([], [start + position for position in order], [greedy[i] for i in order]),
    }
    for name, request in requests.items():
        found = after_prefix(tiny_setdlm, prompt, 0, layout.plan(request).rows)
        torch.testing.assert_close(found, CASE_LOGITS[f"case{index}.{name}"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_setdlm_runs(tiny_setdlm, case):
    endless, greedy = replace(tiny_setdlm, stops=()), case["greedy"]
    assert tiny_setdlm.prompt_ids(case["question"], 64) == case["prompt_ids"]
    plain = generate(endless, case["question"], "ar", max_new_tokens=64)
    assert (plain.tokens, plain.nfe) == (greedy["tokens"], greedy["nfe"])
    for schedule, rows in [("linear", 16), ("quadratic", 81), ("packed", 25), ("branched", None)]:
        run = generate(tiny_setdlm, case["question"], schedule, max_new_tokens=64)
        assert run.tokens == greedy["tokens"][: greedy["stop_length"]]
        assert run.text + "<|im_end|>" == greedy["text"]
        assert rows in (None, max(run.rows[1:]))
    for recorded in (run for run in case["native"] if run["cache_order"] == "position"):
        run = generate(endless, case["question"], "native", recorded["window"], 64)
        assert (run.tokens, run.nfe, run.rows[1:]) == (recorded["tokens"], recorded["nfe"], recorded["rows_per_call"])
        if recorded["stopped"]:
            run = generate(tiny_setdlm, case["question"], "native", recorded["window"], 64)
            assert {"length": len(run.tokens), "nfe": run.nfe} == recorded["stopped"]
