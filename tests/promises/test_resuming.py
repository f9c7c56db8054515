"""An unfinished run goes on if today's code would go on with it alike. If not, it is refused, and left as it was.

tests/data/begun holds runs that each release began on one file, which each of them read differently.
"""

import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import decoding
from decoding.prompts import request
from tests.conftest import CAUSAL, DATA, NEMOTRON, contents

BEGUN, UNFINISHED = DATA / "begun", DATA / "format-1" / "unfinished"
FILE = BEGUN / "changed.jsonl"
BENCH = ["bench", "--model", NEMOTRON, "--device", "cpu", "--schedules", "ar,packed", "--max-new-tokens", 8]
TRAIN = ["train", "--model", CAUSAL, "--device", "cpu", "--masks", 5, "--rank", 2, "--answer-tokens", 24]


def outputs(text):
    return [(r["prompt"], r["schedule"], r["seed"], r["tokens"]) for r in map(json.loads, text.splitlines())]


def refusal(cli, folder, *command):
    """Run a command that must be refused and must leave the folder as it was. Return its error."""
    before = contents(folder)
    status, _, errors = cli(*command, "--out", folder)
    assert status == 2
    assert contents(folder) == before
    return errors


def begun_on(folder, **machine):
    """Rewrite run.json as if the run had begun on this machine."""
    run = json.loads((folder / "run.json").read_text())
    run["environment"] |= machine
    (folder / "run.json").write_text(json.dumps(run))


OPTIONS = ["--model", "classroom", "--device", "cpu", "--temperature", 1, "--repeats", 1, "--max-new-tokens", 12]


def test_a_half_finished_benchmark_in_the_first_wording_is_refused_untouched(cli, tmp_path):
    folder = shutil.copytree(UNFINISHED / "mbpp", tmp_path / "mbpp")
    arguments = ["--task", "mbpp", "--data", UNFINISHED / "mbpp.jsonl", "--schedules", "ar,packed"]
    assert "Choose another --out to measure afresh" in refusal(cli, folder, "bench", *arguments, *OPTIONS)


def test_a_half_finished_benchmark_resumes_to_the_released_result(cli, tmp_path):
    folder = shutil.copytree(UNFINISHED / "classroom", tmp_path / "classroom")
    begun = (folder / "responses.jsonl").read_text()
    begun_on(folder, cores=os.cpu_count(), threads=torch.get_num_threads())
    arguments = ["--task", "classroom", "--limit", 2, "--schedules", "linear,packed,branched"]
    status, _, errors = cli("bench", *arguments, *OPTIONS, "--out", folder)
    assert status == 0, errors
    resumed = (folder / "responses.jsonl").read_text()
    assert resumed.startswith(begun)
    assert outputs(resumed) == outputs((UNFINISHED / "classroom-finished.jsonl").read_text())
    assert (folder / "report.html").exists()


@pytest.mark.parametrize(
    ("release", "step"), [("f582a6d", "Choose another --out to measure afresh"), ("fb00dba", "choose another --out")]
)
def test_a_benchmark_whose_file_is_now_read_otherwise_is_refused(cli, tmp_path, release, step):
    folder = shutil.copytree(BEGUN / release / "benchmark", tmp_path / "run")
    assert step in refusal(cli, folder, *BENCH, "--prompts", FILE)


@pytest.mark.parametrize("release", ["f582a6d", "fb00dba", "2bfe2ea"])
def test_training_that_a_release_began_is_refused_and_its_drafter_is_a_start(cli, tmp_path, release):
    folder = shutil.copytree(BEGUN / release / "training", tmp_path / "run")
    assert "--start-from" in refusal(cli, folder, *TRAIN, "--prompts", FILE, "--steps", 6)
    assert cli(*TRAIN, "--prompts", FILE, "--steps", 1, "--start-from", folder, "--out", tmp_path / "next")[0] == 0


@pytest.mark.parametrize("command", [BENCH, [*TRAIN, "--steps", 2]])
def test_a_new_run_needs_neither_the_reader_nor_the_file_again(cli, tmp_path, monkeypatch, command):
    file = shutil.copy(FILE, tmp_path / "mine.jsonl")
    arguments = [*command, "--prompts", file, "--out", tmp_path / "run"]
    assert cli(*arguments)[0] == 0
    file.write_text('{"prompt": "Edited"}')
    assert cli(*arguments)[0] == 2
    monkeypatch.delattr(request, "read_prompts")
    shutil.copy(FILE, file)
    assert cli(*arguments)[0] == 0
    file.unlink()
    assert cli(*arguments)[0] == 0


def merge_a_lora(model):
    tensors = {name: tensor.clone() for name, tensor in load_file(model / "model.safetensors").items()}
    for name in tensors:
        if "q_proj" in name or "v_proj" in name:
            tensors[name] = tensors[name].flip(0)
    save_file(tensors, model / "model.safetensors")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


CHANGES = {
    "the weights": merge_a_lora,
    "the model's config": lambda model: edit(model / "config.json", '"rms_norm_eps": ', '"rms_norm_eps": 1.0, "was": '),
    "the chat template": lambda model: edit(model / "chat_template.jinja", "<think>", "<ponder>"),
}


@pytest.fixture
def finished(cli, tmp_path):
    """Return a copy of a model, the folder of a finished benchmark of it, and the command without its --out."""
    model = shutil.copytree(CAUSAL, tmp_path / "model")
    command = ["bench", "--model", model, "--prompts", DATA / "everyday.txt", "--limit", 2, "--max-new-tokens", 8]
    assert cli(*command, "--out", tmp_path / "run")[0] == 0
    return model, tmp_path / "run", command


def without(folder, *keys):
    """Remove keys from run.json, as if an earlier release had written it."""
    run = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps({key: value for key, value in run.items() if key not in keys}))


@pytest.mark.parametrize("part", CHANGES)
def test_a_changed_model_is_never_given_the_old_ones_results(cli, finished, part):
    model, folder, command = finished
    CHANGES[part](model)
    assert f"a change to {part}" in refusal(cli, folder, *command)


def test_a_changed_model_is_noticed_in_a_folder_that_holds_no_digests(cli, finished):
    model, folder, command = finished
    without(folder, "code", "made_with")
    assert cli(*command, "--out", folder)[0] == 0
    merge_a_lora(model)
    assert "a change to the model" in refusal(cli, folder, *command)


def test_two_versions_of_a_lane_are_never_mixed(cli, finished):
    _, folder, command = finished
    without(folder, "code")
    responses = folder / "responses.jsonl"
    responses.write_text(responses.read_text().splitlines(keepends=True)[0])
    assert "unfinished run from before a change to Lookup" in refusal(cli, folder, *command)


@pytest.mark.parametrize("machine", [{"processor": "Another Laptop"}, {"threads": 999}])
def test_a_run_is_not_resumed_on_another_machine_but_its_results_are_still_shown(cli, finished, machine):
    _, folder, command = finished
    begun_on(folder, **machine)
    assert cli(*command, "--out", folder)[0] == 0
    responses = folder / "responses.jsonl"
    responses.write_text(responses.read_text().splitlines(keepends=True)[0])
    assert "from another machine" in refusal(cli, folder, *command)


def test_a_drafter_is_refused_by_a_base_that_differs_only_in_attention(cli, tmp_path):
    model = shutil.copytree(CAUSAL, tmp_path / "model")
    assert cli("train", "--model", model, "--prompts", FILE, "--steps", 1, "--out", tmp_path / "drafter")[0] == 0
    merge_a_lora(model)
    with pytest.raises(decoding.LoadError, match="another base"):
        decoding.load(model, adapter=tmp_path / "drafter")
