"""These tests run `make gpu-check` at a tiny shape on the CPU."""

import re

import pytest
import torch
from scipy.stats import chisquare

import decoding
from decoding.checks import gpu, gpu_report
from decoding.checks.findings import chance_of_fit
from decoding.checks.gpu_report import GpuReport
from decoding.engines import fused, graphs
from decoding.network.shapes import SHAPES

TINY = ["gpu-check", "--shape", "tiny", "--device", "cpu", "--races", 2, "--repeats", 2, "--model", "none", "--out"]


def test_the_report_covers_every_lane_and_claims_nothing_about_a_gpu(cli, tmp_path, monkeypatch):
    for name, fewer in {"CHECKED_TOKENS": 4, "CLASSROOM_PROBLEMS": 1, "DRAWS": 300}.items():
        monkeypatch.setattr(gpu, name, fewer)
    monkeypatch.setattr(gpu_report, "LONG_CONTEXT", 1100)
    monkeypatch.setattr(fused, "_compiled", lambda half: half)  # The real compiler is tried in test_fused.py.
    status, out, _ = cli(*TINY, tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    assert (status, out) == (0, report)
    for words in ("No GPU was used", "| OK | Native, aligned, greedy |", "| OK | Sampling |", "| OK | Soak |"):
        assert words in report
    assert "| OK | Packed-SS, block with the LoRA, sampled |" in report
    assert "| Quadratic-SS |" in report.split("Milliseconds between calls")[1]
    assert re.search(r"\| OK \| Packed-Tree, classroom, top-p \|.* same text as plain; [1-9].* moved [1-9]", report)
    assert "| Engine | 1 | 8 | 32 | 64 | 1 after 1,100 | 64 after 1,100 |" in report
    assert "| transformers |" in report
    assert "| fused |" in report
    assert "| Lookup |" in report.split("ms between calls")[1]
    assert "times as fast" not in report


def test_a_crash_is_written_into_the_report(cli, tmp_path, monkeypatch):
    def crash(models):
        raise RuntimeError("an illegal memory access")

    monkeypatch.setattr(gpu, "check_random_weights", crash)
    for section in ("_call_costs", "_classroom"):
        monkeypatch.setattr(GpuReport, section, lambda report: iter(()))
    assert cli(*TINY, tmp_path / "report.md")[0] == 1
    assert "RuntimeError: an illegal memory access" in (tmp_path / "report.md").read_text()


def test_a_graph_that_passes_its_self_check_and_then_goes_wrong_is_a_fault(monkeypatch):
    replay = graphs.GraphEngine._replay

    def forgetful(engine, fixed, size, rows, cache):
        if cache.length > 10:
            cache.storage.keys_and_values[..., :10, :] = 0
        return replay(engine, fixed, size, rows, cache)

    monkeypatch.setattr(graphs.GraphEngine, "_replay", forgetful)
    assert next(gpu.check_random_weights(gpu.random_models(SHAPES["tiny"], "cpu", torch.bfloat16))).status == "fault"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_without_a_gpu_it_says_so_and_gives_no_figure(cli, tmp_path):
    status, out, err = cli("gpu-check", "--out", tmp_path / "report.md")
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert "no GPU" in err or "not in use" in err


def test_the_test_of_fit_is_scipys():
    found = chance_of_fit({"a": 45, "b": 35, "c": 20}, {"a": 0.5, "b": 0.3, "c": 0.2})
    assert found == pytest.approx(chisquare([45, 35, 20], [50, 30, 20]).pvalue)
    assert chance_of_fit({"a": 99, "ruled out": 1}, {"a": 1.0, "ruled out": 0.0}) == 0


def test_keys_that_are_not_moved_show_on_the_trained_model(monkeypatch):
    model = decoding.load("classroom", device="cpu", engine="graphs")
    monkeypatch.setattr(model.engine, "move", lambda cache, slots, to: None)
    faults = (finding.subject for finding in gpu.check_classroom(model) if finding.status == "fault")
    assert next(faults) == "Packed-Tree, classroom, greedy"
