"""A prompt is one user turn as text, or a conversation as a list of messages in the form that chat templates read."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from decoding.limits import Text

TODAY = "today"
"""This option of ours gives a chat template the date that it would read from the clock, as in 2026-12-27."""

Role = Literal["system", "user", "assistant", "tool"]


class Message(TypedDict):
    role: Role
    content: Text
    name: NotRequired[Text]
    reasoning_content: NotRequired[Text]
    tool_call_id: NotRequired[Text]
    tool_calls: NotRequired[list[dict[str, Any]]]
    tools: NotRequired[list[dict[str, Any]]]
    """The last message alone may list the tools that the model can call in its reply."""


Prompt = str | list[Message]


def as_messages(prompt: Prompt) -> list[Message]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def as_prompt(messages: list[Message]) -> Prompt:
    """A conversation of one plain user turn becomes that turn's text, so that each prompt has one form."""
    text = messages[0]["content"]
    return text if messages == as_messages(text) else messages


def last_turn(prompt: Prompt) -> str:
    return as_messages(prompt)[-1]["content"]


def with_system(prompt: Prompt, system: str | None) -> Prompt:
    """Put `system` before the prompt as a system turn. The text of a conversation's own system turn follows it."""
    if not system:
        return prompt
    messages = as_messages(prompt)
    if messages[0]["role"] == "system":
        system, messages = f"{system}\n\n{messages[0]['content']}", messages[1:]
    return [{"role": "system", "content": system}, *messages]
