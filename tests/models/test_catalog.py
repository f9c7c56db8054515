"""A catalog entry owns its family and its tuned widths, and a new family needs only one record and one entry."""

import json
import shutil

import pytest
import torch

import decoding
from decoding.assets import asset
from decoding.core.profile import ByLayout, Profile
from decoding.layouts import BlockLayout
from decoding.models import families, hub
from decoding.models.catalog import CATALOG, Entry
from decoding.models.checkpoint import read_tensors, weight_paths
from decoding.models.families import Checkpoint, Family, family_of
from decoding.models.loading import profile_of
from decoding.models.locating import bytes_to_download
from decoding.models.tokenizer import Tokenizer
from decoding.network.architecture import Architecture
from decoding.schedules import SCHEDULES
from scripts.serving import ROOT
from tests.conftest import CAUSAL, DATA, NEMOTRON, SETDLM


def read_sibling(opening, config):
    folder, mask_id = opening.folder, config["mask_token_id"]
    network = opening.network(Architecture.from_config(config), lambda: read_tensors(weight_paths(folder)))
    tokenizer = Tokenizer(folder, reserved=[mask_id])
    return Checkpoint(network, tokenizer, stops=[[config["eos_token_id"]]], layout=BlockLayout(mask_id))


SIBLING = Family(
    recognises=lambda config: config.get("model_type") == "sibling",
    read=read_sibling,
    profile=lambda folder, config: Profile("block"),
    stored_dtype=torch.float32,
)
SIBLING_ENTRY = Entry(
    about="A model that drafts with blocks of masks.",
    family=SIBLING,
    profile=Profile("block", tuned_widths={"linear": 5, "packed": 6}),
    repo="someone/sibling",
    parameters=1e5,
)


@pytest.fixture
def sibling_folder(tmp_path):
    """Return the tiny Nemotron under another model type and other tensor names, which no built-in family can read."""
    folder = shutil.copytree(NEMOTRON, tmp_path / "sibling")
    shutil.copy(CAUSAL / "model.safetensors", folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "sibling"}))
    return folder


def test_a_second_family_with_nemotrons_layout_needs_one_record_and_one_entry(sibling_folder, nemotron, monkeypatch):
    monkeypatch.setattr(families, "FAMILIES", [SIBLING, *families.FAMILIES])
    monkeypatch.setitem(CATALOG, "sibling", SIBLING_ENTRY)

    # Its size comes from its own family's float32, and not from Nemotron's BF16.
    monkeypatch.setattr(hub, "cached_snapshot", lambda *_: None)
    assert bytes_to_download(SIBLING_ENTRY) == 4e5

    monkeypatch.setattr(hub, "cached_snapshot", lambda *_: sibling_folder)
    expected = decoding.generate(nemotron, "sun", "ar", max_new_tokens=8).tokens
    tuned, untuned = [None, 5, 7, 6], [None, 31, 7, 31]
    for source, widths in [("sibling", tuned), ("someone/sibling", tuned), (sibling_folder, untuned)]:
        model = decoding.load(source, device="cpu")
        lanes = decoding.collect(decoding.race(model, "sun", max_new_tokens=8))["lanes"]
        assert [lane["width"] for lane in lanes] == widths
        assert [lane["tokens"] for lane in lanes] == [expected] * 4
    with pytest.raises(decoding.InputError, match="has none"):
        decoding.load("sibling", device="cpu", adapter=True)


@pytest.mark.parametrize(
    ("source", "drafter_folder", "widths"),
    [
        ("smollm2-135m", None, [4, 1, 3, 8]),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", None, [4, 1, 3, 8]),
        ("smollm2-1.7b", None, [4, 1, 4, 6]),
        (CAUSAL, asset("models", "smollm2-135m-drafter"), [5, 2, 5, 8]),
        ("classroom", None, [15, 7, 15, 31]),
        (asset("models", "classroom"), None, [15, 7, 15, 31]),
        (asset("models", "classroom-anyorder"), None, [8, 8, 8, 8]),
        ("nemotron-3b", None, [31, 7, 31, 31]),
        (NEMOTRON, None, [31, 7, 31, 31]),
        ("setdlm-smax32", None, [16, 16, 16, 16]),
        (SETDLM, None, [8, 8, 8, 8]),
    ],
)
def test_default_widths_by_short_name_hub_id_and_folder(source, drafter_folder, widths):
    profile = profile_of(source, drafter_folder, "cpu", None)
    assert [SCHEDULES[name].default_width(profile) for name in ("linear", "quadratic", "packed", "tree")] == widths


def test_tuned_widths_hold_only_with_the_drafter_that_they_were_tuned_for(smollm):
    assert smollm.profile == CATALOG["smollm2-135m"].profile
    assert not profile_of("smollm2-135m", DATA / "format-1" / "drafter", "cpu", None).tuned_widths


def test_each_entry_tunes_real_schedules_and_names_the_family_of_its_files():
    for entry in CATALOG.values():
        assert entry.profile.tuned_widths.keys() <= SCHEDULES.keys()
        if not entry.repo:
            assert family_of(asset("models", entry.shipped)) is entry.family


def test_no_schedule_names_a_checkpoint():
    for path in (ROOT / "decoding" / "schedules").rglob("*.py"):
        assert not [name for name in CATALOG if f'"{name}"' in path.read_text()], path


def test_an_unknown_layout_gets_no_other_layouts_default():
    with pytest.raises(AttributeError, match="spiral"):
        ByLayout(block=1, adapted=2, aligned=3).of(Profile("spiral"))
