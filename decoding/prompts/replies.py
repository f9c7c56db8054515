"""Notice signs that a text is a model's reply, in a layout of conversations that the reader does not know.

Such a layout is never guessed at. The signs only keep a reply from being sent as the user's own words.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from decoding.prompts.source import ChoiceError

MODEL_SPEAKERS = (
    "assistant",
    "ai",
    "aimessage",
    "agent",
    "bot",
    "chatbot",
    "gpt",
    "chatgpt",
    "claude",
    "bard",
    "model",
)
_IS_THE_USER = re.compile(r"(is|from|by)[ _]?(user|human)", re.IGNORECASE)
_IS_THE_MODEL = re.compile(r"(is|from|by)[ _]?(assistant|ai|bot)", re.IGNORECASE)
_NOT_A_SPEAKER = re.compile(r"model|engine|topic|subject|categor|tag|label", re.IGNORECASE)
"""Under a key like these, a value such as "gpt" or "AI" does not say who spoke."""
_TRANSCRIPT = re.compile(r"\s*(#+ *)?(Human|User):.*?(\n|###) *(Assistant|AI|Bot): *\S", re.IGNORECASE | re.DOTALL)


class ReplyError(ChoiceError):
    """A record is a model's reply. Unless the user has chosen the column, the whole file is refused for it."""

    def __init__(self, sign: str, columns: Sequence[str]) -> None:
        cause = (
            f"It is a reply in a layout that is not known here ({sign}). To race whole conversations, save each turn "
            "with a 'role' and a 'content'. If you choose the column of text, each of the user's turns is a prompt."
        )
        super().__init__(cause, columns)


def require_no_reply(record: Mapping[Any, Any], text_key: str) -> None:
    """Refuse a record in which a field beside `text_key` says that a model spoke."""
    for key, value in record.items():
        name = str(key)
        speaker = (value.get("role") or value.get("name")) if isinstance(value, Mapping) else value
        if name == text_key or not isinstance(speaker, str | bool | int):
            continue
        said = str(speaker).strip().lower()
        if _says_a_model_spoke(name, said):
            raise ReplyError(f"its '{name[:40]}' is '{said}'", [str(column) for column in record])


def _says_a_model_spoke(key: str, value: str) -> bool:
    if value in ("false", "0"):
        return bool(_IS_THE_USER.fullmatch(key))
    if value in ("true", "1"):
        return bool(_IS_THE_MODEL.fullmatch(key))
    return value in MODEL_SPEAKERS and not _NOT_A_SPEAKER.search(key)


def require_no_transcript(text: str, columns: Sequence[str]) -> None:
    """Refuse a text that is a whole exchange, as some sets for training store it."""
    if _TRANSCRIPT.match(text):
        raise ChoiceError("It holds a question together with its reply.", columns)
