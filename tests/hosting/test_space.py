"""From a clone to a Space: the repository's own files, and the commands in docs/hosting.md."""

import re
import shlex
import shutil
import subprocess
import tomllib
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi
from huggingface_hub.cli.hf import main as hf
from huggingface_hub.utils import DEFAULT_IGNORE_PATTERNS, filter_repo_objects
from packaging.requirements import Requirement

from scripts.serving import ROOT


def documented(command):
    text = (ROOT / "docs" / "hosting.md").read_text().replace("\\\n", "")
    return [shlex.split(line) for line in re.findall(rf"^    ({command} .*)$", text, re.MULTILINE)]


@pytest.fixture
def run_hf(monkeypatch, tmp_path):
    """Runs the installed `hf`, and returns what it asked of the Hub's API."""
    asked = []

    def answer(name, reply):
        monkeypatch.setattr(HfApi, name, lambda _, *args, **options: asked.append((name, options)) or reply)

    class Address(str):
        repo_id = "YOU/packed-ss"

    answer("create_repo", Address("https://huggingface.co/spaces/YOU/packed-ss"))
    answer("upload_folder", SimpleNamespace(commit_url="uploaded", pr_url=None))
    monkeypatch.setattr("huggingface_hub.cli.hf.check_cli_update", lambda *_, **__: None, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.chdir(tmp_path)

    def run(command):
        asked.clear()
        monkeypatch.setattr("sys.argv", command)
        with pytest.raises(SystemExit) as ended:
            hf()
        assert not ended.value.code
        return dict(asked)

    return run


def test_the_space_is_created_with_its_hardware(run_hf):
    *created, own = [run_hf(command)["create_repo"] for command in documented("hf repos create")]
    assert {"key": "PACKED_SS_ADAPTER", "value": "YOU/my-drafter"} in own["space_variables"]
    assert [space["space_hardware"] for space in created] == ["zero-a10g", "a10g-small"]
    for space in created:
        assert (space["repo_type"], space["space_sdk"]) == ("space", "gradio")
        assert space["space_variables"] == [{"key": "GRADIO_SSR_MODE", "value": "false"}]


def test_the_upload_holds_the_product_and_none_of_a_clones_litter(run_hf, tmp_path):
    shutil.copy(ROOT / "README.md", tmp_path)
    (command,) = documented("hf upload YOU/packed-ss")
    upload = run_hf(command)["upload_folder"]
    assert (upload["repo_id"], upload["repo_type"]) == ("YOU/packed-ss", "space")
    listing = ["git", "ls-files", "app.py", "README.md", "requirements.txt", "app", "decoding", "assets"]
    product = subprocess.run(listing, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
    litter = [
        ".venv/bin/python",
        "node_modules/a/b.js",
        ".mypy_cache/x",
        "app/__pycache__/a.pyc",
        "results/a",
        ".git/x",
    ]
    ignored = [*upload["ignore_patterns"], *DEFAULT_IGNORE_PATTERNS]
    assert list(filter_repo_objects(product + litter, ignore_patterns=ignored)) == product


def test_the_repository_is_a_space():
    front = dict(line.split(": ", 1) for line in (ROOT / "README.md").read_text().split("---")[1].strip().splitlines())
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    required = {requirement.name: requirement.specifier for requirement in map(Requirement, lines)}
    assert (front["sdk"], front["app_file"], front["python_version"]) == ("gradio", "app.py", '"3.12"')
    assert len(front["short_description"]) <= 60
    assert front["sdk_version"] in required["gradio"]
    assert "spaces" not in required
    versions = ["2.10.0", "2.11.0+cu126", "2.12.1", "2.13.0+cpu", "2.13.1", "2.14.0"]
    assert list(required["torch"].filter(versions)) == versions[1:4]


def test_the_package_needs_what_the_space_does_but_accepts_any_torch():
    space = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    package = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert package == ["torch", *(line for line in space if Requirement(line).name != "torch")]
