"""Make a conversation of a record's fields. This is step 3 of a prompt's way."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from decoding.core.conversation import Message, as_messages, with_system
from decoding.errors import InputError
from decoding.files import Json
from decoding.prompts.keys import (
    DOCUMENT_KEYS,
    MEDIA_KEYS,
    REPLY_KEYS,
    SUBJECT_KEYS,
    SYSTEM_KEYS,
    TOOL_KEYS,
    normal_key,
)
from decoding.prompts.records import Fields
from decoding.prompts.source import Unusable
from decoding.prompts.turns import read_tools, read_turns


@dataclass
class Conversation:
    """These are the messages of one record. They are not yet checked, and may end with anybody's turn."""

    messages: list[Message]
    keys: dict[str, bool] = field(default_factory=dict)
    """This lists every key of the record, and says whether it was used. A key within a key reads body.messages."""
    tools: list[Json] = field(default_factory=list)
    """These are the tools that the record defines beside its turns."""


def to_conversation(fields: Fields, with_reply: bool = False) -> Conversation:
    """Read the prompt's turns, and add what the other fields mean: a system prompt, a history, a document or tools.

    With `with_reply`, the answer that the record holds becomes the last turn.
    """
    messages = as_messages(fields.prompt) if isinstance(fields.prompt, str) else read_turns(fields.prompt)
    if not messages and any(normal_key(key) in DOCUMENT_KEYS for key in fields.others):
        messages = as_messages("")  # A task such as a summary has a document, and no question.
    conversation = Conversation(messages, dict(fields.keys))
    if not messages:
        return conversation
    system_prompts = []
    for key, value in fields.others.items():
        name, prompt_key = normal_key(key), normal_key(fields.prompt_key)
        if _is_system_prompt(name, value, prompt_key):
            system_prompts.append(value)
            is_used = True
        else:
            is_used = _add_field(conversation, name, value, prompt_key, with_reply)
        conversation.keys[fields.path + key] = is_used
    # These come last, because a history goes before the question and a system turn before both.
    for value in system_prompts:
        conversation.messages = as_messages(with_system(conversation.messages, _system_text(value)))
    return conversation


def _is_system_prompt(name: str, value: object, prompt_key: str) -> bool:
    if name == "instructions" and prompt_key != "input":  # Only the Responses API means a system prompt by this.
        return False
    return name in SYSTEM_KEYS and isinstance(value, str | list | Mapping)


def _system_text(value: object) -> str:
    content = value.get("parts", value) if isinstance(value, Mapping) else value
    (message,) = read_turns([{"role": "system", "content": content}])
    return message["content"]


def _add_field(conversation: Conversation, name: str, value: Any, prompt_key: str, with_reply: bool) -> bool:
    """Add a field that stands beside the prompt to the conversation. Return False if it means nothing to a model."""
    is_subject = name in SUBJECT_KEYS and prompt_key == "instruction"
    if isinstance(value, Unusable) and (is_subject or name in (*SYSTEM_KEYS, *DOCUMENT_KEYS, "history", "tools")):
        raise InputError(value.cause)
    if is_subject:
        _add_subject(conversation.messages, name, value)
        return True
    if name in DOCUMENT_KEYS:
        _add_document(conversation.messages, value)
        return True
    if name in MEDIA_KEYS:
        placeholder = f"<{name.removesuffix('s')}>"
        if any(placeholder in message["content"] for message in conversation.messages):
            raise InputError(f"It asks about its {name}, and these models read only text.")
    if name == "history" and isinstance(value, list):
        conversation.messages = read_turns(value) + conversation.messages
        return True
    if name in TOOL_KEYS:
        try:
            conversation.tools = read_tools(value)
        except InputError:  # A column of that name need not hold definitions.
            return False
        return True
    if with_reply and name in REPLY_KEYS and isinstance(value, str) and conversation.messages[-1]["role"] == "user":
        conversation.messages.append({"role": "assistant", "content": value})
        return True
    return False


def _add_subject(messages: list[Message], name: str, value: Any) -> None:
    """Put the text that an instruction is about after the instruction."""
    if name == "instances" and isinstance(value, list) and isinstance(value[0], Mapping):  # Self-Instruct has these.
        value = value[0].get("input") or ""
    subject = _as_text(value)
    instruction = _last_user_turn(messages)
    if instruction and subject.strip():
        instruction["content"] = _as_paragraphs(instruction["content"], subject)


def _add_document(messages: list[Message], value: object) -> None:
    """Put a document before the question, unless the question quotes it already."""
    if isinstance(value, list) and all(isinstance(passage, str) for passage in value):
        value = "\n\n".join(value)
    document = _as_text(value)
    question = _last_user_turn(messages)
    if question and document.strip() and document not in question["content"]:
        question["content"] = _as_paragraphs(document, question["content"])


def _last_user_turn(messages: list[Message]) -> Message | None:
    return next((message for message in reversed(messages) if message["role"] == "user"), None)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _as_paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)
