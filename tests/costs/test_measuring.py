"""Check that a machine is timed, that the model of cost is fitted to it, and that a busy one is noticed."""

import json
import time
from itertools import product

import pytest
import torch

import decoding
from decoding.checks import break_even
from decoding.costs import measuring
from decoding.costs.machines import machine_named
from decoding.costs.pricing import call_seconds
from decoding.engines import timing
from decoding.engines.timing import Timing, causal_rows, settled_timings
from decoding.network.shapes import SHAPES
from tests.conftest import CAUSAL, DATA, NEMOTRON, PROBLEM


@pytest.mark.parametrize("kind", ["eager", "graphs", "tuned"])
def test_a_batched_call_does_the_whole_work_of_each_sequence(kind):
    arch = SHAPES["tiny"]
    engine, rows = measuring.random_engine(arch, "cpu", torch.float32, kind), causal_rows(40, 35, arch.vocab)
    cache = engine.new_cache(80)
    cache.length = 40
    alone = engine.forward(rows, cache)
    torch.testing.assert_close(engine.batched_call(rows, 40, 3)(), alone.repeat(3, 1), atol=1e-4, rtol=0)


def test_fitting_finds_a_machine_that_it_was_not_told_of():
    start = machine_named("l4")
    truth = start | {"bandwidth": 9e10, "cache_bandwidth": 4e10, "flops": 5e12, "attention_flops": 1e12, "overlap": 1.6}

    def points(name, *grid):
        size = SHAPES[name].size
        return [measuring.Point(size, *call, call_seconds(truth, size, *call)) for call in product(*grid)]

    seen = points("smollm2-1.7b", (1, 4), (16, 1024), (1, 8, 32)) + points("tiny", [1], [16], [1])
    unseen = points("llama-3.1-8b", (2, 64), (500, 9000), (3, 20))
    assert max(measuring.errors(measuring.fit(start, seen), unseen)) < 0.05 < min(measuring.errors(start, unseen))


def test_profile_writes_a_file_that_project_accepts(cli, tmp_path):
    (tmp_path / "config.json").write_bytes((NEMOTRON / "config.json").read_bytes())  # The folder has no weights.
    costs, flags = tmp_path / "costs.json", ["--batch", "1,3", "--context", "64", "--rows", "2", "--repeats", "1"]
    status, out, _ = cli("profile", "--model", tmp_path, "--device", "cpu", "--out", costs, *flags)
    saved = json.loads(costs.read_text())
    assert (status, "missed the other half by" in out) == (0, True)
    assert (3, 64, 2) in [(call["batch"], call["context"], call["rows"]) for call in saved["calls"]]
    costs.write_text(json.dumps(saved), encoding="utf-16")
    status, out, _ = cli("project", DATA / "format-3" / "draft-race.json", "--costs", costs)
    assert (status, "classroom on CPU (eager), float32" in out, "missed the other half" in out) == (0, True, True)
    saved["machine"]["flops"] = 0
    costs.write_text(json.dumps(saved))
    assert "damaged at flops" in cli("project", DATA / "format-3" / "draft-race.json", "--costs", costs)[2]


@pytest.mark.parametrize(("waits", "wanted"), [([1, 0, 1, 0, 0], Timing(50, False)), ([1] * 9, Timing(1050, True))])
def test_a_spoiled_timing_is_repeated_and_failing_that_marked(monkeypatch, waits, wanted):
    clocks, waiting = {"wall": 0.0, "working": 0.0}, iter([0, 0, *waits])

    def call():
        clocks["wall"] += 0.05 + next(waiting)
        clocks["working"] += 0.05

    monkeypatch.setattr(timing.time, "perf_counter", lambda: clocks["wall"])
    (found,) = settled_timings([call], "cpu", 3, lambda: clocks["working"])
    assert (found.ms, found.busy) == (pytest.approx(wanted.ms), wanted.busy)


@pytest.mark.parametrize(("busy", "said"), [(False, "breaks even at 1.00"), (True, "not known. Other programs")])
def test_a_break_even_is_never_below_one_or_made_of_spoiled_timings(monkeypatch, busy, said):
    monkeypatch.setattr(break_even, "engine_costs", lambda *given: [Timing(9 / rows, busy) for rows in given[2]])
    details = [finding.detail for finding in break_even.break_even(decoding.load(CAUSAL, device="cpu"))]
    assert any(said in detail for detail in details)
    assert not any("even at 0." in detail for detail in details)


def test_a_race_that_was_kept_waiting_says_so_in_its_headline(classroom_model, monkeypatch):
    forward = classroom_model.engine.forward
    monkeypatch.setattr(classroom_model.engine, "forward", lambda *call: time.sleep(0.03) or forward(*call))
    verdict = decoding.collect(decoding.race(classroom_model, PROBLEM, ["ar"], max_new_tokens=6))["verdict"]
    assert (verdict["busy"], "Other programs were using the processor" in verdict["headline"]) == (True, True)
