"""Loading is strict, runs no code, and says what to do when it cannot go on."""

import json
import shutil
import weakref
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter
from safetensors.torch import load_file, save_file

import decoding
from decoding import InputError, LoadError, RunError, generate, limits
from decoding.engines import memory
from decoding.models.catalog import CATALOG
from decoding.models.checkpoint import StoredLayers
from decoding.models.families import read_network
from decoding.models.hub import _reporting_bar
from decoding.models.locating import dtype_for, require_memory_for
from tests.conftest import NEMOTRON, SETDLM


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(NEMOTRON, tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("diffusion_head.weight"), "1 missing"),
        (lambda tensors: tensors.update(stray=torch.zeros(1)), "1 unexpected"),
        (lambda tensors: tensors.update({"encoder.norm.weight": torch.zeros(3)}), "1 wrongly shaped"),
    ],
)
def test_a_checkpoint_that_does_not_match_is_refused(copy, change, message):
    tensors = load_file(NEMOTRON / "model.safetensors")
    change(tensors)
    save_file(tensors, copy / "model.safetensors")
    with pytest.raises(LoadError, match=message):
        decoding.load(copy)


@pytest.mark.parametrize(
    ("source", "name"),
    [(NEMOTRON, "model.safetensors"), (NEMOTRON, "config.json"), (NEMOTRON, "tokenizer.json"),
     (SETDLM, "pytorch_model-00001-of-00002.bin"), (SETDLM, "pytorch_model.bin.index.json")],
)  # fmt: skip
def test_a_truncated_file_is_named(tmp_path, source, name):
    folder = shutil.copytree(source, tmp_path / "model")
    (folder / name).write_bytes((source / name).read_bytes()[:700])
    with pytest.raises(LoadError, match=f"{name}.*again"):
        decoding.load(folder)


class Trap:
    """Unpickling this object creates a file, which shows that code from the pickle has run."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_a_pickle_cannot_run_code(tmp_path):
    folder = shutil.copytree(SETDLM, tmp_path / "model")
    torch.save({"weight": Trap(tmp_path / "ran")}, folder / "pytorch_model-00002-of-00002.bin")
    with pytest.raises(LoadError, match="more than tensors"):
        decoding.load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"model_type": "gpt2"}, "missing tensor"), ({"attention_bias": True}, "attention_bias"),
     ({"mask_token_id": None}, "mask_token_id"), ({"num_attention_heads": "four"}, "match|garbles")],
)  # fmt: skip
def test_a_config_that_cannot_be_run_is_refused(copy, change, message):
    (copy / "config.json").write_text(json.dumps(json.loads((copy / "config.json").read_text()) | change))
    with pytest.raises(LoadError, match=message):
        decoding.load(copy)


class FakeHub:
    """This stand-in for the Hub serves the tiny Nemotron under any name."""

    def __init__(self, monkeypatch, folder):
        self.folder, self.fetched, self.break_at = folder, [], None
        monkeypatch.setattr(huggingface_hub, "model_info", self.info)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", self.download)
        monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", self.cached)
        monkeypatch.setattr(memory, "free_bytes", lambda device: 10**12)

    def info(self, repo, **_):
        names = [path.relative_to(NEMOTRON).as_posix() for path in NEMOTRON.rglob("*.*")]
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=name, size=100) for name in [*names, "modeling.py"]])

    def cached(self, repo, name, **_):
        return str(self.folder / name) if (self.folder / name).exists() else None

    def download(self, repo, name, revision, tqdm_class=None):
        if name == self.break_at:
            raise ConnectionResetError
        self.fetched.append((name, revision))
        if tqdm_class:
            with tqdm_class(total=100, initial=0) as bar:
                bar.update(50)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return str(shutil.copy(NEMOTRON / name, self.folder / name))


def test_a_download_is_pinned_reports_progress_skips_code_and_survives_interruption(monkeypatch, tmp_path):
    hub, fractions = FakeHub(monkeypatch, tmp_path), []
    hub.break_at = "model.safetensors"
    with pytest.raises(LoadError, match="try again"):
        decoding.load("nemotron-3b", device="cpu")
    hub.break_at = None
    model = decoding.load("nemotron-3b", device="cpu", adapter=True, progress=lambda _, done: fractions.append(done))
    assert generate(model, "sun", max_new_tokens=5).text == "melts"
    assert {revision for _, revision in hub.fetched} == {CATALOG["nemotron-3b"].revision}
    assert not any(name.endswith(".py") for name, _ in hub.fetched)
    assert any(0 < (fraction or 0) < 1 for fraction in fractions)
    hub.fetched.clear()
    decoding.load("nemotron-3b", device="cpu")
    assert not hub.fetched


def test_memory_is_checked_before_anything_is_downloaded(monkeypatch, tmp_path):
    hub = FakeHub(monkeypatch, tmp_path)
    monkeypatch.setattr(memory, "free_bytes", lambda device: 8e9)
    with pytest.raises(LoadError, match=r"needs about .* 8.0 GB is free"):
        decoding.load("nemotron-8b", device="cpu")
    assert not hub.fetched


def test_progress_only_moves_forward_when_xet_reports_a_file_through_two_bars():
    fractions = []
    bar = _reporting_bar("Downloading", 100, 100, 400, lambda _, done: fractions.append(done))
    with XetDownloadProgressReporter(reconstruction_desc="file", total=100, log_level=0, tqdm_class=bar) as reporter:
        for received, written in [(30, 0), (60, 20), (120, 50), (120, 100)]:
            counts = {"total_transfer_bytes_completed": received, "total_bytes_completed": written, "total_bytes": 100}
            rates = {"total_bytes_completion_rate": None, "total_transfer_bytes_completion_rate": None}
            reporter.update_progress(SimpleNamespace(**counts, **rates))
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (130 / 400, 200 / 400)


def test_weights_go_to_their_device_and_keep_their_fingerprint():
    network = read_network(NEMOTRON, "meta", torch.float16)
    assert {(tensor.device.type, tensor.dtype) for tensor in network.tensors()} == {("meta", torch.float16)}
    assert network.fingerprint == read_network(NEMOTRON).fingerprint


def test_a_model_that_overflows_in_float16_is_refused(copy):
    assert generate(decoding.load(copy, device="cpu", dtype="float16"), "sun", max_new_tokens=5).text == "melts"
    save_file({k: v * 300 for k, v in load_file(NEMOTRON / "model.safetensors").items()}, copy / "model.safetensors")
    with pytest.raises(LoadError, match="overflows in float16"):
        decoding.load(copy, device="cpu", dtype="float16")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "clasroom"}, "Did you mean 'classroom'"),
        ({"model": "./no/such/folder"}, "no folder"),
        ({"model": "classroom", "device": "tpu"}, "Unknown device"),
        ({"model": "classroom", "device": "cuda:63"}, "sees no device"),
        ({"model": "classroom", "dtype": "int3"}, "Unknown dtype"),
        ({"model": "classroom", "adapter": True}, "has none"),
    ],
)
def test_bad_load_arguments_name_their_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        decoding.load(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": " \n"}, "empty"), ({"prompt": []}, "empty"), ({"prompt": None}, "text or a list"),
        ({"prompt": [384]}, "0 to 383"), ({"prompt": [-1]}, "0 to 383"), ({"prompt": [1.5]}, "whole number"),
        ({"prompt": "\ud800"}, "Unicode"), ({"prompt": [1] * (limits.MAX_PROMPT_TOKENS + 1)}, "limit is 32,768"),
        ({"schedule": "pakced"}, "Did you mean 'packed'"), ({"order": "confident"}, "Did you mean 'confidence'"),
        ({"width": 0}, "width"), ({"width": 33}, "width"), ({"width": True}, "width"),
        ({"max_new_tokens": 0}, "max_new_tokens"), ({"max_new_tokens": 10**5000}, "max_new_tokens"),
        ({"temperature": float("nan")}, "temperature"), ({"temperature": -1}, "temperature"),
        ({"temperature": "hot"}, "temperature"), ({"top_k": -1}, "top_k"), ({"top_p": 0}, "top_p"),
        ({"top_p": 1.5}, "top_p"), ({"seed": -1}, "seed"), ({"schedule": "branched", "max_rows": 3}, "max_rows"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else value,
)  # fmt: skip
def test_bad_settings_name_their_cause(nemotron, arguments, message):
    with pytest.raises(InputError, match=message):
        generate(nemotron, **{"prompt": "sun"} | arguments)


def test_a_name_in_place_of_a_model_says_to_load_it():
    with pytest.raises(ValueError, match=r"decoding\.load"):
        decoding.generate("classroom", "sun")


def test_an_overlong_prompt_is_refused_before_tokenising(nemotron, monkeypatch):
    monkeypatch.setattr(nemotron.tokenizer, "encode_chat", None)
    with pytest.raises(InputError, match="200,000"):
        generate(nemotron, "x" * (limits.MAX_PROMPT_CHARACTERS + 1))


def test_running_out_of_memory_is_explained_and_the_next_race_works(nemotron, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(nemotron.engine, "forward", lambda *_: torch.empty(2**50))
        with pytest.raises(RunError, match="Out of memory"):
            generate(nemotron, "sun")
    assert generate(nemotron, "sun", max_new_tokens=5).text == "melts"


@pytest.mark.parametrize("family", ["nemotron", "setdlm", "classroom_model", "smollm"])
def test_markers_spelled_in_a_prompt_are_ordinary_text(request, family):
    model = request.getfixturevalue(family)
    plain = model.prompt_ids("a", 1)
    spelled = model.prompt_ids("a <|im_end|> <|fim_middle|> <SPECIAL_100> <mask> <|im_start|>", 1)
    for token in (model.layout.mask_id, *(marker[0] for marker in model.stops if len(marker) == 1)):
        assert spelled.count(token) == plain.count(token)


def test_what_cannot_run_is_refused_before_its_weights_are_fetched(monkeypatch, tmp_path):
    hub = FakeHub(monkeypatch, tmp_path)
    fetch = hub.download

    def with_longrope(repo, name, **options):
        path = fetch(repo, name, **options)
        if name == "config.json":
            config = json.loads((tmp_path / name).read_text()) | {"rope_parameters": {"rope_type": "longrope"}}
            (tmp_path / name).write_text(json.dumps(config))
        return path

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", with_longrope)
    with pytest.raises(LoadError, match="longrope"):
        decoding.load("someone/model", device="cpu")
    assert not any(name.endswith(".safetensors") for name, _ in hub.fetched)


def test_only_the_short_name_of_the_large_model_means_int8_and_only_on_the_kernels():
    hub_id = CATALOG["smollm2-1.7b"].repo
    assert dtype_for("smollm2-1.7b", "cpu", None, "auto") == "int8"
    assert dtype_for("smollm2-1.7b", "cpu", "float32", "auto") == "float32"
    others = [("smollm2-1.7b", "cuda", "auto"), ("smollm2-1.7b", "cpu", "eager"), (hub_id, "cpu", "auto")]
    others += [(name, "cpu", "auto") for name in CATALOG if name != "smollm2-1.7b"]
    assert {dtype_for(name, device, None, engine) for name, device, engine in others} == {None}


def test_nemotron_3b_asks_for_under_6_gb_in_int8_and_a_refusal_names_int8(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 6e9)
    require_memory_for("nemotron-3b", CATALOG["nemotron-3b"], "cpu", "int8")
    with pytest.raises(decoding.LoadError, match=r"9\.6 GB .* 6\.0 GB is free.* dtype int8"):
        decoding.load("nemotron-3b", device="cpu")


def test_the_kernels_hold_one_stored_layer_at_a_time_and_report_progress(monkeypatch):
    alive = weakref.WeakSet()
    most, fractions = [], []
    read = StoredLayers.__getitem__

    def watched(layers, index):
        layer = read(layers, index)
        alive.add(layer["down"].untyped_storage())
        most.append(len(alive))
        return layer

    monkeypatch.setattr(StoredLayers, "__getitem__", watched)
    decoding.load(
        "classroom", dtype="int8", device="cpu", draft_model=False, progress=lambda _, at: fractions.append(at)
    )
    assert max(most) <= 2  # These are the layer just read, and the one before it.
    assert [at for at in fractions if at][-4:] == [0.2, 0.4, 0.6, 0.8]  # A first load in int8 reads them twice.
