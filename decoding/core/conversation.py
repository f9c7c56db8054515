"""What a person may give as a prompt: one user turn as text, or a conversation as a list of messages."""

from collections.abc import Mapping
from typing import Literal, get_args

from typing_extensions import TypedDict

from decoding.errors import InputError
from decoding.limits import Text, check_prompt_text

Role = Literal["system", "user", "assistant"]
MAX_TURNS = 1000


class Message(TypedDict):
    role: Role
    content: Text


Prompt = str | list[Message]


def is_conversation(prompt: object) -> bool:
    """As against a list of token ids."""
    return isinstance(prompt, list | tuple) and any(isinstance(item, Mapping) for item in prompt)


def checked_prompt(prompt: object, raw: bool = False) -> Prompt:
    """A conversation of one user turn becomes that turn's text, so that each prompt has one form."""
    if isinstance(prompt, str):
        check_prompt_text(prompt)
        return prompt
    if not isinstance(prompt, list | tuple) or not is_conversation(prompt):
        raise InputError("The prompt must be text, or a list of messages that each have a role and a content.")
    if raw:
        raise InputError("Raw text has no turns, so it takes no system prompt or history. Give one text, or drop raw.")
    if len(prompt) > MAX_TURNS:
        raise InputError(f"The conversation has {len(prompt):,} turns; the limit is {MAX_TURNS:,}. Shorten it.")
    messages = [_checked_message(message, number) for number, message in enumerate(prompt, 1)]
    if messages[-1]["role"] != "user":
        raise InputError(f"A conversation must end with a user turn, and this ends with the {messages[-1]['role']}'s.")
    check_prompt_text(messages[-1]["content"])
    check_prompt_text("".join(message["content"] for message in messages))
    return messages if len(messages) > 1 else messages[0]["content"]


def _checked_message(message: object, number: int) -> Message:
    if not isinstance(message, Mapping) or not isinstance(message.get("content"), str):
        raise InputError(f"Message {number} needs a role and a content that is text.")
    if message.get("role") not in get_args(Role):
        role = repr(message.get("role"))[:40]
        raise InputError(f"Message {number} has the role {role}. Use one of {', '.join(get_args(Role))}.")
    return {"role": message["role"], "content": message["content"]}


def as_messages(prompt: Prompt) -> list[Message]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def last_turn(prompt: Prompt) -> str:
    return as_messages(prompt)[-1]["content"]


def with_system(prompt: Prompt, system: str | None) -> Prompt:
    """A conversation's own system turn stays, after the new one."""
    if not system:
        return prompt
    messages = as_messages(prompt)
    if messages[0]["role"] == "system":
        system, messages = f"{system}\n\n{messages[0]['content']}", messages[1:]
    return [{"role": "system", "content": system}, *messages]
