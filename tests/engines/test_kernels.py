"""These tests cover the CPU kernels: each processor's path, int8, and the sharing of work between threads."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numba
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.codegen import get_host_cpu_features

import decoding
from decoding import InputError, LoadError, generate
from decoding.assets import asset
from decoding.checks.quantisation import check_quantisation
from decoding.core.rows import Rows
from decoding.engines.cpu import kernels
from decoding.engines.cpu.compiling import SOURCES_DIGEST, entry_point
from decoding.engines.cpu.engine import CpuEngine
from decoding.engines.cpu.processor import INT8_PATH, SHORT_SUMS
from decoding.engines.cpu.rounding_check import digests_checked_before_shipping
from decoding.network.transformer import Network
from decoding.schedules import SCHEDULES
from scripts.serving import ROOT
from tests.conftest import CAUSAL, NEMOTRON, PROBLEM, SETDLM
from tests.engines import kernel_paths

AVX2 = "+avx,+avx2,+fma"
PATHS = {
    "portable": "",
    "AVX2": AVX2,
    "AVX-VNNI": f"{AVX2},+avxvnni",
    "AVX-512": f"{AVX2},+avx512f,+avx512bw",
    "AVX-512 VNNI": f"{AVX2},+avx512f,+avx512bw,+avx512vnni",
}


@pytest.mark.parametrize("path", PATHS)
def test_every_path_that_this_processor_can_run_multiplies_rightly(path, tmp_path):
    if not set(filter(None, PATHS[path].split(","))) <= set(get_host_cpu_features().split(",")):
        pytest.skip(f"this processor has no {path}")
    if path == INT8_PATH:
        kernel_paths.check_products()
        return
    forced = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": PATHS[path], "NUMBA_CACHE_DIR": str(tmp_path)}
    # Products are exact on every path, so a whole pass shows something new only where numbers are rounded otherwise.
    rounds_otherwise = path == ("portable" if SHORT_SUMS else "AVX2")
    command = [sys.executable, "-m", "tests.engines.kernel_paths"]
    if rounds_otherwise:
        command.append("--whole")
    assert subprocess.check_output(command, env=os.environ | forced, cwd=ROOT, text=True).strip() == path


def test_an_edit_to_the_kernels_is_weighed_against_their_version():
    assert (SOURCES_DIGEST, CpuEngine.version) == ("0c4c3bf75278", "afd0feb8d817"), (
        "The kernels' sources changed. If a call now computes or costs anything else, change KERNELS_VERSION in "
        "decoding/engines/cpu/engine.py. Then write the new values here."
    )


def test_the_models_that_skip_the_int8_check_are_those_of_the_shipped_drafters():
    configs = [json.loads(path.read_text()) for path in asset("models").glob("*/drafter.json")]
    assert digests_checked_before_shipping() == {config["base_digest"] for config in configs}


def test_sizes_that_fill_no_panel_or_block():
    kernel_paths.check_whole_pass()


@pytest.fixture(scope="module")
def odd():
    """Return an int8 engine whose sizes fill no whole panel or block."""
    return CpuEngine(Network.random(kernel_paths.ODD, 1), None, in_int8=True)


def causal(tokens, first=0):
    rows = Rows()
    rows.read += rows.add("draft", tokens, range(first, first + len(tokens)), sees=0, within="causal")
    return rows


@settings(max_examples=25)
@given(st.integers(1, 120), st.lists(st.tuples(st.integers(0, 332), st.integers(0, 99)), min_size=1, max_size=40))
def test_in_int8_a_node_of_any_tree_gets_the_bits_of_plain_decoding(odd, cached, nodes):
    prompt, tokens = list(range(cached)), [token for token, _ in nodes]
    parents, lines = [choice % (node + 1) - 1 for node, (_, choice) in enumerate(nodes)], []
    for token, parent in zip(tokens, parents, strict=True):
        lines.append([*(lines[parent] if parent >= 0 else []), token])
    tree, cache = Rows(), odd.new_cache(200)
    tree.read += tree.add(
        "draft", tokens, [cached + len(line) - 1 for line in lines], sees=0, within="tree", parents=parents
    )
    odd.forward(causal(prompt), cache)
    cache.length = cached
    in_tree = odd.forward(tree, cache)[-1]
    for position, token in enumerate(prompt + lines[-1]):
        cache.length = position
        alone = odd.forward(causal([token], position), cache)[0]
    assert torch.equal(in_tree, alone)


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_shares_that_no_thread_comes_for_are_done_by_the_others(odd, monkeypatch, threads):
    rows, new_scratch = causal(range(130)), kernels.new_scratch
    expected = odd.forward(rows, odd.new_cache(130))
    monkeypatch.setattr(kernels, "new_scratch", lambda *sizes: new_scratch(*sizes[:-1], max(threads, sizes[-1])))
    assert torch.equal(odd.forward(rows, odd.new_cache(130)), expected)


@pytest.mark.parametrize("source", [NEMOTRON, SETDLM, "classroom"], ids=["nemotron", "setdlm", "classroom"])
def test_every_lane_writes_plain_decodings_text_in_int8_and_says_int8(source):
    model = decoding.load(source, device="cpu", dtype="int8", adapter=source == NEMOTRON or None)
    lanes = [name for name, lane in SCHEDULES.items() if lane.kind != "unverified" and lane.suits(model.profile)]
    trace = decoding.collect(decoding.race(model, PROBLEM, lanes, max_new_tokens=60))
    assert len({tuple(lane["tokens"]) for lane in trace["lanes"]}) == 1
    assert (trace["model"]["dtype"], "int8" in trace["verdict"]["setup"]) == ("int8", True)
    for lane in {"tree", "lookup"} & set(lanes):  # These draw as plain decoding does.
        plain, other = (generate(model, PROBLEM, name, None, 60, 1.5, seed=3) for name in ("ar", lane))
        assert plain.tokens == other.tokens


def test_check_prints_how_far_int8_is_from_float32_and_can_fail(cli, classroom_model):
    status, out, _ = cli("check", "--model", "classroom", "--dtype", "int8", "--device", "cpu")
    assert (status, "OK       int8 against float32: KL 0.00" in out) == (0, True)
    other = replace(classroom_model.draft_model, name="another model")
    assert [finding.status for finding in check_quantisation(other, lambda: classroom_model)] != ["ok"]


def test_smollm2_in_int8_meets_both_aims(smollm):
    rounded = decoding.load("smollm2-135m", device="cpu", dtype="int8")
    assert [finding.status for finding in check_quantisation(rounded, lambda: smollm)] == ["ok"]


@pytest.mark.parametrize("engine", ["eager", "graphs", "fused"])
def test_int8_is_refused_by_the_other_engines(engine):
    with pytest.raises(InputError, match=f"Leave out the engine {engine}"):
        decoding.load(CAUSAL, device="cpu", dtype="int8", engine=engine)


def test_kernels_that_disagree_give_way_to_eager_and_never_pass_for_int8(monkeypatch):
    forward = CpuEngine.forward
    monkeypatch.setattr(CpuEngine, "forward", lambda *arguments: forward(*arguments) * 1.3)
    model = decoding.load(NEMOTRON, device="cpu", engine="tuned")
    assert (model.engine.mode, "disagreed" in model.describe()["notice"]) == ("eager", True)
    with pytest.raises(LoadError, match="int8 kernels cannot run here: it disagreed"):
        decoding.load(NEMOTRON, device="cpu", dtype="int8")


def test_kernels_compile_where_no_cache_folder_is_writable():
    # A read-only install with a read-only home fails in this way.
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(homeless := eval("lambda x: x + 1"))
    assert entry_point()(homeless)(1) == 2


def test_a_change_to_an_imported_kernel_refreshes_the_cache(tmp_path):
    shutil.copy(ROOT / "decoding/engines/cpu/compiling.py", tmp_path)
    (tmp_path / "outer.py").write_text(
        "from compiling import entry_point\nfrom inner import value\n"
        "@entry_point()\ndef outer(): return value()\nprint(outer())"
    )
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(f"from compiling import compiled\n@compiled\ndef value(): return {value}")
        assert subprocess.check_output([sys.executable, tmp_path / "outer.py"], text=True).strip() == value


@pytest.mark.parametrize("suffix", [".nbc", ".nbi"])
def test_a_damaged_cache_is_rebuilt(tmp_path, suffix):
    shutil.copy(ROOT / "decoding/engines/cpu/compiling.py", tmp_path)
    (tmp_path / "kernel.py").write_text(
        "from compiling import entry_point\n@entry_point()\ndef kernel(): return 7\n"
        "print(kernel(), sum(kernel.stats.cache_hits.values()))"
    )
    run = partial(subprocess.check_output, [sys.executable, tmp_path / "kernel.py"], text=True)
    run()
    (cached,) = tmp_path.rglob(f"*{suffix}")
    cached.write_bytes(cached.read_bytes()[:60])
    assert run().split() == ["7", "0"]
    assert run().split() == ["7", "1"]
