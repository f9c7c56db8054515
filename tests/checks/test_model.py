"""`packed-ss check` passes a sound model, and finds a broken cache."""

import decoding
from decoding.checks.model import check_model
from decoding.engines.eager import EagerEngine
from tests.conftest import NEMOTRON


def test_check_passes_a_sound_model_in_float32_and_bf16(nemotron):
    assert {finding.status for finding in check_model(nemotron, 24)} == {"ok", "note"}
    narrow = decoding.load(NEMOTRON, device="cpu", dtype="bfloat16")
    assert "fault" not in {finding.status for finding in check_model(narrow, 24)}


def test_check_does_not_call_a_cache_right_that_it_never_saw(nemotron):
    about_the_cache = [finding for finding in check_model(nemotron, 1) if "cache" in finding.detail]
    assert {finding.status for finding in about_the_cache} == {"note"}


def test_check_finds_a_cache_that_loses_an_entry(classroom_model, monkeypatch):
    forward = EagerEngine.forward

    def forgetful(self, rows, cache):
        if len(rows) > 1 and cache.length:
            cache.storage.keys_and_values[..., cache.length - 8 : cache.length, :] = 0
        return forward(self, rows, cache)

    monkeypatch.setattr(EagerEngine, "forward", forgetful)
    faults = [finding.detail for finding in check_model(classroom_model, 30) if finding.status == "fault"]
    assert any("cache-free" in detail for detail in faults)
    assert any("plain decoding" in detail for detail in faults)
