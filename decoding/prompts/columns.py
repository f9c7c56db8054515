"""Which column of a table, or key of an object, holds the prompt."""

import re
from collections.abc import Sequence

from decoding.prompts.source import ChoiceError

MAIN_KEYS = ("prompt", "prompts", "question", "questions")
CONVERSATION_KEYS = ("turns", "messages", "conversations", "conversation")
LATER_CONVERSATION_KEYS = ("conversation_input", "conversation_a", "conv", "contents", "chat", "history", "chosen")
REQUEST_KEYS = ("body", "params", "request", "item", "row")
"""Batch and evaluation files wrap each request in one of these."""
OTHER_KEYS = ("query", "instruction", "problem", "text", *CONVERSATION_KEYS, "input", *LATER_CONVERSATION_KEYS)
"""In the order in which they are preferred."""
MESSAGE_KEYS = (*CONVERSATION_KEYS, *LATER_CONVERSATION_KEYS, *REQUEST_KEYS)
"""Those whose value is never a prompt's own text."""
_MENTIONS_A_PROMPT = re.compile(r"prompt|question|problem|query|instruction", re.IGNORECASE)


def normal_key(key: str) -> str:
    return " ".join(key.strip().strip("\ufeff\"'").split()).casefold()


def prompt_keys(column: str | None) -> tuple[str, ...]:
    return (normal_key(column),) if column else MAIN_KEYS + OTHER_KEYS


def mentions_a_prompt(heading: str) -> bool:
    return bool(_MENTIONS_A_PROMPT.search(heading))


def prompt_column(columns: Sequence[str], column: str | None, where: str) -> str:
    """`column` is a name, or failing that a number that counts from 1."""
    if column in columns:
        return str(column)
    for wanted in [prompt_keys(column)] if column else [MAIN_KEYS, *((key,) for key in OTHER_KEYS)]:
        found = [name for name in columns if normal_key(name) in wanted]
        if len(found) > 1:
            both = " and ".join(f"'{name.strip()}'" for name in found[:2])
            raise ChoiceError(f"{where} has both {both}.", columns)
        if found:
            return found[0]
    if column and column.isdecimal() and len(column) < 6 and 1 <= int(column) <= len(columns):
        return columns[int(column) - 1]
    raise ChoiceError(f"{where} has no column named {column[:80] if column else 'prompt or question'}.", columns)
