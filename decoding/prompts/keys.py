"""These are the names under which public data sets and APIs store the parts of a prompt.

Every step of reading may ask what a name means, so this module depends on none of the steps.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from decoding.core.conversation import Role

# The keys of a record, which are the columns of a table.
MAIN_KEYS = ("prompt", "prompts", "question", "questions")
"""These hold the prompt, in preference to any other key."""
CONVERSATION_KEYS = ("turns", "messages", "conversations", "conversation")
RARE_CONVERSATION_KEYS = ("conversation_input", "conversation_a", "conv", "contents", "chat", "history", "chosen")
FALLBACK_KEYS = ("query", "instruction", "problem", "text", *CONVERSATION_KEYS, "input", *RARE_CONVERSATION_KEYS)
"""Where a record has no main key, the first of these that it has holds the prompt."""
PROMPT_KEYS = (*MAIN_KEYS, *FALLBACK_KEYS)
ASKING_KEYS = (*MAIN_KEYS, "query", "instruction", "problem", "input")
"""Text under these keys is the user's, whatever else the record says."""
REQUEST_KEYS = ("body", "params", "request", "item", "row")
"""Batch and evaluation files wrap each request in one of these."""
TOOL_KEYS = ("tools", "functions")
STRUCTURED_KEYS = (*CONVERSATION_KEYS, *RARE_CONVERSATION_KEYS, *REQUEST_KEYS, *TOOL_KEYS)
"""The value of one of these is a list or an object, and never a prompt's own text."""
SYSTEM_KEYS = ("system", "system_prompt", "system prompt", "system_message", "instructions", "systeminstruction")
SUBJECT_KEYS = ("input", "context", "instances")
"""Instruction sets keep here the text that the instruction is about. It goes after the instruction."""
DOCUMENT_KEYS = ("context", "contexts", "document", "documents", "passage", "passages", "article")
"""Other sets keep here the text that a question is about. It goes before the question."""
REPLY_KEYS = ("output", "response", "answer", "completion")
MEDIA_KEYS = ("image", "images", "audio", "video")
CONVERSATION_ID_KEYS = (
    "conversation_id", "conv_id", "chat_id", "dialog_id", "dialogue_id", "thread_id", "session_id",
)  # fmt: skip
"""Where each record is one turn, one of these says which conversation it belongs to."""

# The keys and values of one turn of a conversation.
USUAL_ROLE_KEYS = ("role", "from")
ROLE_KEYS = (*USUAL_ROLE_KEYS, "speaker")
CONTENT_KEYS = ("content", "value", "text", "parts", "refusal")
SPEAKERS_BY_ROLE: dict[Role, tuple[str, ...]] = {
    "system": ("system", "developer"),
    "user": ("user", "human", "prompter"),
    "assistant": ("assistant", "gpt", "chatgpt", "model", "bot", "bard", "bing", "function_call"),
    "tool": ("tool", "function", "observation", "ipython", "tool_response", "function_response"),
}
ROLE_OF_SPEAKER = {speaker: role for role, speakers in SPEAKERS_BY_ROLE.items() for speaker in speakers}
# OpenAI's Responses API lists tool calls and their results beside the messages, with a type and no role.
TOOL_CALL_TYPES = ("function_call", "custom_tool_call")
TOOL_RESULT_TYPES = ("function_call_output", "custom_tool_call_output")


def normal_key(key: str) -> str:
    """Return the key as the lists above spell it: in lower case, without quotes or extra spaces."""
    return " ".join(key.strip().strip("\ufeff\"'").split()).casefold()


def prompt_keys(column: str | None) -> tuple[str, ...]:
    """Return the keys that may hold the prompt. If the user has chosen a `column`, that is the only one."""
    return (normal_key(column),) if column else PROMPT_KEYS


def first_value(mapping: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """Return the value of the first of `keys` that has one, or None."""
    return next((mapping[key] for key in keys if mapping.get(key) is not None), None)


def is_turn(value: object) -> bool:
    """Return whether `value` is one turn of a conversation: it names a speaker, or is a tool's call or result."""
    if not isinstance(value, Mapping):
        return False
    return bool(first_value(value, ROLE_KEYS)) or value.get("type") in (*TOOL_CALL_TYPES, *TOOL_RESULT_TYPES)
