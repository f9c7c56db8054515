"""Check that a prompt is ready for a model's reply. This is step 4 of a prompt's way."""

import datetime
import json
from collections.abc import Mapping

from decoding.core.conversation import TODAY, Prompt, as_prompt
from decoding.errors import InputError
from decoding.files import Json
from decoding.limits import check_prompt_text
from decoding.prompts.messages import Conversation, to_conversation
from decoding.prompts.records import find_fields
from decoding.prompts.turns import require_turn_limit


def is_conversation(prompt: object) -> bool:
    """Return whether `prompt` is a record or a list of turns, and so neither text nor a list of token ids."""
    turns = prompt if isinstance(prompt, list | tuple) else [prompt]
    return any(isinstance(turn, Mapping) for turn in turns)


def checked_prompt(prompt: object, raw: bool = False) -> Prompt:
    """Read and check a prompt that a program or the page gives: text, a list of turns or a whole record.

    With `raw`, the prompt will skip the chat template, so it must be one text.
    """
    if isinstance(prompt, str):
        return _checked(prompt, raw)
    if not is_conversation(prompt):
        raise InputError("The prompt must be text, or a list of messages that each have a role and a content.")
    fields = find_fields(prompt)
    conversation = to_conversation(fields)
    return _checked(_to_prompt(conversation), raw)


def checked_conversation(conversation: Conversation, raw: bool) -> Prompt:
    """Check a conversation that has been read already, as a file's has, and return it as a prompt."""
    require_turn_limit(conversation.messages)  # A history or a system prompt may have added turns.
    return _checked(_to_prompt(conversation), raw)


def _to_prompt(conversation: Conversation) -> Prompt:
    """Gather all the tools on the last message, which must be one that the model can reply to."""
    messages = conversation.messages
    if not messages:
        return ""
    last = messages[-1]
    if last["role"] not in ("user", "tool"):
        raise InputError(f"A conversation must end with a user turn, and this ends with the {last['role']}'s.")
    tools = list(conversation.tools)
    for message in messages:
        tools += message.pop("tools", [])
    if tools:
        last["tools"] = tools
    return as_prompt(messages)


def _checked(prompt: Prompt, raw: bool) -> Prompt:
    if isinstance(prompt, str):
        check_prompt_text(prompt, may_be_blank=raw)
        return prompt
    if raw:
        raise InputError("Raw text has no turns, so it takes no system prompt or history. Give one text, or drop raw.")
    if prompt[-1]["role"] == "user":
        check_prompt_text(prompt[-1]["content"])
    check_prompt_text("".join(message["content"] for message in prompt), may_be_blank=True)
    # Names, tools and tool calls reach the template too, so together they must keep to the limits of a text.
    without_contents = [message | {"content": ""} for message in prompt]
    try:
        check_prompt_text(json.dumps(without_contents, ensure_ascii=False))
    except (TypeError, RecursionError):
        raise InputError("The tools and their calls must be plain JSON values.") from None
    return prompt


def checked_options(options: object) -> Json:
    """Return a copy of the options for a chat template, which must be names with plain JSON values."""
    if options is None:
        return {}
    if not isinstance(options, Mapping) or not all(isinstance(key, str) and key.isidentifier() for key in options):
        raise InputError('Template options must be names with values, such as {"enable_thinking": false}.')
    try:
        text = json.dumps(dict(options), ensure_ascii=False, allow_nan=False)
        check_prompt_text(text)
        if TODAY in options:
            datetime.date.fromisoformat(options[TODAY])
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"Template options must be plain JSON, and {TODAY} a date: {error}") from None
    return dict(json.loads(text))
