"""One's own model and drafter, from the Hub, by variables alone. The Hub is a folder here."""

import shlex
import shutil

import huggingface_hub
import pytest
from huggingface_hub.utils import filter_repo_objects

import decoding
from app.commands.serve import config_from, parse_arguments
from app.page.choices import offered_choices
from decoding.training.model_card import CARD
from tests.conftest import CAUSAL, DATA, NEMOTRON
from tests.hosting.test_space import documented, run_hf  # noqa: F401 (a fixture)

DRAFTER = DATA / "format-1" / "drafter"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    repos = {"you/drafter": DRAFTER, "you/notes": DATA / "format-2"}

    def download(repo, allow_patterns):
        if repo not in repos:
            raise ConnectionError
        (snapshot := tmp_path / "snapshots" / repo).mkdir(parents=True, exist_ok=True)
        for name in filter_repo_objects([path.name for path in repos[repo].iterdir()], allow_patterns=allow_patterns):
            shutil.copy(repos[repo] / name, snapshot)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    return repos


def test_a_hub_id_loads_the_same_drafter_as_its_folder(hub):
    by_id, by_folder = (decoding.load(CAUSAL, adapter=source) for source in ("you/drafter", DRAFTER))
    assert by_id.digests() == by_folder.digests()
    assert "the drafter's weights" in by_id.digests()


def test_a_folder_wins_over_a_hub_id_and_a_wrong_id_is_explained(hub, tmp_path):
    with pytest.raises(decoding.LoadError, match="not a drafter"):
        decoding.load(CAUSAL, adapter="you/notes")
    with pytest.raises(decoding.LoadError, match="Could not download runs/mine"):
        decoding.load(CAUSAL, adapter="runs/mine")
    shutil.copytree(DRAFTER, tmp_path / "runs" / "mine")
    assert decoding.load(CAUSAL, adapter="runs/mine").adapter


def test_the_documented_upload_holds_a_whole_trained_drafter_and_none_of_its_prompts(cli, hub, run_hf, tmp_path):  # noqa: F811
    (tmp_path / "prompts.txt").write_text("sun\nice\nmoon")
    train = ["train", "--model", CAUSAL, "--prompts", "prompts.txt", "--start-from", "you/drafter", "--steps", 1]
    assert cli(*train, "--answer-tokens", 12, "--out", "my-drafter")[0] == 0
    (command,) = documented("hf upload YOU/my-drafter")
    assert shlex.join(command[4:]).replace("'", '"').removeprefix(". ") in CARD
    shared = run_hf(command)["upload_folder"]["allow_patterns"]
    names = list(
        filter_repo_objects([path.name for path in (tmp_path / "my-drafter").iterdir()], allow_patterns=shared)
    )
    assert not [name for name in names if name.startswith("training")]
    hub["YOU/my-drafter"] = tmp_path / "uploaded"
    shutil.copytree("my-drafter", "uploaded", ignore=lambda _, found: set(found) - set(names))
    assert (
        decoding.load(CAUSAL, adapter="YOU/my-drafter").digests()
        == decoding.load(CAUSAL, adapter="my-drafter").digests()
    )


@pytest.fixture
def variables(monkeypatch, hub):
    for name, value in {"MODEL": CAUSAL, "ADAPTER": "you/drafter", "DRAFT_MODEL": NEMOTRON}.items():
        monkeypatch.setenv(f"PACKED_SS_{name}", str(value))


def default_model(*arguments):
    return offered_choices(config_from(parse_arguments(arguments)))["models"][0]


def test_the_variables_make_the_page_race_the_papers_three_on_that_model(variables):
    model = default_model()
    assert (model["name"], model["isBuiltIn"]) == ("causal-tiny", False)
    assert model["defaultLanes"] == ["ar", "linear", "quadratic", "packed"]
    assert "draft" in [schedule["name"] for schedule in model["schedules"]]


def test_a_flag_wins_and_another_model_does_not_get_the_variables_drafter(variables, cli):
    assert default_model("--adapter", "false", "--draft-model", "none")["defaultLanes"] == ["ar", "lookup"]
    assert default_model("--model", "classroom")["isBuiltIn"]
    status, out, _ = cli("race", "sun", "--max-new-tokens", 4)
    assert (status, "Packed-SS" in out) == (0, True)
