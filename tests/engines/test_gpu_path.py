"""These tests run the GPU's code on a CPU. They count each lane's waits for its device, and try real 16-bit weights."""

import pytest
import torch

import decoding
from decoding.checks import gpu
from decoding.models.model import Model
from decoding.races.runner import Runner
from decoding.races.settings import RaceOptions
from tests.conftest import PROBLEM

READS = {"tolist", "item", "numpy", "cpu", "__int__", "__float__", "__bool__", "__index__", "nonzero"}


class OnDevice(torch.Tensor):
    """These logits claim to be on a GPU, as does all that is made from them. Reading a value would be a wait there."""

    is_cpu = False
    reads = 0

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        cls.reads += getattr(function, "__name__", "") in READS
        return super().__torch_function__(function, types, args, kwargs)


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1, "top_p": 0.9}], ids=["greedy", "sampled"])
@pytest.mark.parametrize("schedule", ["ar", "linear", "quadratic", "packed", "branched", "tree", "lookup", "draft"])
def test_a_lane_reads_from_its_device_once_a_call_and_once_more_for_a_draft_model(
    classroom_model, monkeypatch, schedule, sampling
):
    logits = Model.logits
    monkeypatch.setattr(Model, "logits", lambda *given: logits(*given).as_subclass(OnDevice))
    monkeypatch.setattr(Model, "on_cpu", False)
    monkeypatch.setattr(OnDevice, "reads", 0)
    (lane,) = RaceOptions([schedule], max_new_tokens=30, **sampling).lanes(classroom_model.profile)
    with Runner(classroom_model, classroom_model.prompt_ids(PROBLEM, 30), lane) as runner:
        calls = len(list(runner))
    assert OnDevice.reads == (2 * calls if schedule == "draft" else calls)


@pytest.fixture(scope="module")
def exact(smollm):
    return decoding.load("smollm2-135m", device="cpu", engine="eager")


@pytest.mark.parametrize(("dtype", "lane"), [("bfloat16", "tree"), ("float16", "packed")])
def test_real_weights_in_16_bits_keep_their_graphs(exact, monkeypatch, dtype, lane):
    """Most processors only emulate 16 bits. `make gpu-check` runs every lane, for longer."""
    monkeypatch.setattr(gpu, "REAL_TOKENS", 4)
    monkeypatch.setattr(gpu, "_lanes_of", lambda *_: [lane])
    model = decoding.load("smollm2-135m", device="cpu", dtype=dtype, engine="graphs")
    (finding,) = gpu.check_real_weights(model, exact)
    assert finding.status == "ok", finding.detail
    assert model.engine.notice is None
