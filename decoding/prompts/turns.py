"""Read turns, as OpenAI's APIs, ShareGPT and their relatives store them, into messages. This is part of step 3."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from decoding.core.conversation import Message
from decoding.errors import InputError
from decoding.files import Json, parse_json
from decoding.prompts.keys import (
    CONTENT_KEYS,
    ROLE_KEYS,
    ROLE_OF_SPEAKER,
    SPEAKERS_BY_ROLE,
    TOOL_CALL_TYPES,
    TOOL_RESULT_TYPES,
    first_value,
    is_turn,
)

MAX_TURNS = 1000
EXCHANGE_KEYS = (("user", "assistant"), ("user", "bot"), ("user", "sys"), ("human", "assistant"), ("input", "output"))
"""Some sets keep a question and its reply in one object, under one of these pairs of keys."""
TEXT_PART_TYPES = ("text", "input_text", "output_text", "refusal")
MEDIA_NAMES = {"image": "an image", "audio": "audio", "video": "video", "file": "a file", "inline": "a file"}
"""This gives what an error calls a part of a message, by a word in that part's type."""
# An error about one turn has no subject, because `read_turns` puts "Message 3" before it.
_NEEDS_ROLE_AND_TEXT = "needs a role and a content that is text."


def require_turn_limit(turns: Sequence[object]) -> None:
    if len(turns) > MAX_TURNS:
        raise InputError(f"The conversation has {len(turns):,} turns; the limit is {MAX_TURNS:,}. Shorten it.")


def read_turns(turns: Sequence[object]) -> list[Message]:
    """Return the turns as messages. An entry may also be a question together with its reply, and then gives two."""
    require_turn_limit(turns)
    messages: list[Message] = []
    for number, turn in enumerate(turns, 1):
        try:
            new_messages = _messages_in(turn)
        except InputError as error:
            raise InputError(f"Message {number} {error}") from None
        is_tool_call = isinstance(turn, Mapping) and turn.get("type") in TOOL_CALL_TYPES
        if is_tool_call and messages and messages[-1]["role"] == "assistant":  # The two are parts of one reply.
            messages[-1].setdefault("tool_calls", []).extend(new_messages[0]["tool_calls"])
        else:
            messages += new_messages
    return messages


def read_tools(value: object) -> list[Json]:
    """Return definitions of tools, each in the form that Chat Completions uses."""
    tools = _parsed_if_json(value)
    if not isinstance(tools, list | tuple) or not all(isinstance(tool, Mapping) for tool in tools):
        raise InputError("The tools must be a list of their definitions.")
    return [_tool_definition(tool) for tool in tools]


def _tool_definition(tool: Mapping[str, Any]) -> Json:
    is_bare_function = "name" in tool and tool.get("type", "function") == "function"
    if not is_bare_function:
        return dict(tool)
    return {"type": "function", "function": {key: part for key, part in tool.items() if key != "type"}}


def _parsed_if_json(value: object) -> Any:
    """OpenAI and LLaMA-Factory keep arguments and tools as JSON text, but templates expect the values."""
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json(value)
    return value


def _messages_in(turn: object) -> list[Message]:
    if is_turn(turn):
        assert isinstance(turn, Mapping)
        return [_message(turn)]
    pair = _question_and_reply(turn) if isinstance(turn, Mapping) else turn
    if not isinstance(pair, list | tuple) or len(pair) != 2 or not isinstance(pair[0], str):
        raise InputError(_NEEDS_ROLE_AND_TEXT)
    question, reply = pair
    messages: list[Message] = [{"role": "user", "content": question}]
    if reply:
        messages.append({"role": "assistant", "content": _text(reply)})
    return messages


def _question_and_reply(exchange: Mapping[str, Any]) -> tuple[Any, Any] | None:
    if exchange.get("type") == "reasoning":
        raise InputError("is another model's reasoning item, which this one cannot read. Remove it.")
    for question_key, reply_key in EXCHANGE_KEYS:
        if question_key in exchange and reply_key in exchange:
            return exchange[question_key], exchange[reply_key]
    return None


def _message(turn: Mapping[str, Any]) -> Message:
    if turn.get("type") in TOOL_CALL_TYPES:
        return {"role": "assistant", "content": "", "tool_calls": [_tool_call({**turn, "id": turn.get("call_id")})]}
    if turn.get("type") in TOOL_RESULT_TYPES:
        turn = {"role": "tool", "content": turn.get("output"), "tool_call_id": turn.get("call_id")}
    speaker = str(first_value(turn, ROLE_KEYS)).strip().lower()
    if speaker not in ROLE_OF_SPEAKER:
        raise InputError(f"has the role {speaker[:40]!r}. Use one of {', '.join(SPEAKERS_BY_ROLE)}.")
    for media_key in ("audio", "images", "image"):
        if turn.get(media_key):
            raise _not_text(media_key)

    content = first_value(turn, CONTENT_KEYS)
    calls = _parsed_if_json(first_value(turn, ("tool_calls", "function_call")))
    if speaker == "function_call":  # ShareGPT stores a call as the content of a turn by this speaker.
        calls = _parsed_if_json(content)
        content = None
    if calls and not content:
        content = ""

    message: Message = {"role": ROLE_OF_SPEAKER[speaker], "content": _text(content)}
    if name := _text_field(turn, "name"):
        message["name"] = name
    if reasoning := _text_field(turn, "reasoning_content", "reasoning", "thinking"):
        message["reasoning_content"] = reasoning
    if call_id := _text_field(turn, "tool_call_id"):
        message["tool_call_id"] = call_id
    if calls:
        listed = calls if isinstance(calls, list | tuple) else [calls]
        message["tool_calls"] = [_tool_call(call) for call in listed]
    if turn.get("tools"):
        message["tools"] = read_tools(turn["tools"])
    return message


def _text_field(turn: Mapping[str, Any], *keys: str) -> str:
    value = first_value(turn, keys)
    return value if isinstance(value, str) else ""


def _tool_call(call: object) -> Json:
    if not isinstance(call, Mapping):
        raise InputError("has a tool call with no name.")
    function = first_value(call, ("function", "custom")) or call
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise InputError("has a tool call with no name.")
    arguments = _parsed_if_json(first_value(function, ("arguments", "input"))) or {}
    identity = {"id": call["id"]} if call.get("id") else {}
    return identity | {"type": "function", "function": {"name": function["name"], "arguments": arguments}}


def _text(content: object) -> str:
    """Return a message's content as text. Several parts are joined by a line break, as vLLM joins them."""
    if isinstance(content, str):
        return content
    if isinstance(content, list | tuple):
        return "\n".join(_text(part) for part in content)
    if not isinstance(content, Mapping):
        raise InputError(_NEEDS_ROLE_AND_TEXT)
    part_type = content.get("type")
    text = first_value(content, ("text", "refusal"))
    if isinstance(text, str) and (part_type is None or part_type in TEXT_PART_TYPES):
        return text
    # A part without a type is known by its first key, as {"image": ...} is.
    raise _not_text(str(part_type or next(iter(content), "empty")))


def _not_text(part_type: str) -> InputError:
    names = (name for word, name in MEDIA_NAMES.items() if word in part_type)
    what = next(names, f"a part of the kind {part_type[:40]!r}")
    return InputError(f"holds {what}, and these models read only text. Remove it.")
