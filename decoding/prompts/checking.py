"""From whatever a caller gives as a prompt to a checked one."""

import datetime
import json
from collections.abc import Mapping

from decoding.core.conversation import TODAY, Prompt, as_prompt
from decoding.errors import InputError
from decoding.files import Json
from decoding.limits import check_prompt_text
from decoding.prompts.records import Conversation, read_record


def is_conversation(prompt: object) -> bool:
    """As against a list of token ids."""
    turns = prompt if isinstance(prompt, list | tuple) else [prompt]
    return any(isinstance(turn, Mapping) for turn in turns)


def checked_prompt(prompt: object, raw: bool = False) -> Prompt:
    if is_conversation(prompt):
        prompt = finished(read_record(prompt))
    if isinstance(prompt, str):
        check_prompt_text(prompt, may_be_blank=raw)
        return prompt
    if not isinstance(prompt, list) or not is_conversation(prompt):
        raise InputError("The prompt must be text, or a list of messages that each have a role and a content.")
    if raw:
        raise InputError("Raw text has no turns, so it takes no system prompt or history. Give one text, or drop raw.")
    if prompt[-1]["role"] == "user":
        check_prompt_text(prompt[-1]["content"])
    check_prompt_text("".join(message["content"] for message in prompt), may_be_blank=True)
    try:
        check_prompt_text(json.dumps([message | {"content": ""} for message in prompt], ensure_ascii=False))
    except (TypeError, RecursionError):
        raise InputError("The tools and their calls must be plain JSON values.") from None
    return prompt


def finished(conversation: Conversation) -> Prompt:
    """A conversation that is ready for the model's reply."""
    messages = conversation.messages
    if not messages:
        return ""
    if messages[-1]["role"] not in ("user", "tool"):
        raise InputError(f"A conversation must end with a user turn, and this ends with the {messages[-1]['role']}'s.")
    tools = [*conversation.tools, *(tool for message in messages for tool in message.pop("tools", []))]
    if tools:
        messages[-1]["tools"] = tools
    return as_prompt(messages)


def checked_options(options: object) -> Json:
    if options is None:
        return {}
    if not isinstance(options, Mapping) or not all(isinstance(key, str) and key.isidentifier() for key in options):
        raise InputError('Template options must be names with values, such as {"enable_thinking": false}.')
    try:
        check_prompt_text(text := json.dumps(dict(options), ensure_ascii=False, allow_nan=False))
        datetime.date.fromisoformat(options.get(TODAY, "2000-01-01"))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"Template options must be plain JSON, and {TODAY} a date: {error}") from None
    return dict(json.loads(text))
