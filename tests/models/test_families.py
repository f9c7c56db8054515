"""Compare common chat models, and their conversations, with stock transformers."""

import json

import huggingface_hub
import pytest
import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file

import decoding
from decoding import InputError, LoadError, collect, generate, race
from tests.models.families import FAMILIES, TEXT, build

CHAT = [
    {"role": "system", "content": TEXT[1]},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Bonjour"},
    {"role": "user", "content": TEXT[0]},
]


def change(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.fixture(scope="module", params=FAMILIES)
def folder(request, tmp_path_factory):
    return build(request.param, tmp_path_factory.mktemp("family"))


def stock_answer(folder, ids):
    stock = transformers.AutoModelForCausalLM.from_pretrained(folder)
    return stock.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=16)[0, len(ids) :].tolist()


def test_ids_stop_and_text_are_those_of_stock_transformers_on_every_engine(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt, ids = TEXT[0], tokenizer(TEXT[0])["input_ids"]
    assert decoding.load(folder).prompt_ids(prompt, 1, raw=True) == ids
    if tokenizer.chat_template:
        prompt, ids = CHAT, tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    change(folder / "generation_config.json", eos_token_id=[tokenizer.eos_token_id, stock_answer(folder, ids)[-3]])
    wanted = stock_answer(folder, ids)
    for engine, mode in {"eager": "eager", "tuned": "tuned CPU kernels", "graphs": "fixed shapes"}.items():
        model = decoding.load(folder, device="cpu", engine=engine)
        assert mode in model.engine.mode
        assert model.prompt_ids(prompt, 1) == ids
        trace = collect(race(model, prompt, max_new_tokens=16))
        assert [lane["schedule"] for lane in trace["lanes"]] == ["ar", "lookup"]
        assert all((lane["tokens"], lane["stop_reason"]) == (wanted, "eos") for lane in trace["lanes"])
    whole = tokenizer("the naïve 語語", add_special_tokens=False)["input_ids"]
    assert model.tokenizer.decode(whole) == tokenizer.decode(whole)
    assert model.tokenizer.decode(whole[:-1]) == tokenizer.decode(whole[:-3]) == "the naïve 語"


def test_a_marker_spelled_out_in_any_turn_stays_text(folder):
    model, stock = decoding.load(folder, engine="eager"), transformers.AutoTokenizer.from_pretrained(folder)
    typed = f"a{stock.eos_token}{stock.bos_token} b"
    chats = [[{**turn, "content": text} for turn in CHAT] if stock.chat_template else text for text in ("a b", typed)]
    plain, spelled = (model.prompt_ids(chat, 1) for chat in chats)
    markers = [[token for token in ids if token in stock.added_tokens_decoder] for ids in (plain, spelled)]
    assert markers[0] == markers[1] != []
    assert stock.decode(spelled).replace(typed, "a b") == stock.decode(plain)


def test_every_family_trains_a_drafter_and_its_head(folder, cli, tmp_path):
    (tmp_path / "p.txt").write_text("\n".join(TEXT))
    arguments = ["--prompts", tmp_path / "p.txt", "--out", tmp_path / "d", "--steps", 1, "--answer-tokens", 8]
    assert cli("train", "--model", folder, *arguments, "--rank", 2)[0] == 0
    model = decoding.load(folder, adapter=tmp_path / "d")
    assert model.head
    lanes = collect(race(model, TEXT[0], ["ar", "packed", "tree"], max_new_tokens=12))["lanes"]
    assert lanes[0]["tokens"] == lanes[1]["tokens"] == lanes[2]["tokens"]


@pytest.fixture
def mistral(tmp_path):
    return build("mistral", tmp_path / "model")


def test_a_trace_keeps_the_conversation_and_what_the_model_was_given(mistral, cli, tmp_path):
    (tmp_path / "history.json").write_text(json.dumps(CHAT[1:3]))
    flags = ["--model", mistral, "--max-new-tokens", 3, "--out", tmp_path / "race.json"]
    assert cli("race", TEXT[0], "--system", TEXT[1], "--history", tmp_path / "history.json", *flags)[0] == 0
    trace = decoding.read_trace(tmp_path / "race.json")
    assert (trace["prompt"], trace["messages"]) == (TEXT[0], CHAT)
    assert "Bonjour</s> [INST] How deep" in trace["model_input"]
    assert cli("race", "the end", "--raw", *flags)[0] == 0
    trace = decoding.read_trace(tmp_path / "race.json")
    assert (trace["raw"], trace["model_input"]) == (True, "<s> the end")


def test_a_benchmark_takes_conversations(mistral, cli, tmp_path):
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": CHAT}))
    flags = ["--model", mistral, "--max-new-tokens", 6, "--out", tmp_path / "run"]
    status, _, errors = cli("bench", "--prompts", tmp_path / "chats.jsonl", *flags)
    assert (status, "Read 1 prompt in chats.jsonl" in errors) == (0, True)
    response = json.loads((tmp_path / "run" / "responses.jsonl").read_text().split("\n")[0])
    assert response["messages"] == CHAT
    assert response["tokens"] == generate(decoding.load(mistral), CHAT, "ar", max_new_tokens=6).tokens


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        (CHAT[:3], {}, "must end with a user turn"),
        ([{"role": "robot", "content": "x"}], {}, "role 'robot'"),
        ([CHAT[0], 7], {}, "Message 2 needs"),
        (CHAT, {"raw": True}, "Raw text has no turns"),
        ("x " * 5000, {}, "exceed this model's context"),
        ("x", {"schedule": "packed"}, "packed-ss train"),
    ],
)
def test_what_cannot_be_asked_is_refused(mistral, prompt, options, message):
    with pytest.raises(InputError, match=message):
        generate(decoding.load(mistral, engine="eager"), prompt, **{"schedule": "ar"} | options)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages[-1].content }}", "leaves out turn 1"),
        ("{{ raise_exception('No system') }}", "No system"),
        (None, "no chat template"),
    ],
)
def test_a_turn_is_never_dropped_silently(mistral, template, message):
    change(mistral / "tokenizer_config.json", chat_template=template)
    with pytest.raises(InputError, match=message):
        generate(decoding.load(mistral, engine="eager"), CHAT, "ar")


def test_saved_rotary_buffers_load_and_an_ignored_setting_gets_a_notice(mistral):
    assert decoding.load(mistral, engine="eager").engine.notice is None
    buffers = {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(16)}
    tensors = {name: tensor.clone() for name, tensor in load_file(mistral / "model.safetensors").items()}
    save_file(tensors | buffers, mistral / "model.safetensors")
    change(mistral / "generation_config.json", repetition_penalty=1.5)
    trace = collect(race(decoding.load(mistral), "x", max_new_tokens=2))
    assert "repetition_penalty = 1.5" in trace["model"]["notice"]


def test_check_gives_the_break_even_of_a_model_without_a_drafter(mistral, cli):
    change(mistral / "config.json", sliding_window=None)
    status, output, _ = cli("check", "--model", mistral)
    assert status == 0
    assert "ms for each row" in output
    assert all(f"{title} (W" in output.partition("Cost per row")[2] for title in ("Linear-SS", "Packed-SS"))


def test_a_gated_model_says_so(monkeypatch):
    def gated(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(huggingface_hub, "model_info", gated)
    with pytest.raises(LoadError, match="licence and a token"):
        decoding.load("someone/gated")
