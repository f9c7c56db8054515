"""Every engine against stock transformers, and the guards of the tuned ones."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import decoding
from decoding import generate
from decoding.bench.call_cost import SHAPES
from decoding.checks.model import check_model
from decoding.core import acceptance
from decoding.core.rows import visibility
from decoding.core.sampling import Sampling
from decoding.engines import graphs
from decoding.engines.cpu import kernels
from decoding.engines.cpu.engine import CpuEngine
from decoding.engines.eager import EagerEngine
from decoding.engines.engine import Shape
from decoding.engines.graphs import GraphEngine
from decoding.layouts import BlockLayout, Branch, Request
from decoding.models.families import read_checkpoint
from decoding.models.stock import stock_model
from decoding.network.transformer import Network
from tests.conftest import NEMOTRON
from tests.scripted import SCHEDULES

LLAMA = replace(SHAPES["tiny"], rope={"rope_theta": 1e4}, vocab=333, heads=8)
ARCHITECTURES = {"nemotron": SHAPES["tiny"], "llama": LLAMA, "qwen3": replace(LLAMA, qk_norm=True, head_dim=64)}
ENGINES = {
    "eager": lambda network: EagerEngine(network, None, "cpu", torch.float32),
    "kernels": lambda network: CpuEngine(network, None),
    "fixed shapes": lambda network: GraphEngine(network, None, "cpu", torch.float32),
}
WIDTH, LAYOUT = 4, BlockLayout(100)


def stock_logits(model, context, rows):
    """One cache-free call of stock transformers on `context` plus `rows`."""
    start = len(context)
    seen = torch.ones(start + len(rows), start + len(rows), dtype=torch.bool).tril()
    bounds = torch.tensor([rows.sees, rows.group_starts, rows.group_ends])
    seen[start:] = visibility(*bounds, torch.arange(-start, len(rows)))
    mask = torch.zeros(seen.shape).masked_fill(~seen, -torch.inf)[None, None]
    tokens, positions = torch.tensor([[context + rows.tokens], [[*range(start), *rows.positions]]])
    return model(tokens, position_ids=positions, attention_mask=mask).logits[0, start:][rows.read]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16])
def test_after_every_acceptance_count_logits_equal_stock_transformers_without_a_cache(engine, arch, stored):
    network = Network.random(ARCHITECTURES[arch], 0, dtype=stored).to("cpu", torch.float32)
    ours, stock = ENGINES[engine](network), stock_model(network)
    cache, text = ours.new_cache(200, [Shape(32, 32, 0)]), list(range(3, 133))
    for accepted in [0, *range(WIDTH + 1), 0]:
        slots, draft = range(len(text), len(text) + 10), [7 * len(text) % 300 + i for i in range(WIDTH)]
        request = Request(list(enumerate(text))[cache.length :], slots, draft, LAYOUT.every_branch(WIDTH, WIDTH))
        rows = LAYOUT.plan(request).rows
        torch.testing.assert_close(
            ours.forward(rows, cache), stock_logits(stock, text[: cache.length], rows), atol=3e-5, rtol=0
        )
        cache.length = len(text) + accepted
        text += [*draft[:accepted], 9]
    assert ours.notice is None


def test_the_inner_loop_is_right_with_eight_lanes_too(tmp_path):
    """Processors without AVX-512 get other panels and tiles, so compile that variant for a generic processor."""
    script = """
import numpy as np, torch
from decoding.engines.cpu import engine, kernels, simd
assert simd.LANES == 8
for weights in (torch.randn(16, 50), torch.randn(16, 50).bfloat16()):
    for rows in range(1, 15):
        x, out = torch.randn(rows, 50), np.zeros((rows, 16), np.float32)
        kernels._panel_product(x.numpy(), engine._pack([weights])[0], 0, out, 0, rows, False)
        np.testing.assert_allclose(out, x @ weights.float().T, atol=1e-4)
"""
    environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True, cwd=NEMOTRON.parents[2])


def test_cpu_kernels_that_disagree_give_way_to_plain_torch_with_a_notice(monkeypatch):
    forward = kernels.forward
    monkeypatch.setattr(kernels, "forward", lambda *arguments: forward(*arguments) * 1.1)
    model = decoding.load(NEMOTRON, device="cpu", engine="tuned")
    assert model.engine.mode == "eager"
    assert "disagreed" in model.describe()["notice"]


def test_without_numba_plain_torch_runs_and_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "decoding.engines.cpu.engine", None)
    assert "plain torch runs instead" in decoding.load(NEMOTRON, device="cpu", engine="tuned").engine.notice


@pytest.fixture
def fixed(nemotron):
    engine = GraphEngine(read_checkpoint(NEMOTRON).network, nemotron.engine.drafter, "cpu", torch.float32)
    return replace(nemotron, engine=engine, warmed=set())


def failing_capture(step):
    raise RuntimeError("operation not permitted when stream is capturing")


def stale_capture(step):
    logits = step()
    return lambda: logits


@pytest.mark.parametrize(("capture", "cause"), [(failing_capture, "not permitted"), (stale_capture, "disagreed")])
def test_a_bad_graph_falls_back_to_eager_with_a_notice(fixed, nemotron, monkeypatch, capture, cause):
    monkeypatch.setattr(fixed.engine, "_capture", capture)
    assert generate(fixed, "sun", max_new_tokens=20).tokens == generate(nemotron, "sun", max_new_tokens=20).tokens
    assert fixed.describe()["mode"] == "eager"
    assert cause in fixed.describe()["notice"]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_every_call_after_the_first_replays_a_graph_captured_before_the_clock(fixed, monkeypatch, schedule):
    events = decoding.race(fixed, "sun", [schedule], 5, 40)
    start = next(event for event in events if event["event"] == "start")
    monkeypatch.setattr(fixed.engine, "_capture", failing_capture)
    replays, replay = [], fixed.engine._replay
    monkeypatch.setattr(fixed.engine, "_replay", lambda *call: replays.append(1) or replay(*call))
    assert decoding.collect([start, *events])["lanes"][0]["nfe"] == len(replays) + 1


def test_the_number_of_graphs_kept_is_bounded(fixed):
    for width in range(1, 12):
        generate(fixed, "sun", "linear", width, 2)
    for cap in range(1, 9):
        fixed.engine.release(fixed.engine.new_cache(256 * cap))
        assert len(fixed.engine._idle) <= graphs.IDLE_CACHES
        assert all(len(storage.graphs) <= graphs.GRAPHS_PER_CACHE for storage in fixed.engine._idle)


@pytest.mark.parametrize("with_confidence", [False, True])
@pytest.mark.parametrize("matching", range(4))
def test_greedy_acceptance_is_the_same_on_host_and_device(with_confidence, matching):
    logits = torch.randn(7, 50, generator=torch.Generator().manual_seed(0))
    draft = [token + (rank == matching) for rank, token in enumerate(logits[:3].argmax(-1).tolist())]
    found = acceptance._match_on_device(logits, draft, with_confidence)
    assert found == acceptance._match_on_host(logits, draft, with_confidence)
    assert found[0] == matching


class NoHostTensors(TorchDispatchMode):
    """On the meta device, reading a value raises. This also catches a CPU tensor mixed into device work."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        tensors = [
            leaf for leaf in torch.utils._pytree.tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)
        ]
        assert len({tensor.device.type for tensor in tensors if tensor.dim()}) <= 1, operation
        return operation(*arguments, **(keywords or {}))


@pytest.mark.parametrize("rule", [acceptance.Greedy(True), acceptance.Rejection(Sampling(0.7, 20, 0.9))], ids=type)
def test_a_call_stays_on_its_device_and_synchronises_once(nemotron, monkeypatch, rule):
    engine = EagerEngine(read_checkpoint(NEMOTRON).network, nemotron.engine.drafter, "meta", torch.bfloat16)
    fetches = []

    def fetch(*tensors):
        fetches.append({tensor.device.type for tensor in tensors})
        return [[0.0] * tensor.numel() for tensor in tensors]

    monkeypatch.setattr(acceptance, "fetch", fetch)
    cache, slots = engine.new_cache(64), range(6, 20)
    cache.length = 5
    plan = LAYOUT.plan(Request([(5, 1)], slots, [2, 3], [Branch(0, 0, 4), Branch(2, 2, 5)]))
    draft = acceptance.Draft([6, 7], [2, 3], [0.5, 0.5], [0.1, 0.1], torch.empty(2, 384, device="meta"))
    table = torch.tensor(graphs.padded_table(plan.rows, 5, 4, 8), device="meta")
    with NoHostTensors():
        assert engine.step(table, cache.storage, 64, 4, 12).shape == (12, 384)
        rule.select(engine.forward(plan.rows, cache), plan, slots, draft)
    assert fetches == [{"meta"}]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_cuda_graphs_decode_like_the_cpu(nemotron, schedule):
    model = decoding.load(NEMOTRON, device="cuda", dtype="float32", adapter=True)
    assert generate(model, "sun", schedule).tokens == generate(nemotron, "sun", schedule).tokens
    assert model.describe()["mode"] == "CUDA graphs"


def test_check_passes_a_sound_model_in_float32_and_bf16(nemotron):
    assert {finding.status for finding in check_model(nemotron, 24)} == {"ok", "note"}
    narrow = decoding.load(NEMOTRON, device="cpu", dtype="bfloat16")
    assert "fault" not in {finding.status for finding in check_model(narrow, 24)}


def test_check_finds_a_cache_that_loses_an_entry(classroom_model, monkeypatch):
    forward = EagerEngine.forward

    def forgetful(self, rows, cache):
        if len(rows) > 1 and cache.length:
            cache.storage.keys_and_values[..., cache.length - 8 : cache.length, :] = 0
        return forward(self, rows, cache)

    monkeypatch.setattr(EagerEngine, "forward", forgetful)
    faults = [finding.detail for finding in check_model(classroom_model, 60) if finding.status == "fault"]
    assert any("cache-free" in detail for detail in faults)
    assert any("plain decoding" in detail for detail in faults)
