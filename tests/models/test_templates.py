"""A prompt's ids are those of transformers' `apply_chat_template`, whatever a fine-tune did to the tokenizer."""

import datetime
import json
from types import SimpleNamespace

import pytest
import tokenizers as tk
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import decoding
from decoding import InputError, collect, race
from decoding.models import template
from decoding.models.model import encode_prompt
from decoding.models.tokenizer import Tokenizer
from tests.conftest import NEMOTRON
from tests.models.families import FAMILIES, build
from tests.models.test_families import change

# Like Qwen3's and Llama 3.2's, it drops earlier thinking, has a switch for it, lists tools, and tells the date.
BUSY = (
    "<|im_start|>system\nIt is {{ strftime_now('%d %b %Y') }}.{% for t in tools or [] %}{{ t | tojson }}{% endfor %}\n"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content.split('</think>')[-1].lstrip('\n') }}"
    "{% for call in m.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
)
TOOL = {"type": "function", "function": {"name": "tide", "parameters": {"type": "object"}}}
CALL = {"type": "function", "function": {"name": "tide", "arguments": {"port": "Hull"}}}


def strip_around_markers(tokenizer, named):
    markers = [added.content for added in tokenizer.get_added_tokens_decoder().values()]
    tokenizer.add_special_tokens([tk.AddedToken(name, lstrip=True, rstrip=True, special=True) for name in markers])


FINE_TUNES = {
    "untouched": lambda tokenizer, named: None,
    "added words": lambda tokenizer, named: tokenizer.add_tokens(["<think>", "</think>", "pond", "  ", "he p"]),
    "markers that strip": strip_around_markers,
    "saved truncation": lambda tokenizer, named: (tokenizer.enable_truncation(4), tokenizer.enable_padding(length=90)),
    "start and end added": lambda tokenizer, named: named.update(add_bos_token=True, add_eos_token=True),
    "a prefix space": lambda tokenizer, named: named.update(add_prefix_space=True),
    "several templates": lambda tokenizer, named: named.update(
        chat_template=[{"name": "default", "template": named["chat_template"]}, {"name": "tool_use", "template": BUSY}]
    ),
    "another template": lambda tokenizer, named: named.update(chat_template=BUSY),
}
PIECES = ["the", " ", "  ", "\n", "\n\n", "pond", "12", "é", "e\u0301", "語", "\t", "?", "\r\n", "▁", "<", "|"]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
questions = texts.filter(str.strip)
replies = texts | st.tuples(texts, texts).map("<think>{0[0]}</think>{0[1]}".format)


@st.composite
def conversations(draw):
    turns = [{"role": "system", "content": draw(texts)}]
    if not draw(st.booleans()):
        turns = []
    for _ in range(draw(st.integers(0, 2))):
        turns += [{"role": "user", "content": draw(texts)}, {"role": "assistant", "content": draw(replies)}]
    return [*turns, {"role": "user", "content": draw(questions)}]


def assert_the_librarys_ids(ours, stock):
    @settings(max_examples=25)
    @given(conversations(), st.sampled_from([{}, {"enable_thinking": False}]))
    def check(chat, options):
        wanted = stock.apply_chat_template(chat, add_generation_prompt=True, **options)["input_ids"]
        assert encode_prompt(ours, chat, False, options) == wanted

    check()


@pytest.mark.parametrize("fine_tune", FINE_TUNES)
@pytest.mark.parametrize("family", ["llama2", "llama3", "mistral", "qwen3", "smollm2"])
def test_any_conversation_has_the_librarys_ids(family, fine_tune, tmp_path):
    model_type, _, make = FAMILIES[family]
    tokenizer, named = make()
    FINE_TUNES[fine_tune](tokenizer, named)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(named))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    stock = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert_the_librarys_ids(Tokenizer(tmp_path, by_model_type=True), stock)


def test_nemotrons_conversations_have_the_librarys_ids(nemotron):
    assert_the_librarys_ids(nemotron.tokenizer, transformers.PreTrainedTokenizerFast.from_pretrained(NEMOTRON))


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    folder = build("qwen3", tmp_path_factory.mktemp("busy"))
    change(folder / "tokenizer_config.json", chat_template=BUSY)
    return folder


def started(model, prompt, **options):
    return collect(race(model, prompt, ["ar"], max_new_tokens=1, **options))


def test_options_and_tools_reach_the_template_and_the_trace(busy):
    model = decoding.load(busy, engine="eager")
    turns = [
        {"role": "user", "content": "When?"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "content": "Noon"},
    ]
    options = {"enable_thinking": False, "today": "2020-02-03"}
    trace = started(model, {"messages": turns, "tools": [TOOL]}, chat_template_kwargs=options)
    given_to_model = trace["model_input"]
    assert all(part in given_to_model for part in ("03 Feb 2020", json.dumps(TOOL), '"port": "Hull"', "Noon"))
    assert given_to_model.endswith("</think>\n\n")
    assert (trace["chat_template_kwargs"], trace["format"], "left_out" in trace) == (options, 3, False)
    assert "no place for the option colour" in started(model, "Hi", chat_template_kwargs={"colour": 1})["left_out"][0]
    with pytest.raises(InputError, match="not an option"):
        started(model, "Hi", chat_template_kwargs={"chat_template": "{{ 7 * 7 }}"})


def test_a_benchmark_keeps_to_the_date_that_it_began_on(busy, cli, tmp_path, monkeypatch):
    class Later(datetime.datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2040, 1, 1)

    (tmp_path / "p.txt").write_text("Why?")
    arguments = ["--model", busy, "--prompts", tmp_path / "p.txt", "--no-thinking", "--max-new-tokens", 4]
    assert cli("bench", *arguments, "--out", tmp_path / "run")[0] == 0
    responses = tmp_path / "run" / "responses.jsonl"
    first, second = responses.read_text().splitlines(keepends=True)
    responses.write_text(first)
    monkeypatch.setattr(template, "datetime", SimpleNamespace(datetime=Later, date=datetime.date))
    assert cli("bench", *arguments, "--out", tmp_path / "run")[0] == 0
    again, before = json.loads(responses.read_text().splitlines()[1]), json.loads(second)
    assert (again["tokens"], again["chat_template_kwargs"]) == (before["tokens"], before["chat_template_kwargs"])
    assert started(decoding.load(busy), "Why?")["chat_template_kwargs"] == {"today": "2040-01-01"}
