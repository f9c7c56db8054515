"""A record as a conversation: an API's request, or a row of Alpaca, Dolly, ShareGPT or MT-Bench."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from decoding.core.conversation import Message, as_messages, with_system
from decoding.errors import InputError
from decoding.prompts.columns import MAIN_KEYS, REQUEST_KEYS, normal_key, prompt_column
from decoding.prompts.messages import is_turn, read_messages, read_tools
from decoding.prompts.replies import require_no_reply
from decoding.prompts.source import ChoiceError, Unusable

SYSTEM_KEYS = ("system", "system_prompt", "system prompt", "system_message", "instructions", "systeminstruction")
SUBJECT_KEYS = ("input", "context", "instances")
"""Where instruction sets keep what the instruction is about."""
DOCUMENT_KEYS = ("context", "contexts", "document", "documents", "passage", "passages", "article")
"""Where other sets keep the text that a question is about. It goes before the question."""
REPLY_KEYS = ("output", "response", "answer", "completion")
ASKING_KEYS = (*MAIN_KEYS, "query", "instruction", "problem", "input")
"""Text under these keys is the user's, whatever else the record says."""
MEDIA_KEYS = ("image", "images", "audio", "video")
ONLY_THE_FIRST = "Of a list of questions only the first is asked, since the others follow a reply that is not there"


@dataclass
class Conversation:
    messages: list[Message]
    keys: dict[str, bool] = field(default_factory=dict)
    """Each key of the record, and whether it was used. A key within a key is written as body.messages."""
    tools: list[dict[str, Any]] = field(default_factory=list)
    note: str | None = None
    """What of the used keys was left out."""


def read_record(record: object, column: str | None = None, replies: bool = False) -> Conversation:
    """With `replies`, a record's answer is its last turn."""
    if not isinstance(record, Mapping):
        return _read_value(record)
    return (
        _read_object({str(key): value for key, value in record.items()}, column, replies)
        if record
        else Conversation([])
    )


def _read_object(record: dict[str, Any], column: str | None, replies: bool) -> Conversation:
    key, inner_column = _prompt_key(record, column)
    value = record[key]
    if isinstance(value, Mapping) and value and not is_turn(value):
        _require_a_prompt(record)
        read = read_record(value, inner_column, replies)
        read.keys = {name: False for name in record if name != key} | {f"{key}.{k}": v for k, v in read.keys.items()}
        return read
    if isinstance(value, str) and normal_key(key) not in ASKING_KEYS:
        require_no_reply(record, key)
    read = _read_value(value)
    read.keys = {name: name == key for name in record}
    # pandas writes an empty cell as NaN.
    parts = {name: part for name, part in record.items() if name != key and part not in (None, "", []) and part == part}
    if not read.messages and any(normal_key(name) in DOCUMENT_KEYS for name in parts):
        read.messages = as_messages("")  # a task such as a summary has a document, and no question
    if read.messages:
        for name, part in parts.items():
            read.keys[name] = _join(read, normal_key(name), part, normal_key(key), replies)
        # Last, since a history goes before the question and a system turn before both.
        for name in [name for name in record if normal_key(name) in SYSTEM_KEYS and read.keys[name] and name != key]:
            system = read_messages([{"role": "system", "content": _system_text(record[name])}])[0]["content"]
            read.messages = as_messages(with_system(read.messages, system))
    return read


def _prompt_key(record: dict[str, Any], column: str | None) -> tuple[str, str | None]:
    """The key that holds the prompt, and the column to look for within it."""
    outer, _, inner = (column or "").partition(".")
    if column not in record and inner and outer in record:
        return outer, inner
    try:
        return prompt_column(list(record), column, "The record"), None
    except ChoiceError:
        for key, value in record.items():
            if normal_key(key) in REQUEST_KEYS and isinstance(value, Mapping):
                return key, column
        if {"custom_id", "response"} <= record.keys():
            raise InputError("It is a batch's output, which holds only answers. Give the batch's input.") from None
        raise


def _require_a_prompt(request: dict[str, Any]) -> None:
    url = request.get("url")
    if "body" in request and isinstance(url, str) and not url.rstrip("/").endswith(("completions", "responses")):
        raise InputError(f"It is a request to {url[:60]}, which asks for no reply.")


def _read_value(value: object) -> Conversation:
    if isinstance(value, Unusable):
        raise InputError(value.cause)
    if value is None or value != value or value == "":
        return Conversation([])
    if isinstance(value, str):
        return Conversation(as_messages(value))
    if is_turn(value):
        value = [value]
    if not isinstance(value, Sequence) or (value and all(isinstance(item, int | float) for item in value)):
        kind = (
            "a number"
            if isinstance(value, int | float)
            else "a list of numbers"
            if isinstance(value, list)
            else "an object"
        )
        raise InputError(f"The prompt is {kind}, not text or messages. Make it a string.")
    for turn in value:
        if isinstance(turn, Mapping) and not is_turn(turn) and ("content" in turn or "text" in turn):
            require_no_reply(turn, "content" if "content" in turn else "text")
    questions = [turn.get("content") if isinstance(turn, Mapping) and not is_turn(turn) else turn for turn in value]
    if questions and all(isinstance(question, str) for question in questions):
        return Conversation(as_messages(str(questions[0])), note=ONLY_THE_FIRST if len(questions) > 1 else None)
    return Conversation(read_messages(value))


def _join(read: Conversation, name: str, part: Any, prompt_key: str, replies: bool) -> bool:
    """Add to the conversation what `part` means beside its prompt. Returns whether it means anything."""
    is_subject = name in SUBJECT_KEYS and prompt_key == "instruction"
    if isinstance(part, Unusable) and (is_subject or name in (*SYSTEM_KEYS, *DOCUMENT_KEYS, "history", "tools")):
        raise InputError(part.cause)
    if is_subject or name in DOCUMENT_KEYS:
        if name == "instances" and isinstance(part, list) and isinstance(part[0], Mapping):
            part = part[0].get("input") or ""
        subject = part if isinstance(part, str) else json.dumps(part, ensure_ascii=False, default=str)
        if not is_subject and isinstance(part, list) and all(isinstance(passage, str) for passage in part):
            subject = "\n\n".join(part)
        for question in [message for message in read.messages if message["role"] == "user"][-1:]:
            if subject.strip() and (is_subject or subject not in question["content"]):
                both = [question["content"], subject] if is_subject else [subject, question["content"]]
                question["content"] = "\n\n".join(filter(None, both))
        return True
    if name in MEDIA_KEYS and any(f"<{name.removesuffix('s')}>" in turn["content"] for turn in read.messages):
        raise InputError(f"It asks about its {name}, and these models read only text.")
    if name == "history" and isinstance(part, list):
        read.messages = read_messages(part) + read.messages
        return True
    if name in ("tools", "functions"):
        try:
            read.tools = read_tools(part)
        except InputError:  # a column of that name need not hold definitions
            return False
        return True
    if replies and name in REPLY_KEYS and isinstance(part, str) and read.messages[-1]["role"] == "user":
        read.messages.append({"role": "assistant", "content": part})
        return True
    return (
        name in SYSTEM_KEYS
        and isinstance(part, str | list | Mapping)
        and (name != "instructions" or prompt_key == "input")
    )


def _system_text(value: object) -> object:
    return value.get("parts", value) if isinstance(value, Mapping) else value
