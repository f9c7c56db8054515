"""Lists and objects that were saved as text in a table's cell, as JSON or as Python and NumPy print them."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Mapping
from typing import Any

from decoding.files import parse_json
from decoding.limits import MAX_PROMPT_CHARACTERS
from decoding.prompts.columns import CONVERSATION_KEYS, MESSAGE_KEYS, normal_key
from decoding.prompts.messages import is_turn
from decoding.prompts.source import Unusable

_STARTS_A_STRUCTURE = re.compile(r"""\s*(\[[\s\[]*["'{\]]|\{\s*["'])""")
_NAMES_A_SPEAKER = re.compile(r"""["'](role|from)["']\s*:""")


def with_structures(record: Any, raw: bool) -> Any:
    """The record, with values in place of the cells that spell them. With `raw`, a prompt's text stays text."""
    if not isinstance(record, dict) or is_turn(record):
        return record
    read = dict(record)
    for key, cell in record.items():
        if isinstance(cell, str) and (structure := _structure_in(cell)) is not cell:
            is_never_text = normal_key(str(key)) in (*MESSAGE_KEYS, "tools", "functions")
            if is_never_text or (not raw and _is_conversation(structure)):
                read[key] = structure
        read[key] = with_structures(read[key], raw)
    return read


def _is_conversation(value: object) -> bool:
    """As against a prompt whose text happens to be JSON."""
    if isinstance(value, Mapping):
        return (is_turn(value) and "content" in value) or any(_is_conversation(value.get(k)) for k in CONVERSATION_KEYS)
    if not isinstance(value, list) or not value:
        return isinstance(value, Unusable)
    return all(is_turn(turn) for turn in value) or all(isinstance(turn, str) and " " in turn for turn in value)


def _structure_in(cell: str) -> object:
    """What the cell's text stands for, or else the text itself."""
    if not _STARTS_A_STRUCTURE.match(cell) or len(cell) > 10 * MAX_PROMPT_CHARACTERS:
        return cell
    try:
        return parse_json(cell)
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes that Python does not know
            return ast.literal_eval(_with_commas(cell.strip()))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, tokenize.TokenError):
        if _NAMES_A_SPEAKER.search(cell):
            return Unusable("The cell holds messages that are cut short or garbled. Save them as JSON.")
        return cell


def _with_commas(printed: str) -> str:
    """NumPy prints no commas between items, and Python would join two such strings into one."""
    pieces: list[str] = []
    after_a_value = False
    for token in tokenize.generate_tokens(io.StringIO(printed).readline):
        if token.string.strip():
            is_string = token.type == tokenize.STRING
            pieces += [","] * (after_a_value and (is_string or token.string in "{[")) + [token.string]
            after_a_value = is_string or token.string in "}]"
    return " ".join(pieces)
