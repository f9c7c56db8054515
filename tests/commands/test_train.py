"""`packed-ss train` makes drafters and classroom models that work, within its budget."""

import json
import re
import shlex
import shutil
from fnmatch import fnmatch

import pytest
import torch
from safetensors.torch import save_file

import decoding
from decoding import generate
from decoding.assets import asset
from decoding.engines.cpu.frozen import FrozenMatrix
from decoding.engines.cpu.packing import Packer
from decoding.models.checkpoint import unfuse
from decoding.models.families import read_network
from decoding.training import loop
from decoding.training.answers import greedy_answers
from decoding.training.judging import judge
from scripts.data.training_prompts import own_measuring_prompts, unlike
from tests.conftest import CAUSAL, NEMOTRON, PROBLEM, contents

WORDS = ["sun", "river", "mill", "ducks", "oak", "snow"]


def causal_copy(folder, scale=1):
    """Save the tiny Nemotron's weights in `folder` as an ordinary causal LM."""
    shutil.copytree(NEMOTRON, folder, ignore=shutil.ignore_patterns("expected.*", "linear_spec_lora"))
    save_file(
        {name: tensor * scale for name, tensor in unfuse(read_network(NEMOTRON)).items()}, folder / "model.safetensors"
    )
    (folder / "config.json").write_text(
        json.dumps(json.loads((NEMOTRON / "config.json").read_text()) | {"model_type": "mistral"})
    )
    return folder


def test_a_drafter_learns_resumes_and_fits_only_its_base(cli, tmp_path):
    base, out = causal_copy(tmp_path / "base"), tmp_path / "drafter"
    (tmp_path / "prompts.txt").write_text("\n".join(WORDS))
    train = ["train", "--model", base, "--prompts", tmp_path / "prompts.txt", "--masks", 3, "--rank", 8, "--out", out]
    with pytest.raises(ValueError, match="packed-ss train"):
        decoding.generate(decoding.load(base), "sun")
    assert cli(*train, "--steps", 1)[0] == 0
    begun = decoding.load(base, adapter=out)
    assert re.search("not worth using yet|did not help", judge(begun, begun, [begun.prompt_ids("sun", 1)], 60))
    untrained = generate(begun, "sun")
    status, said, _ = cli(*train, "--steps", 150)
    after, before = map(
        float, re.search(r"held-out.* wins (\S+) tokens a call after training, against (\S+) ", said).groups()
    )
    assert status == 0
    assert after > 1.1 * before
    assert "This drafter helps" in said
    saved = json.loads((out / "training-answers.json").read_text())
    answered = [prompt for batch in saved["batches"] for prompt, _ in batch]
    assert [prompt in answered for prompt in saved["held_out"]] == [False]
    bench = ["bench", *train[1:5], "--adapter", out, "--schedules", "packed", "--max-new-tokens", 4]
    assert f"trained on {len(WORDS) - 1} of these {len(WORDS)} prompts" in cli(*bench, "--out", tmp_path / "run")[2]
    assert len((tmp_path / "run" / "responses.jsonl").read_text().splitlines()) == 1
    assert json.loads((out / "drafter.json").read_text())["steps"] == 150

    for engine in ("eager", "tuned"):
        trained = generate(decoding.load(base, device="cpu", adapter=out, engine=engine), "sun")
        assert trained.tokens == untrained.tokens
        assert trained.nfe < 0.8 * untrained.nfe
    assert "other settings (seed)" in cli(*train, "--seed", 1)[2]
    assert cli(*train[:-1], tmp_path / "further", "--start-from", out, "--steps", 1)[0] == 0
    assert generate(decoding.load(base, adapter=tmp_path / "further"), "sun").nfe < 0.8 * untrained.nfe
    assert decoding.load(base, adapter=tmp_path / "further").trained_on >= begun.trained_on
    status, _, err = cli("race", "sun", "--model", causal_copy(tmp_path / "other", 2), "--adapter", out)
    assert status == 2
    assert "another base" in err


def test_batched_answers_are_the_models_own(nemotron):
    prompts = [nemotron.prompt_ids(word, 1) for word in WORDS]
    answers = [each.answer for each in greedy_answers(nemotron.engine, prompts, {11}, 70)]
    assert answers == [generate(nemotron, prompt, "ar", max_new_tokens=70).tokens for prompt in prompts]


@pytest.mark.parametrize(
    ("name", "layout"), [("classroom", "block"), ("classroom-small", "block"), ("classroom-anyorder", "aligned")]
)
def test_a_classroom_model_is_written_in_its_familys_layout(cli, tmp_path, name, layout):
    assert cli("train", "--model", name, "--steps", 2, "--out", tmp_path)[0] == 0
    model = decoding.load(tmp_path)
    assert model.layout.name == layout
    assert generate(model, PROBLEM, max_new_tokens=6).tokens == generate(model, PROBLEM, "ar", max_new_tokens=6).tokens


def test_training_does_not_overwrite_a_folder_that_is_not_its_own(cli, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    assert cli("train", "--model", "classroom", "--out", tmp_path)[0] == 2
    assert (tmp_path / "config.json").read_text() == "{}"


def test_no_step_begins_that_would_end_past_the_budget(tmp_path, monkeypatch):
    clock, weight = [0.0], torch.ones(1, requires_grad=True)
    for name in ("perf_counter", "monotonic"):
        monkeypatch.setattr(loop.time, name, lambda: clock[0])

    def loss_at(step):
        clock[0] += 25
        return weight.sum()

    for name, budget, ends in (("minutes", loop.Budget(2), 100), ("deadline", loop.Budget(2, deadline=60), 50)):
        clock[0] = 0.0
        quiet = {"publish": lambda _: None, "report": lambda *_: None}
        loop.optimise(
            [torch.optim.SGD([weight])], loss_at, budget=budget, state_path=tmp_path / name, recipe={}, **quiet
        )
        assert clock[0] == ends


def test_a_step_that_is_not_finite_is_skipped_and_a_run_of_them_leaves_the_last_good_save(tmp_path):
    weight, published = torch.ones(1, requires_grad=True), []

    def train(steps, overflows):
        loop.optimise(
            [torch.optim.SGD([weight])],
            lambda step: weight.sum() * (torch.nan if overflows(step) else 1),
            budget=loop.Budget(1, steps),
            state_path=tmp_path / "state",
            recipe={},
            publish=lambda progress: published.append((weight.item(), progress["loss"])),
            report=lambda *_: None,
        )

    train(4, lambda step: step == 2)
    ((good, loss),) = published
    assert 0 < good < 1
    assert 0 < loss <= 1
    saved = (tmp_path / "state").read_bytes()
    with pytest.raises(decoding.RunError, match="no longer finite"):
        train(100, lambda step: True)
    assert (len(published), (tmp_path / "state").read_bytes()) == (1, saved)


def test_with_no_prompts_it_learns_from_the_shipped_ones_and_writes_a_card(cli, tmp_path):
    out, train = tmp_path / "drafter", ["train", "--model", CAUSAL, "--rank", 2, "--answer-tokens", 4, "--steps", 1]
    assert cli(*train, "--minutes", 0.02, "--out", out)[0] == 0
    assert len(json.loads((out / "training-answers.json").read_text())["prompts"]) > 5000
    to_share, private = (out / "README.md").read_text().split("## Files to keep private")
    shared = shlex.split(re.search("hf upload .*", to_share)[0])[5::2]
    named = shared + re.findall(r"`(training-\S+)`", private)
    assert all(sum(fnmatch(name, pattern) for pattern in named) == 1 for name in contents(out))
    copy = shutil.copytree(
        out, tmp_path / "shared", ignore=lambda _, names: [n for n in names if n.startswith("train")]
    )
    assert all(any(fnmatch(name, pattern) for pattern in shared) for name in contents(copy))
    assert decoding.load(CAUSAL, adapter=copy).head

    (out / "README.md").write_text("Mine")
    assert cli(*train, "--minutes", 0.02, "--out", out)[0] == 0
    assert (out / "README.md").read_text() == "Mine"


def test_no_shipped_prompt_is_like_one_that_is_measured_on_or_shown():
    shipped = asset("training-prompts.txt").read_text(encoding="utf-8").splitlines()
    assert unlike(own_measuring_prompts(), shipped) == shipped
    assert unlike(own_measuring_prompts(), ["Explain why the ocean is so salty."]) == []


def test_frozen_int8_products_give_nearly_the_gradients_of_float32():
    random = torch.Generator().manual_seed(0)
    weights, upstream = torch.randn(70, 100, generator=random), torch.randn(2, 9, 70, generator=random)
    inputs = torch.randn(2, 9, 100, generator=random, requires_grad=True)
    found = torch.nn.functional.linear(inputs, FrozenMatrix(weights, Packer()))
    (gradient,) = torch.autograd.grad(found, inputs, upstream)
    for rounded, exact in ((found, inputs @ weights.T), (gradient, upstream @ weights)):
        assert (rounded - exact).norm() < 0.02 * exact.norm()
