"""A reply in a file of prompts never reaches the model as the user's words."""

import json

import pytest

from decoding import InputError
from decoding.prompts.files import parse_prompts
from decoding.prompts.source import Reading

TURNS = ["Why do tides turn?", "The moon pulls the sea.", "And in lakes?", "Barely."]
SPEAKERS = {
    "sender": ("human", "assistant"),
    "type": ("human", "ai"),
    "speaker": ("Customer", "Agent"),
    "author": ({"role": "user"}, {"role": "assistant"}),
    "isUser": (True, False),
}


def turns(key):
    return [{"text": text, key: SPEAKERS[key][number % 2]} for number, text in enumerate(TURNS)]


FILES = {
    **{f"{key}.jsonl": "\n".join(map(json.dumps, turns(key))) for key in SPEAKERS},
    "export.json": json.dumps({"name": "Tides", "chat_messages": turns("sender")}),
    "table.csv": "sender,text\n" + "".join(f"{turn['sender']},{turn['text']}\n" for turn in turns("sender")),
}


@pytest.mark.parametrize("name", FILES)
def test_an_unknown_layout_with_replies_asks_for_the_column_which_then_gives_only_the_users_turns(name):
    with pytest.raises(InputError, match=r"(?s)a reply in a layout that is not known.*--column"):
        parse_prompts(FILES[name].encode(), name)
    read = parse_prompts(FILES[name].encode(), name, Reading(column="text"))
    assert read.prompts == TURNS[::2]
    assert "It is a reply" in " ".join(read.account())


def test_a_list_of_such_conversations_names_the_field():
    data = json.dumps([{"chat_messages": turns("sender")[1:]}] * 2).encode()
    with pytest.raises(InputError, match="'sender' is 'assistant'"):
        parse_prompts(data, "export.json", Reading(column="chat_messages"))


@pytest.mark.parametrize("text", ["\n\nHuman: Hi\n\nAssistant: Hello", "### Human: Hi### Assistant: Hello"])
def test_a_whole_exchange_in_one_text_is_sent_only_if_its_column_is_chosen(text):
    data = json.dumps([{"text": text}]).encode()
    with pytest.raises(InputError, match="together with its reply"):
        parse_prompts(data, "set.json")
    assert parse_prompts(data, "set.json", Reading(column="text")).prompts == [text]


def test_a_field_that_only_names_a_model_or_a_topic_is_no_sign_of_a_reply():
    records = [{"text": "Hi", "model": "gpt"}, {"text": "Hi", "topic": "AI"}, {"prompt": "Hi", "for": "assistant"}]
    assert parse_prompts(json.dumps(records).encode(), "set.json").prompts == ["Hi"] * 3
