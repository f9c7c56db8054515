"""Every lane takes the graph engine, and its graphs never outlive what they use."""

import gc
import weakref
from dataclasses import replace
from functools import cache

import pytest
import torch

import decoding
from decoding import RunError, collect, generate, race
from decoding.checks import gpu
from decoding.core.cache import CallSize
from decoding.engines import graph_store, graphs
from decoding.engines.graph_store import FixedStep, GraphStore
from decoding.network.shapes import SHAPES
from tests.conftest import CAUSAL, DATA, NEMOTRON, SETDLM
from tests.engines import fake_cuda
from tests.scripted import SCHEDULES

SETUPS = {
    "block, no LoRA": (NEMOTRON, None),
    "block, LoRA off": (NEMOTRON, True),
    "block, LoRA on": (NEMOTRON, True),
    "aligned": (SETDLM, None),
    "adapted": (CAUSAL, DATA / "format-1" / "drafter"),
}
SAMPLING = {"greedy": {}, "sampled": {"temperature": 1.2, "top_p": 0.95, "seed": 3}}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def load(setup, engine, device="cpu", dtype="float32"):
    folder, adapter = SETUPS[setup]
    model = decoding.load(folder, device=device, dtype=dtype, adapter=adapter, engine=engine)
    return model.without_adapter() if setup == "block, LoRA off" else model


loaded = cache(load)


def assert_replays_with_eagers_tokens(setup, device, prompt, schedules, **options):
    fixed, eager = (
        collect(race(loaded(setup, engine, device), prompt, schedules, max_new_tokens=24, **options))
        for engine in ("graphs", "eager")
    )
    assert [lane["tuned_calls"] for lane in fixed["lanes"]] == [lane["nfe"] - 1 for lane in fixed["lanes"]]
    assert all(lane["tuned_calls"] for lane in fixed["lanes"])
    assert [lane["tokens"] for lane in fixed["lanes"]] == [lane["tokens"] for lane in eager["lanes"]]
    assert fixed["verdict"]["fair"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("how", SAMPLING)
@pytest.mark.parametrize("setup", SETUPS)
def test_every_call_after_the_prompts_is_a_replay_with_the_eager_engines_tokens(setup, how, device):
    assert_replays_with_eagers_tokens(setup, device, "sun", SCHEDULES, **SAMPLING[how])


def test_calls_are_replays_in_confidence_order_and_after_a_one_token_prompt():
    assert_replays_with_eagers_tokens("aligned", "cpu", "sun", [*SCHEDULES, "native"], order="confidence")
    assert_replays_with_eagers_tokens("adapted", "cpu", [5], SCHEDULES)


@needs_cuda
@pytest.mark.parametrize("setup", SETUPS)
def test_real_graphs_replay_in_bf16(setup):
    trace = collect(race(load(setup, "auto", "cuda", "bfloat16"), "sun", SCHEDULES, max_new_tokens=24))
    assert trace["model"]["mode"] == "CUDA graphs"
    assert all(lane["tuned_calls"] == lane["nfe"] - 1 > 0 for lane in trace["lanes"])


@pytest.fixture
def store(monkeypatch):
    """Return a store of this test's own, which captures into the stand-in for CUDA."""
    own = GraphStore("cpu")
    own.captures, own.counts = True, fake_cuda.install(monkeypatch)
    monkeypatch.setattr(graphs, "graph_store", lambda device: own)
    return own


@pytest.fixture
def fixed(store):
    return load("block, LoRA off", "graphs")


def test_all_lanes_attend_over_one_span_and_capture_before_the_clock(fixed, store):
    events = race(fixed, [7] * 70, max_new_tokens=128)  # Linear-SS alone would fit 256 slots
    start = next(event for event in events if event["event"] == "start")
    captured = store.counts.graphs
    assert [storage.capacity for storage in store._storages if storage.in_use] == [512] * 4
    assert collect([start, *events])["verdict"]["fair"]
    assert store.counts.graphs == captured


def test_fifty_mixed_races_never_replay_a_graph_whose_memory_is_gone(store, monkeypatch):
    monkeypatch.setattr(graph_store, "MOST_GRAPHS", 12)
    finding = gpu.soak(gpu.random_models(replace(SHAPES["tiny"], layers=1), "cpu", torch.float32), 50)
    assert (finding.status, finding.detail[:8]) == ("ok", "50 of 50")
    assert store.counts.pools > 5
    assert store.held()[0] <= 12


def test_the_stand_in_does_catch_a_graph_that_is_destroyed_alone(fixed, store):
    generate(fixed, "sun", "linear", 2, 4)
    generate(fixed, "sun", "packed", 2, 4)
    store._steps[0].graph.reset()
    with pytest.raises(AssertionError, match="sibling was destroyed"):
        generate(fixed, "sun", "packed", 2, 4)


def test_unloading_a_model_frees_it_but_waits_for_another_models_race(fixed, store):
    other = load("aligned", "graphs")
    generate(other, "sun", max_new_tokens=4)
    weights = weakref.ref(other.engine.network.head)
    events = race(fixed, "sun", ["ar", "packed"], 3, 12)
    start = next(event for event in events if event["event"] == "start")
    del other
    gc.collect()
    assert weights() is not None
    assert collect([start, *events])["verdict"]["fair"]
    assert weights() is None
    assert store.held() == (0, 0)


def test_idle_caches_are_bounded_in_bytes(fixed, store, monkeypatch):
    monkeypatch.setattr(graph_store.memory, "free_bytes", lambda device: 27 * 2**20)
    sizes = []
    for capacity in range(200, 2400, 256):
        fixed.engine.release(fixed.engine.new_cache(capacity, [CallSize(2, 2, 0)]))
        sizes.append(store.held()[1])
    assert 0 == min(sizes) < max(sizes) <= 3 * 2**20


def fail_with(error):
    def step(network, drafter, table, *arguments, **options):
        if torch._C._len_torch_dispatch_stack():  # This holds only under capture.
            raise error
        return real_step(network, drafter, table, *arguments, **options)

    real_step = graphs.step
    return graphs, "step", step


def stale_logits():
    return FixedStep, "replay", lambda fixed: fixed.result


def keys_never_written():
    def step(network, drafter, table, keys_and_values, *arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(torch.Tensor, "index_copy_", lambda *_: None)
            return real_step(network, drafter, table, keys_and_values, *arguments, **options)

    real_step = graphs.step
    return graphs, "step", step


def filler_is_seen():
    def table(rows, cached, size):
        padded = real_table(rows, cached, size)
        if 0 < len(rows) < size:
            padded[2] = [size] * len(padded[2])
        return padded

    real_table = graphs.row_table
    return graphs, "row_table", table


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: fail_with(RuntimeError("operation not permitted when stream is capturing")), "not permitted"),
        (stale_logits, "disagreed"),
        (keys_never_written, "disagreed"),
        (filler_is_seen, "disagreed"),
    ],
)
def test_a_bad_graph_sends_every_lane_to_eager_with_a_notice_and_harms_no_sibling(fixed, monkeypatch, fault, cause):
    bystander = load("aligned", "graphs")
    before = generate(bystander, "sun", max_new_tokens=6)
    with monkeypatch.context() as patch:
        patch.setattr(*fault())
        trace = collect(race(fixed, "sun", ["packed", "ar"], 5, 20))
    eager = generate(loaded("block, LoRA off", "eager"), "sun", max_new_tokens=20)
    assert [(lane["tokens"], lane["tuned_calls"]) for lane in trace["lanes"]] == [(eager.tokens, 0)] * 2
    assert trace["model"]["mode"] == "eager"
    assert cause in trace["model"]["notice"]
    assert fixed.engine.failed_self_check == (cause == "disagreed")
    gc.collect()
    after = generate(bystander, "sun", max_new_tokens=6)
    assert (after.tokens, after.tuned_calls) == (before.tokens, before.nfe - 1)


def test_running_out_of_memory_in_capture_refuses_that_race_only(fixed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(*fail_with(torch.OutOfMemoryError("CUDA out of memory")))
        with pytest.raises(RunError, match="Out of memory"):
            generate(fixed, "sun", max_new_tokens=9)
    run = generate(fixed, "sun", max_new_tokens=9)
    assert (run.tuned_calls, fixed.engine.notice) == (run.nfe - 1, None)


def test_lanes_on_different_paths_get_no_winner_by_time(fixed, monkeypatch):
    new_cache = fixed.engine.new_cache
    monkeypatch.setattr(fixed.engine, "new_cache", lambda capacity, shapes: new_cache(capacity, [CallSize(1, 1, 0)]))
    verdict = collect(race(fixed, "sun", ["ar", "packed"], 3, 9))["verdict"]
    assert verdict["winner"] is None
    assert verdict["fair"] is False
    assert "different paths" in verdict["headline"]
    assert verdict["reasons"][0] == "Plain took the fast path in 8 of 9 calls."
    assert "as fast as" not in " ".join(verdict["reasons"])


@pytest.fixture
def replayed(monkeypatch):
    """Collect the bucket and the cached length of each replay that a lane makes."""
    seen, replay = [], graphs.GraphEngine._replay

    def spy(engine, fixed, size, rows, cache):
        if cache.calls:  # A self-check's replays come before any call.
            seen.append((size, cache.length))
        return replay(engine, fixed, size, rows, cache)

    monkeypatch.setattr(graphs.GraphEngine, "_replay", spy)
    return seen


def test_a_lane_replays_its_own_shapes_whoever_had_the_cache_before(replayed):
    model = load("block, no LoRA", "graphs")
    generate(model, "sun", "packed", 9, 20)
    replayed.clear()
    run = generate(model, "sun", "lookup", 24, 20)
    assert min(run.rows) < 20
    assert {size.rows for size, _ in replayed} == {25}


@pytest.mark.parametrize("schedule", ["tree", "branched"])
def test_with_a_lora_a_call_is_padded_to_its_budget_and_no_further(replayed, schedule):
    generate(loaded("block, LoRA on", "graphs"), "sun", schedule, max_new_tokens=12)
    assert {(size.rows, size.lora) for size, _ in replayed} == {(64, True)}


def test_a_call_attends_over_little_more_than_is_filled_and_long_spans_are_split(replayed, endless):
    prompt, runs = [5, 6, 7] * 330, []
    for engine in ("eager", "graphs"):
        runs.append(generate(decoding.load(endless, device="cpu", engine=engine), prompt, "packed", 4, 60).tokens)
    assert runs[0] == runs[1]
    assert {size.span for size, _ in replayed} == {256, 1024, 1280}  # The first is the warm-up's.
    assert all(size.span <= max(256, 2 * (cached + size.rows)) for size, cached in replayed)
