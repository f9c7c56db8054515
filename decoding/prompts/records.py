"""Find the prompt among a record's fields. This is step 2 of a prompt's way.

A record is an API's request, or a row of a set such as Alpaca, Dolly, ShareGPT or MT-Bench.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from decoding.errors import InputError
from decoding.prompts.columns import ColumnError, prompt_column
from decoding.prompts.keys import ASKING_KEYS, REQUEST_KEYS, is_turn, normal_key
from decoding.prompts.replies import require_no_reply
from decoding.prompts.source import Unusable

ONLY_THE_FIRST = "Of a list of questions only the first is asked, since the others follow a reply that is not there"


@dataclass
class Fields:
    """These are the parts of one record, with their values still as the record stores them."""

    prompt: str | Sequence[object]
    """The prompt is a question's text, or a list of turns. An empty list means that the record has no prompt."""
    prompt_key: str = ""
    others: dict[str, Any] = field(default_factory=dict)
    """These are the fields beside the prompt that are not empty, such as a system prompt or a document."""
    path: str = ""
    """Where the fields lie within a wrapped request, this leads to them, as "body." does."""
    keys: dict[str, bool] = field(default_factory=dict)
    """This lists every key of the record, with its path, and says whether it holds the prompt."""
    omission: str | None = None
    """If part of the prompt's own field was left out, this says why."""


def find_fields(record: object, column: str | None = None) -> Fields:
    """Take a record apart. `column` is the user's choice of the key that holds the prompt, such as body.messages."""
    if not isinstance(record, Mapping):
        return _fields_of_value(record)
    if not record:
        return Fields([])
    return _fields_of_object({str(key): value for key, value in record.items()}, column)


def _fields_of_object(record: dict[str, Any], column: str | None) -> Fields:
    key, inner_column = _prompt_key(record, column)
    value = record[key]
    if isinstance(value, Mapping) and value and not is_turn(value):
        return _fields_of_wrapper(record, key, inner_column)
    if isinstance(value, str) and normal_key(key) not in ASKING_KEYS:
        require_no_reply(record, key)
    fields = _fields_of_value(value)
    fields.prompt_key = key
    fields.keys = {name: name == key for name in record}
    fields.others = {name: other for name, other in record.items() if name != key and not _is_empty(other)}
    return fields


def _fields_of_wrapper(wrapper: dict[str, Any], key: str, inner_column: str | None) -> Fields:
    """Return the fields of the request that `wrapper` holds under `key`. Its own other keys are never used."""
    url = wrapper.get("url")
    if "body" in wrapper and isinstance(url, str) and not url.rstrip("/").endswith(("completions", "responses")):
        raise InputError(f"It is a request to {url[:60]}, which asks for no reply.")
    fields = find_fields(wrapper[key], inner_column)
    outer_keys = {name: False for name in wrapper if name != key}
    inner_keys = {f"{key}.{name}": holds_prompt for name, holds_prompt in fields.keys.items()}
    fields.keys = outer_keys | inner_keys
    fields.path = f"{key}.{fields.path}"
    return fields


def _prompt_key(record: dict[str, Any], column: str | None) -> tuple[str, str | None]:
    """Return the key that holds the prompt, and the column to look for within its value."""
    outer, _, inner = (column or "").partition(".")
    if column not in record and inner and outer in record:
        return outer, inner
    try:
        return prompt_column(list(record), column, "The record"), None
    except ColumnError:
        for key, value in record.items():
            if normal_key(key) in REQUEST_KEYS and isinstance(value, Mapping):
                return key, column
        if {"custom_id", "response"} <= record.keys():
            raise InputError("It is a batch's output, which holds only answers. Give the batch's input.") from None
        raise


def _fields_of_value(value: object) -> Fields:
    """Read the value of the prompt's field, or a record that is nothing but such a value."""
    if isinstance(value, Unusable):
        raise InputError(value.cause)
    if _is_empty(value):
        return Fields([])
    if isinstance(value, str):
        return Fields(value)
    if is_turn(value):
        return Fields([value])
    if not isinstance(value, Sequence) or (value and all(isinstance(item, int | float) for item in value)):
        raise InputError(f"The prompt is {_kind_of(value)}, not text or messages. Make it a string.")
    # MT-Bench and its relatives list the user's questions alone, with no speaker and no replies.
    questions = [_question_in(item) for item in value]
    if questions and all(isinstance(question, str) for question in questions):
        return Fields(str(questions[0]), omission=ONLY_THE_FIRST if len(questions) > 1 else None)
    return Fields(value)


def _question_in(item: object) -> object:
    """Return the content of an object that names no speaker, and any other item as it is."""
    if not isinstance(item, Mapping) or is_turn(item):
        return item
    if "content" in item:
        require_no_reply(item, "content")
    elif "text" in item:
        require_no_reply(item, "text")
    return item.get("content")


def _is_empty(value: object) -> bool:
    is_nan = value != value  # This is how pandas writes an empty cell.
    return is_nan or value in (None, "", [])


def _kind_of(value: object) -> str:
    if isinstance(value, int | float):
        return "a number"
    return "a list of numbers" if isinstance(value, list) else "an object"
