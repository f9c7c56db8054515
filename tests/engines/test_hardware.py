"""These tests choose a device, a dtype and the models that fit, on made-up machines."""

import json
import shutil
from contextlib import nullcontext

import pytest
import torch

import decoding
from app.hosting.config import host_config
from decoding import InputError, LoadError
from decoding.engines import choice, hardware, memory, self_check
from decoding.engines.eager import EagerEngine
from decoding.models import loading
from decoding.models.families import read_network
from decoding.models.locating import locate
from decoding.network.shapes import SHAPES
from decoding.network.transformer import Network
from decoding.training import drafter
from tests.conftest import CAUSAL

CUDA_13 = ["sm_75", "sm_80", "sm_120", "compute_120"]
CUDA_12_6 = ["sm_50", "sm_70", "sm_80", "sm_86", "sm_90a"]


@pytest.fixture
def machine(monkeypatch):
    """Return a function that makes torch and the driver describe a machine. `gpu` and `host` are its free bytes."""

    def set_up(
        card="NVIDIA A10G",
        driver="580.65",
        cuda="13.0",
        seen=True,
        capability=(8, 6),
        gpu=24e9,
        host=64e9,
        built_for=CUDA_13,
    ):
        def bfloat16(including_emulation=True):
            return including_emulation or capability >= (8, 0)

        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(hardware, "_installed_card", lambda: card and (card, driver))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: seen)
        monkeypatch.setattr(torch.cuda, "device", nullcontext)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)
        monkeypatch.setattr(hardware, "_ask_the_driver", lambda _: "{}.{}\n".format(*capability))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", bfloat16)
        monkeypatch.setattr(memory, "free_bytes", lambda device: host if device == "cpu" else gpu)

    return set_up


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ({"cuda": None, "seen": False}, "built without CUDA. Install a CUDA build"),
        ({"driver": "550.54", "seen": False}, "needs driver 580 or later, and this one is 550.54. Update the driver"),
        ({"capability": (7, 0)}, "no kernels for a card that old"),
        (
            {"capability": (12, 0), "built_for": CUDA_12_6},
            "a card that new. To use it, install a build of torch for CUDA 12.8",
        ),
        ({"seen": False}, "cannot start CUDA"),
    ],
)
def test_a_card_that_torch_cannot_use_is_explained_in_the_page_and_the_terminal(machine, cli, setup, words):
    machine(**setup)
    assert hardware.choose_device(None) == "cpu"
    assert words in host_config().notices[0]
    assert words in cli("race", "Mia", "--model", "classroom", "--max-new-tokens", 1)[2]
    assert decoding.load("classroom", device="cpu").engine.notice is None
    with pytest.raises(InputError, match=words):
        hardware.choose_device("cuda")


@pytest.mark.parametrize(
    "setup",
    [{}, {"card": None, "seen": False}, {"capability": (13, 0)}, {"capability": (8, 9), "built_for": CUDA_12_6}],
)
def test_nothing_is_said_of_a_card_that_works_or_is_not_there(machine, setup):
    machine(**setup)
    assert hardware.unusable_gpu() is None


@pytest.mark.parametrize(("capability", "is_advised"), [((8, 6), True), ((12, 0), False)])
def test_an_older_build_is_advised_only_for_a_card_that_it_has_kernels_for(machine, capability, is_advised):
    machine(driver="575.64", seen=False, capability=capability)
    assert ("CUDA 12.6" in hardware.unusable_gpu()) == is_advised


@pytest.mark.parametrize(("engine", "change"), [("transformers", {}), ("auto", {"model_type": "gemma"})])
def test_a_model_that_transformers_runs_must_fit_whole_in_main_memory(machine, tmp_path, engine, change):
    machine(host=(CAUSAL / "model.safetensors").stat().st_size * 0.9)
    assert locate(CAUSAL, "cuda", "float32", False).folder == CAUSAL
    folder = shutil.copytree(CAUSAL, tmp_path / "model")
    (folder / "config.json").write_text(json.dumps(json.loads((CAUSAL / "config.json").read_text()) | change))
    with pytest.raises(LoadError, match="main memory"):
        locate(folder, "cuda", "float32", False, engine=engine)


@pytest.mark.parametrize("capability", [(7, 5), (8, 0)])
def test_training_counts_the_bytes_that_its_cache_really_takes(machine, monkeypatch, capability):
    machine(capability=capability)
    monkeypatch.setattr(choice, "EagerEngine", lambda base, lora, _, dtype: EagerEngine(base, lora, "cpu", dtype))
    network = read_network(CAUSAL)
    assert drafter._slot_bytes(network, "cuda") == choice.quickest_engine(network, "cuda").allocate(1).nbytes


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)])
def test_bf16_is_never_emulated(machine, capability, dtype):
    machine(capability=capability)
    assert hardware.choose_dtype(None, "cuda", prefers_16_bits=True) == dtype


@pytest.mark.parametrize(
    ("setup", "default", "large"),
    [
        ({"card": None, "seen": False}, "smollm2-135m", []),
        ({"gpu": 8e9}, "smollm2-135m", []),
        ({"gpu": 15e9}, "nemotron-3b", ["nemotron-3b", "setdlm-smax16", "setdlm-smax32"]),
        ({"gpu": 24e9, "host": 13e9}, "nemotron-3b", ["nemotron-3b", "nemotron-8b", "setdlm-smax16", "setdlm-smax32"]),
        ({"gpu": 24e9, "host": 3e9}, "nemotron-3b", ["nemotron-3b", "setdlm-smax16", "setdlm-smax32"]),
    ],
)
def test_a_host_offers_only_what_fits_on_the_card_and_off_it(machine, setup, default, large):
    machine(**setup)
    config = host_config()
    assert config.default_model == default
    assert [name for name in config.models if name.startswith(("nemotron", "setdlm"))] == large


def test_a_listed_model_that_does_not_fit_is_left_out_with_the_reason(machine):
    machine(gpu=15e9)
    config = host_config(models=["classroom", "nemotron-8b"])
    assert list(config.models) == ["classroom"]
    assert "nemotron-8b needs about 21.2 GB of GPU memory" in config.notices[0]
    with pytest.raises(LoadError, match="GPU memory"):
        host_config("nemotron-8b")


@pytest.mark.parametrize("names", memory.CGROUP_FILES)
def test_a_containers_limit_counts_and_its_page_cache_does_not(monkeypatch, tmp_path, names):
    for name, text in zip(names, ["5000\n", "3000\n", "anon 9\nactive_file 300\ninactive_file 700\n"], strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    assert memory.free_bytes("cpu") == 3000
    (tmp_path / names[0]).write_text("max\n")
    assert memory.free_bytes("cpu") > 10**6


def test_mps_is_never_chosen_unasked_and_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.choose_device(None) != "mps"
    assert hardware.choose_device("mps") == "mps"
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(InputError, match="Apple silicon"):
        decoding.load("classroom", device="mps")


@pytest.mark.parametrize("fault", [None, "forward", "draw"])
def test_mps_is_checked_against_the_cpu_before_use(monkeypatch, fault):
    """The CPU stands in for Apple's GPU."""

    class StandIn(EagerEngine):
        def __init__(self, network, drafter, device, dtype):
            super().__init__(network, drafter, "cpu", dtype)

        def forward(self, rows, cache):
            return super().forward(rows, cache) * (1.1 if fault == "forward" else 1)

    monkeypatch.setattr(choice, "EagerEngine", StandIn)
    monkeypatch.setattr(choice, "draws_agree", lambda device: self_check.draws_agree("cpu"))
    if fault == "draw":
        monkeypatch.setattr(self_check, "draw", lambda weights, uniforms: weights.argmax(-1))
    with pytest.raises(LoadError, match="failed its self-check") if fault else nullcontext():
        assert (
            choice.build_engine(Network.random(SHAPES["tiny"], 0), None, "mps", torch.float32, "auto").mode == "eager"
        )


@pytest.mark.parametrize(("capability", "half"), [((7, 5), "in float16"), ((8, 0), "in bfloat16")])
def test_float32_on_a_gpu_comes_with_a_hint(machine, capability, half):
    machine(capability=capability)
    assert half in loading._precision_notice(torch.float32, "cuda", 10**9)
    assert loading._precision_notice(torch.float32, "cpu", 10**9) is None


def test_an_old_torch_is_named(monkeypatch):
    assert hardware.untested_torch() is None
    monkeypatch.setattr(torch, "__version__", "2.9.1+cu126")
    assert "2.9.1+cu126 is older than 2.11" in decoding.load("classroom", device="cpu").engine.notice
