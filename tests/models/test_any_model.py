"""Compare with stock transformers the models that only it can run, and folders as people really save them."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import decoding
from decoding import InputError, LoadError, RunError, collect, race
from decoding.core.rows import Rows
from tests.conftest import CAUSAL, NEMOTRON
from tests.models.families import build, chatml

PROMPT = list(range(40, 62)) + list(range(40, 50))  # It repeats, so that Lookup has something to guess.
WINDOW = {"sliding_window": 6}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
LINEAR = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
}
KINDS = {
    "gpt2": ({"n_embd": 64, "n_layer": 2, "n_head": 2, "n_positions": 512}, True),
    "smollm3": ({}, True),
    "phi3": (WINDOW, True),
    "mistral": (WINDOW, True),
    "gemma3_text": (WINDOW | {"head_dim": 32, "layer_types": ["sliding_attention", "full_attention"]}, True),
    "qwen3_moe": (EXPERTS, True),
    "qwen3_5_text": (LINEAR | {"head_dim": 32, "layer_types": ["linear_attention", "full_attention"]}, False),
    "lfm2": ({"layer_types": ["conv", "full_attention"]}, False),
    "mamba": ({"state_size": 4}, False),
    "rwkv": ({"attention_hidden_size": 64}, False),
    "recurrent_gemma": ({"num_hidden_layers": 3, "lru_width": 64}, False),
}
"""Each model type maps to its own settings, and to whether its calls can hold masks and trees."""


def save(kind, folder, seed=0, **settings):
    tokenizer, named = chatml("PreTrainedTokenizerFast")
    shape = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
    shape |= {"num_key_value_heads": 1, "max_position_embeddings": 512, "vocab_size": tokenizer.get_vocab_size()}
    ids = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": None, "tie_word_embeddings": False}
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **shape | ids | KINDS.get(kind, [{}])[0] | settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for weight in (weight for weight in model.parameters() if weight.dim() > 1):
        weight.data.normal_(0, 0.2)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(named))
    return folder


def stock_tokens(folder, new=24):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model.generate(torch.tensor([PROMPT]), max_new_tokens=new, do_sample=False)[0, len(PROMPT) :].tolist()


def lanes(model, schedules, new=24, **options):
    return collect(race(model, PROMPT, schedules, max_new_tokens=new, **options))["lanes"]


@pytest.fixture(scope="module", params=KINDS)
def folder(request, tmp_path_factory):
    return save(request.param, tmp_path_factory.mktemp("any") / request.param)


def test_plain_lookup_and_a_draft_model_give_the_ids_of_generate(folder, tmp_path):
    expected = stock_tokens(folder)
    for draft_model in (folder, save(folder.name, tmp_path / "other", seed=1)):
        model = decoding.load(folder, device="cpu", draft_model=draft_model)
        raced = lanes(model, ["ar", "lookup", "draft"])
        assert [lane["tokens"] for lane in raced] == [expected] * 3
    assert model.describe()["mode"] == "transformers"
    assert model.profile.branches == KINDS[folder.name][1]
    assert folder.name in ("rwkv", "recurrent_gemma") or model.size.parameters == model.parameters


def test_plain_decoding_reads_each_token_once(folder):
    model, read = decoding.load(folder, device="cpu"), []
    decoding.generate(model, PROMPT, "ar", max_new_tokens=2)  # A model's first race also warms it up.
    embedding = model.engine.network.model.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, given: read.append(given[0].numel())):
        decoding.generate(model, PROMPT, "ar", max_new_tokens=10)
    assert read == [len(PROMPT), *[1] * 9]
    assert model.engine.notice is None


SHORT = {
    "gpt2": {"n_positions": 40, "max_position_embeddings": 40},
    "opt": {"max_position_embeddings": 40, "ffn_dim": 96, "word_embed_proj_dim": 64},
    "gptj": {"max_position_embeddings": 40, "rotary_dim": 16},
    "mpt": {"max_position_embeddings": None, "max_seq_len": 40},
}


@pytest.mark.parametrize("kind", SHORT)
def test_a_text_that_just_fits_the_positions_finishes_in_every_lane_and_in_training(kind, cli, tmp_path):
    folder, new = save(kind, tmp_path / "model", **SHORT[kind]), 40 - len(PROMPT)
    shorter = save("gpt2", tmp_path / "small", 1, n_positions=20, max_position_embeddings=20)
    model, schedules = decoding.load(folder, device="cpu", draft_model=shorter), ["ar", "lookup", "draft"]
    if model.profile.branches:
        (tmp_path / "prompts.txt").write_text("a\nb\nc\n")
        train = ["train", "--model", folder, "--prompts", tmp_path / "prompts.txt", "--raw", "--rank", 2, "--steps", 4]
        assert "must hold a prompt too" in cli(*train, "--answer-tokens", 40, "--out", tmp_path / "drafter")[2]
        assert cli(*train, "--answer-tokens", 39, "--out", tmp_path / "drafter")[0] == 0
        model = decoding.load(folder, device="cpu", adapter=tmp_path / "drafter", draft_model=shorter)
        schedules += ["linear:8", "quadratic:7", "packed:8", "tree", "branched"]
    assert [lane["tokens"] for lane in lanes(model, schedules, new)] == [stock_tokens(folder, new)] * len(schedules)
    with pytest.raises(InputError, match="context of 40"):
        lanes(model, ["ar"], new + 1)


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_a_generation_setting_that_is_ignored_gets_its_notice_wherever_it_is_stored(tmp_path, file):
    path = shutil.copytree(NEMOTRON, tmp_path / "model") / file
    stored = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(stored | {"repetition_penalty": 2.0, "eta_cutoff": 0.1, "top_p": 1.0}))
    assert "(eta_cutoff = 0.1, repetition_penalty = 2.0)" in decoding.load(path.parent, device="cpu").engine.notice


def test_a_peft_fine_tune_given_as_the_adapter_is_told_to_be_merged(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(LoadError, match="Merge the fine-tune"):
        decoding.load(CAUSAL, adapter=tmp_path)


def test_a_drafter_is_trained_where_masks_are_right_and_refused_elsewhere(folder, cli, tmp_path):
    (tmp_path / "prompts.txt").write_text("How deep is the pond?\nAnswer in French.\nWhat is 12 times 3?\n")
    options = ["--prompts", tmp_path / "prompts.txt", "--steps", 3, "--answer-tokens", 10, "--masks", 3, "--rank", 4]
    status, _, err = cli("train", "--model", folder, "--out", tmp_path / "drafter", "--device", "cpu", *options)
    if not KINDS[folder.name][1]:
        assert status == 2
        assert "read rows in order" in " ".join(err.split())
        with pytest.raises(InputError, match="read rows in order"):
            lanes(decoding.load(folder, device="cpu"), ["packed"])
        return
    assert status == 0, err
    model = decoding.load(folder, device="cpu", adapter=tmp_path / "drafter")
    raced = lanes(model, ["linear", "quadratic", "packed", "tree"], width=3)
    assert [lane["tokens"] for lane in raced] == [stock_tokens(folder)] * 4


def test_a_plug_ins_tree_is_refused_by_a_recurrent_model(tmp_path):
    model = decoding.load(save("lfm2", tmp_path), device="cpu")
    rows = Rows()
    rows.read += rows.add("draft", [1, 2], [0, 0], sees=0, within="tree", parents=[-1, -1])
    with pytest.raises(RunError, match="cannot take them"):
        model.logits(rows, model.engine.new_cache(8))


@pytest.mark.parametrize("kind", ["gemma3_text", "qwen3_5_text"])
def test_a_sample_is_that_of_plain_decoding_by_the_same_logits(kind, tmp_path):
    """Other tests show that sampling is exact if each row's probabilities are the model's own. This checks those."""
    model = decoding.load(save(kind, tmp_path / "main"), device="cpu", draft_model=save(kind, tmp_path / "small", 1))
    stock = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "main")
    (lane,) = lanes(model, ["draft"], temperature=1.0, seed=3)
    chances = stock(torch.tensor([PROMPT + lane["tokens"]])).logits[0, len(PROMPT) - 1 :].detach().softmax(-1)
    written = {(token["position"], token["id"]) for step in lane["steps"] for token in step["emitted"]}
    cells = [cell for step in lane["steps"] for cell in step["draft"] if (cell["position"], cell["id"]) in written]
    assert cells
    for cell in cells:
        assert cell["p"] == pytest.approx(float(chances[cell["position"], cell["id"]]), rel=2e-3)


def test_the_shipped_drafter_makes_the_same_calls_on_transformers(smollm):
    model = decoding.load("smollm2-135m", device="cpu", engine="transformers")
    ours, theirs = (decoding.generate(each, "Why do cats purr?", "packed", 3, 16) for each in (smollm, model))
    assert theirs.tokens == ours.tokens
    assert theirs.nfe == ours.nfe < 16


def change_config(folder, **settings):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | settings))


def change_weights(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors", {"format": "pt"})


def as_an_old_pickle(folder):
    torch.save(
        load_file(folder / "model.safetensors"), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False
    )
    (folder / "model.safetensors").unlink()


def resave(folder, dtype=torch.float32, **options):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    (folder / "model.safetensors").rename(folder.with_name("old"))
    model.save_pretrained(folder, **options)


def with_more_tokens(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model.resize_token_embeddings(model.config.vocab_size + 7)
    (folder / "model.safetensors").rename(folder.with_name("old"))
    model.save_pretrained(folder)


def without_defaults(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if k != "rms_norm_eps"}))


def with_an_older_tokenizer(folder):
    transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer.model.save(str(folder))
    (folder / "tokenizer.json").unlink()


YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
SAVED = {
    "in shards": lambda folder: resave(folder, max_shard_size="50KB"),
    "in float16": lambda folder: resave(folder, torch.float16),
    "an old pickle": as_an_old_pickle,
    "more tokens": with_more_tokens,
    "defaults left out": without_defaults,
    "an older tokenizer": with_an_older_tokenizer,
    "YaRN added by hand": lambda folder: (resave(folder), change_config(folder, rope_scaling=YARN, rope_theta=1e4)),
    "another activation": lambda folder: change_config(folder, hidden_act="gelu"),
    "a window switched on": lambda folder: change_config(folder, use_sliding_window=True, max_window_layers=1),
    "tied, but with a head of its own": lambda folder: change_config(folder, tie_word_embeddings=True),
    "a value head": lambda folder: change_weights(folder, lambda t: t | {"v_head.summary.weight": torch.ones(1, 64)}),
    "no prefix": lambda folder: change_weights(folder, lambda t: {k.removeprefix("model."): v for k, v in t.items()}),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = build("qwen2", tmp_path_factory.mktemp("saved") / "qwen2")
    change_config(folder, eos_token_id=None)
    (folder / "generation_config.json").unlink()
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.mark.parametrize("how", SAVED)
def test_a_folder_that_transformers_loads_is_the_same_model_here(copy, how):
    SAVED[how](copy)
    model = decoding.load(copy, device="cpu")
    assert lanes(model, ["ar"])[0]["tokens"] == stock_tokens(copy)
    assert ("v_head" in (model.engine.notice or "")) == (how == "a value head")


def with_own_code(folder):
    (folder / "own.py").write_text(
        "import pathlib, transformers\n"
        f"pathlib.Path({str(folder / 'ran')!r}).touch()\n"
        "class Config(transformers.Qwen2Config):\n    model_type = 'own'\n"
        "class Model(transformers.Qwen2ForCausalLM):\n    config_class = Config\n"
    )
    change_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})


REFUSED = {
    "PEFT adapter": lambda folder: (folder / "adapter_config.json").write_text("{}"),
    "GGUF": lambda folder: (folder / "config.json").rename(folder / "chat.gguf"),
    "quantization_config": lambda folder: change_config(folder, quantization_config={"quant_method": "home-made"}),
    "bitsandbytes|accelerate": lambda folder: change_config(folder, quantization_config={"load_in_4bit": True}),
    "missing tensor": lambda folder: change_config(folder, num_hidden_layers=3),
    "later ones": lambda folder: change_config(folder, is_causal=False),
    "does not recognize": lambda folder: change_config(folder, model_type="unheard-of"),
    "If you trust it": with_own_code,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_would_be_another_model_is_refused_with_its_cause(copy, cause):
    REFUSED[cause](copy)
    with pytest.raises(LoadError, match=cause):
        decoding.load(copy, device="cpu")
    assert not (copy / "ran").exists()


def test_remote_code_runs_with_consent(copy, original, monkeypatch, tmp_path):
    with_own_code(copy)
    monkeypatch.setenv("PACKED_SS_TRUST_REMOTE_CODE", "1")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    assert lanes(decoding.load(copy, device="cpu"), ["ar"])[0]["tokens"] == stock_tokens(original)
    assert (copy / "ran").exists()


def test_a_draft_model_with_nan_or_other_markers_leaves_the_answer_right(copy, original):
    change_weights(copy, lambda tensors: tensors | {"model.norm.weight": torch.full([64], torch.nan)})
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (copy / name).write_text((copy / name).read_text().replace("im_start", "asker"))
    model = decoding.load(original, device="cpu", draft_model=copy)
    assert lanes(model, ["draft"])[0]["tokens"] == stock_tokens(original)
    assert len(lanes(model, ["draft"], temperature=1.0)[0]["tokens"]) == 24


def test_an_outlier_in_a_later_layer_is_blamed_on_the_model(copy):
    def with_an_outlier(tensors):
        """Scale one feature up, and the weights that read it down. In float32 this changes nothing."""
        tensors["model.layers.1.post_attention_layernorm.weight"][7] *= 1000
        for name in ("gate_proj", "up_proj"):
            tensors[f"model.layers.1.mlp.{name}.weight"][:, 7] /= 1000
        return tensors

    assert decoding.load(copy, device="cpu", dtype="int8").engine.dtype == "int8"
    change_weights(copy, with_an_outlier)
    with pytest.raises(LoadError, match="This model does not bear int8"):
        decoding.load(copy, device="cpu", dtype="int8")
