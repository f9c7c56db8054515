"""Which field of a record is its prompt, in the layouts of MT-Bench, OpenAI, ShareGPT, Alpaca and Dolly."""

from collections.abc import Sequence
from typing import Any

from decoding.core.conversation import Message, Prompt, Role, with_system
from decoding.errors import InputError

MAIN_KEYS = ("prompt", "prompts", "question", "questions")
CONVERSATION_KEYS = ("turns", "messages", "conversations", "conversation")
OTHER_KEYS = ("query", "instruction", "problem", "text", *CONVERSATION_KEYS, "input")
"""In the order in which they are preferred."""
SYSTEM_KEYS = ("system", "system_prompt")
SUBJECT_KEYS = ("input", "context", "instances")
"""Where instruction sets keep what the instruction is about."""
ROLES: dict[str, Role] = {
    "system": "system", "developer": "system", "user": "user", "human": "user",
    "assistant": "assistant", "gpt": "assistant", "chatgpt": "assistant", "model": "assistant",
}  # fmt: skip


class ColumnError(InputError):
    """Naming one of `columns` would settle it."""

    def __init__(self, cause: str, columns: Sequence[str]) -> None:
        self.columns = [column.strip()[:80] for column in columns if column.strip()][:200]
        super().__init__(f"{cause} Its columns are: {', '.join(self.columns)[:300]}. Choose one with --column.")


def normal_key(key: str) -> str:
    return key.strip().strip("\ufeff\"'").strip().casefold()


def prompt_keys(column: str | None) -> tuple[str, ...]:
    return (normal_key(column),) if column else MAIN_KEYS + OTHER_KEYS


def prompt_column(columns: Sequence[str], column: str | None, where: str) -> str:
    for wanted in [prompt_keys(column)] if column else [MAIN_KEYS, *((key,) for key in OTHER_KEYS)]:
        found = [name for name in columns if normal_key(name) in wanted]
        if len(found) > 1:
            both = " and ".join(f"'{name.strip()}'" for name in found[:2])
            raise ColumnError(f"{where} has both {both}.", columns)
        if found:
            return found[0]
    raise ColumnError(f"{where} has no column named {column or 'prompt or question'}.", columns)


def is_turns(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) and _role_name(v) for v in value)


def _role_name(turn: dict[str, Any]) -> str:
    return str(turn.get("role") or turn.get("from") or "") if turn.keys() & {"content", "value"} else ""


def record_prompt(record: dict[str, Any], key: str, where: str) -> tuple[Prompt, list[str]]:
    """The prompt under `key` with the parts that belong to it, and the keys that were used."""
    value, used = record[key], [key]
    if normal_key(key) == "turns" and isinstance(value, list) and not is_turns(value):
        value = value[0] if value else ""  # later turns answer a reply that does not exist yet
    prompt = value_prompt(value, where)
    system = None
    for name, part in record.items():
        if normal_key(name) == "instances" and isinstance(part, list) and part and isinstance(part[0], dict):
            part = part[0].get("input")
        if name == key or not isinstance(part, str):
            continue
        if normal_key(name) in SYSTEM_KEYS:
            system = _tidy(part)
            used.append(name)
        elif normal_key(name) in SUBJECT_KEYS and normal_key(key) == "instruction" and isinstance(value, str):
            prompt = value = _tidy(f"{value}\n\n{part}")
            used.append(name)
    return prompt and with_system(prompt, system), used


def value_prompt(value: Any, where: str) -> Prompt:
    if value is None or isinstance(value, str):
        return _tidy(value or "")
    if not is_turns(value):
        raise InputError(f"The prompt at {where} is {type(value).__name__}, not text or messages. Make it a string.")
    asked = [index for index, turn in enumerate(value) if ROLES.get(_role_name(turn).lower()) == "user"]
    if not asked:
        raise InputError(f"The conversation at {where} has no user turn. Add one, or remove the conversation.")
    messages = [_message(turn, where) for turn in value[: asked[-1] + 1]]
    return messages if len(messages) > 1 else messages[0]["content"]


def _message(turn: dict[str, Any], where: str) -> Message:
    role, content = _role_name(turn), turn.get("content", turn.get("value"))
    if role.lower() not in ROLES:
        raise InputError(f"The conversation at {where} has a '{role[:40]}' turn. Use only system, user and assistant.")
    if isinstance(content, list) and all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in content):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise InputError(f"The conversation at {where} has a turn that is not all text, such as an image. Remove it.")
    return {"role": ROLES[role.lower()], "content": _tidy(content)}


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").strip()
