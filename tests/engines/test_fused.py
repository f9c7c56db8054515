"""Every lane takes the fused engine on the tiny checkpoints. Where it cannot run, it gives way and says why."""

import pytest
import torch

from decoding import collect, generate, race
from decoding.engines import fused
from decoding.network import layer
from decoding.schedules import SCHEDULES
from tests.engines.test_graphs import SAMPLING, load, loaded


@pytest.mark.parametrize("setup", ["block, LoRA on", "aligned", "adapted"])
def test_every_lane_runs_compiled_and_writes_the_eager_engines_tokens(setup):
    model = load(setup, "fused")
    assert (model.engine.mode, model.engine.notice) == ("fused fixed shapes, not captured", None)
    for how in SAMPLING.values():
        suited = [each for each in SCHEDULES.values() if each.suits(model.profile)]
        names = [each.name for each in suited if not (how and each.needs_any_order)]
        found, expected = (
            collect(race(each, "sun", names, max_new_tokens=24, **how))["lanes"]
            for each in (model, loaded(setup, "eager"))
        )
        assert [lane["tokens"] for lane in found] == [lane["tokens"] for lane in expected]
        assert all(lane["tuned_calls"] == lane["nfe"] - 1 > 0 for lane in found)


def test_a_new_width_compiles_nothing_and_no_layer_runs_unfused():
    model = load("block, LoRA on", "fused")
    with torch.compiler.set_stance("fail_on_recompile"):
        generate(model, "sun", "linear", 11, 12)
        with torch.profiler.profile() as profile:
            run = generate(model, "sun", "linear", 11, 12)
    swiglus = sum(event.name == "aten::silu" for event in profile.events())
    assert run.tuned_calls > 1
    assert swiglus == len(model.engine.network.layers)  # Only the prompt's call runs unfused.


def no_compiler(half):
    def fail(*arguments):
        raise RuntimeError("InvalidCxxCompiler: No working C++ compiler found")

    return fail


def miscompiled(half):
    return (lambda *arguments: -half(*arguments)) if half is layer.after_attention else half


@pytest.mark.parametrize(("compiler", "cause"), [(no_compiler, "No working C++ compiler"), (miscompiled, "disagreed")])
def test_if_it_cannot_compile_or_is_wrong_plain_graphs_run_and_say_why(monkeypatch, compiler, cause):
    monkeypatch.setattr(fused, "_compiled", compiler)
    model = load("block, no LoRA", "fused")
    assert model.engine.mode == "fixed shapes, not captured"
    assert cause in model.engine.notice
    assert model.engine.failed_self_check == (compiler is miscompiled)
    assert ("torch.compile needs" in model.engine.notice) == (compiler is no_compiler)
    assert generate(model, "sun", max_new_tokens=6).tuned_calls


def test_zero_gpu_is_told_that_it_cannot_compile(monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "1")
    engine = load("block, no LoRA", "fused").engine
    assert engine.mode == "eager"
    assert "ZeroGPU does not allow torch.compile" in engine.notice
