"""Prompts, saved in each layout and format as real programs save them, are read back the same."""

import csv
import io
import json

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decoding.prompts.checking import checked_prompt
from decoding.prompts.files import parse_prompts, read_history
from decoding.prompts.source import Reading

texts = st.text("ab 1,;|\"'é語{[\\\n", min_size=1, max_size=16).map(str.strip).filter(bool).map("Why {}?".format)
# A chat is a system prompt or None, the earlier questions with their answers, and the last question.
chats = st.tuples(st.none() | texts, st.lists(st.tuples(texts, texts), max_size=2), texts)


def messages_of(system, history, question):
    turns = [("system", system)] if system else []
    for asked, answer in history:
        turns += [("user", asked), ("assistant", answer)]
    return [{"role": role, "content": text} for role, text in [*turns, ("user", question)]]


def in_parts(chat, kind):
    return [turn | {"content": [{"type": kind, "text": turn["content"]}]} for turn in messages_of(*chat)]


def share_gpt(chat):
    names = {"system": "system", "user": "human", "assistant": "gpt"}
    turns = [{"from": names[turn["role"]], "value": turn["content"]} for turn in messages_of(*chat)]
    return {"id": "x", "conversations": [*turns, {"from": "gpt", "value": "The reply."}]}


LAYOUTS = {
    "openai": lambda chat: {"model": "m", "messages": messages_of(*chat)},
    "parts": lambda chat: {"messages": in_parts(chat, "text")},
    "batch": lambda chat: {"custom_id": "r", "url": "/v1/chat/completions", "body": {"messages": messages_of(*chat)}},
    "responses": lambda chat: {
        "custom_id": "r",
        "url": "/v1/responses",
        "body": {"instructions": chat[0], "input": in_parts((None, *chat[1:]), "input_text")},
    },
    "sharegpt": share_gpt,
    "alpaca": lambda chat: {"instruction": chat[2], "input": "", "system": chat[0], "history": [*map(list, chat[1])]},
    "prompt as messages": lambda chat: {"prompt": messages_of(*chat), "answer": "4"},
}


def written(frame, method, **options):
    file = io.BytesIO()
    getattr(frame, method)(file, **options)
    return file.getvalue()


def with_json_cells(rows):
    return pandas.DataFrame(rows).map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)


FORMATS = {
    "p.json": lambda rows: json.dumps(rows, indent=2).encode(),
    "p.jsonl": lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows).encode("utf-8-sig"),
    "pandas.json": lambda rows: written(pandas.DataFrame(rows), "to_json"),
    "repr.csv": lambda rows: written(pandas.DataFrame(rows), "to_csv"),
    "json.csv": lambda rows: written(with_json_cells(rows), "to_csv", index=False, sep=";", quoting=csv.QUOTE_ALL),
    "p.tsv": lambda rows: written(with_json_cells(rows), "to_csv", index=False, sep="\t", encoding="utf-16"),
    "p.xlsx": lambda rows: written(with_json_cells(rows), "to_excel", index=False),
    "p.parquet": lambda rows: written(pandas.DataFrame(rows), "to_parquet"),
}


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=40)
@given(st.sampled_from(list(LAYOUTS)), st.lists(chats, min_size=1, max_size=3))
def test_conversations_come_back_whole(name, layout, saved):
    rows = [LAYOUTS[layout](chat) for chat in saved]
    wanted = [checked_prompt(messages_of(*chat)) for chat in saved]
    assert parse_prompts(FORMATS[name](rows), name).prompts == wanted
    if layout != "sharegpt":  # Those rows end with a reply, which only the reader of files drops.
        assert [checked_prompt(row) for row in rows] == wanted


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(" \n\t", max_size=2), texts, st.text(" \n", max_size=2)).map("".join), min_size=1))
def test_a_raw_prompt_keeps_every_byte(name, prompts):
    data = FORMATS[name]([{"id": number, "prompt": prompt} for number, prompt in enumerate(prompts)])
    assert parse_prompts(data, name, Reading(raw=True)).prompts == prompts


@given(st.lists(texts | st.sampled_from([7, None, [{"role": "assistant", "content": "Alone"}]]), max_size=9), texts)
def test_every_record_is_used_or_reported(values, good):
    file = parse_prompts(FORMATS["p.jsonl"]([{"prompt": value} for value in [good, *values]]), "p.jsonl")
    assert file.prompts == [good, *(value for value in values if isinstance(value, str))]
    reported = " ".join(file.left_out()).lower().replace(":", ",")
    assert [f"line {n}," in reported for n in range(2, len(values) + 2)] == [not isinstance(v, str) for v in values]


@given(st.sampled_from(["openai", "parts", "batch"]), chats)
def test_a_history_takes_any_layout_that_a_benchmark_does(tmp_path_factory, layout, chat):
    path = tmp_path_factory.getbasetemp() / "history.json"
    path.write_text(json.dumps(LAYOUTS[layout](chat)))
    assert read_history(path).prompts == [messages_of(*chat)]
