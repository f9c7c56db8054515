"""Every engine must give stock transformers' logits, and keep a call's work on its device."""

import sys
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import decoding
from decoding import generate
from decoding.core import acceptance, rejection, walk
from decoding.core.cache import CallSize
from decoding.core.layout import Branch, Request
from decoding.core.proposing import Proposer, SequentialProposer
from decoding.core.rows import visibility
from decoding.core.sampling import Sampling
from decoding.costs.comparing import beside_baselines
from decoding.costs.measuring import random_engine
from decoding.engines import graphs, timing
from decoding.engines.cpu.engine import CpuEngine
from decoding.engines.eager import EagerEngine, step
from decoding.engines.graphs import GraphEngine
from decoding.engines.head.in_torch import TorchHead
from decoding.layouts import BlockLayout
from decoding.models.families import read_network
from decoding.models.stock import stock_model
from decoding.network.shapes import SHAPES
from decoding.network.transformer import Network
from tests.conftest import NEMOTRON
from tests.heads import random_head

LLAMA = replace(SHAPES["tiny"], rope={"rope_theta": 1e4}, vocab=333, heads=8)
ARCHITECTURES = {"nemotron": SHAPES["tiny"], "llama": LLAMA, "qwen3": replace(LLAMA, qk_norm=True, head_dim=64)}
ENGINES = {
    "eager": lambda network: EagerEngine(network, None, "cpu", torch.float32),
    "kernels": lambda network: CpuEngine(network, None),
    "fixed shapes": lambda network: GraphEngine(network, None, "cpu", torch.float32),
}
WIDTH, LAYOUT = 4, BlockLayout(100)


def stock_logits(model, context, rows):
    """Return the logits [rows read, vocab] of one cache-free call of stock transformers on `context` plus `rows`."""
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
    cache, text = ours.new_cache(200, [CallSize(32, 32, 0)]), list(range(3, 133))
    for accepted in [0, *range(WIDTH + 1), 0]:
        unresolved, draft = range(len(text), len(text) + 10), [7 * len(text) % 300 + i for i in range(WIDTH)]
        request = Request(list(enumerate(text))[cache.length :], unresolved, draft, LAYOUT.every_branch(WIDTH, WIDTH))
        rows = LAYOUT.plan(request).rows
        torch.testing.assert_close(
            ours.forward(rows, cache), stock_logits(stock, text[: cache.length], rows), atol=3e-5, rtol=0
        )
        cache.length, cache.calls = len(text) + accepted, 1
        text += [*draft[:accepted], 9]
    assert ours.notice is None
    assert cache.tuned_calls == {"eager": 0, "kernels": WIDTH + 3, "fixed shapes": WIDTH + 2}[engine]
    ours.release(cache)


def test_without_numba_eager_runs_and_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "decoding.engines.cpu.engine", None)
    assert "calls run eagerly" in decoding.load(NEMOTRON, device="cpu", engine="tuned").engine.notice


def test_a_fault_with_no_message_still_falls_back_and_is_named(monkeypatch):
    def fail(*_):
        raise AssertionError

    monkeypatch.setattr("decoding.engines.cpu.engine.checked_cpu_engine", fail)
    assert decoding.load(NEMOTRON, device="cpu", engine="tuned").engine.notice.endswith("eagerly: AssertionError")


@pytest.mark.parametrize("matching", range(4))
def test_greedy_acceptance_is_the_same_on_host_and_device(matching):
    logits = torch.randn(7, 50, generator=torch.Generator().manual_seed(0))
    draft = [token + (rank == matching) for rank, token in enumerate(logits[:3].argmax(-1).tolist())]
    plan = LAYOUT.plan(Request([(5, 1)], range(6, 20), draft, [Branch(0, 0, 3)]))
    call = logits, plan, draft, Proposer(logits)
    found = acceptance.Greedy(False).on_device(*call)
    assert found == acceptance.Greedy(False).on_host(*call)
    assert found.accepted == matching
    with_confidence = acceptance.Greedy(True).on_device(*call)
    assert with_confidence[:3] == found[:3]
    tops = with_confidence.verifier_tops + with_confidence.proposal_tops
    assert tops == logits.softmax(-1).topk(2).values.flatten().tolist()


class NoHostTensors(TorchDispatchMode):
    """On the meta device, reading a value raises. This also catches a CPU tensor mixed into device work."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        tensors = [
            leaf for leaf in torch.utils._pytree.tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)
        ]
        assert len({tensor.device.type for tensor in tensors if tensor.dim()}) <= 1, operation
        assert all(tensor.dtype != torch.float64 for tensor in tensors), operation  # Apple's GPUs have none
        return operation(*arguments, **(keywords or {}))


@pytest.mark.parametrize(
    "rule",
    [acceptance.Greedy(True), rejection.Rejection(Sampling(0.7, 20, 0.9), rejection.Draws(0), True)],
    ids=["greedy", "sampled"],
)
@pytest.mark.parametrize("with_head", [False, True])
def test_a_call_stays_on_its_device_and_synchronises_once(nemotron, monkeypatch, rule, with_head):
    engine = EagerEngine(read_network(NEMOTRON), nemotron.engine.drafter, "meta", torch.bfloat16)
    fetches, head = [], TorchHead(random_head(read_network(NEMOTRON).head), "meta")

    def fetch(*tensors):
        fetches.append({tensor.device.type for tensor in tensors})
        return [[0.0] * tensor.numel() for tensor in tensors]

    monkeypatch.setattr(sys.modules[type(rule).__module__], "fetch", fetch)
    cache, unresolved = engine.new_cache(64), range(6, 20)
    cache.length = 5
    plan = LAYOUT.plan(Request([(5, 1)], unresolved, [2, 3], [Branch(0, 0, 4), Branch(2, 2, 5)]))
    draft = acceptance.Draft([6, 7], [2, 3], [0.5, 0.5], [0.1, 0.1], torch.empty(2, 384, device="meta"))
    table = torch.tensor(graphs.row_table(plan.rows, 5, 12), device="meta")
    with NoHostTensors():
        result = step(engine.network, engine.drafter, table, cache.storage.keys_and_values, 12)
        assert result.shape == (12, 384 + engine.network.arch.hidden)
        logits = engine.forward(plan.rows, cache)
        rule.select(
            logits,
            plan,
            unresolved,
            draft,
            SequentialProposer(logits, cache.states, head, [4, 1], [2, 3]) if with_head else Proposer(logits),
        )
    assert fetches == [{"meta"}]


def test_cudnn_attention_is_left_out_of_every_call_and_then_restored(nemotron, monkeypatch):
    seen, attention = set(), torch.nn.functional.scaled_dot_product_attention

    def spy(*arguments, **options):
        seen.add(torch.backends.cuda.cudnn_sdp_enabled())
        return attention(*arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", spy)
    generate(nemotron, "sun", max_new_tokens=3)
    engine = random_engine(SHAPES["tiny"], "cpu", torch.float32, "graphs")
    beside_baselines(engine, SHAPES["tiny"], [2], 1)  # This runs stock transformers too.
    assert seen == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_timing_waits_until_calls_have_settled(monkeypatch):
    clock, costs = [0.0], iter([0.845, 0.6, 0.3, 0.15, *[0.05] * 9])

    def call():
        clock[0] += next(costs)

    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    assert timing.settled_timings([call], "cpu", 3, lambda: clock[0]) == [(pytest.approx(50), False)]


def test_tuned_calls_count_the_kernels_calls(nemotron):
    tuned = generate(decoding.load(NEMOTRON, device="cpu", engine="tuned"), "sun", max_new_tokens=9)
    assert (tuned.tuned_calls, generate(nemotron, "sun", max_new_tokens=9).tuned_calls) == (tuned.nfe, 0)


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(0.7, None, 0.9)], ids=["greedy", "sampled"])
def test_a_tree_is_read_alike_on_host_and_device_and_without_float64(sampling):
    logits, points = 3 * torch.randn(9, 700, generator=torch.Generator().manual_seed(0)), [0.1, 0.5, 0.5, 0.9, 0.0]
    with NoHostTensors():
        token_at, guesses = walk.read_on_device(logits, 4, sampling, points)
    on_host, expected = walk.read_on_host(logits, 4, sampling, points)
    assert [*map(token_at, range(5))] == [*map(on_host, range(5))]
    assert [list(each.items()) for each in guesses] == [list(each.items()) for each in expected]
    assert all(guesses)
