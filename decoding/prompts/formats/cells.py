"""Parse lists and objects that were saved as text in a cell, either as JSON or as Python and NumPy print them."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Mapping
from typing import Any

from decoding.files import parse_json
from decoding.limits import MAX_PROMPT_CHARACTERS
from decoding.prompts.keys import CONVERSATION_KEYS, STRUCTURED_KEYS, is_turn, normal_key
from decoding.prompts.source import Unusable

MAX_CELL_CHARACTERS = 10 * MAX_PROMPT_CHARACTERS
_STARTS_A_STRUCTURE = re.compile(r"""\s*(\[[\s\[]*["'{\]]|\{\s*["'])""")
_NAMES_A_SPEAKER = re.compile(r"""["'](role|from)["']\s*:""")


def with_structures(record: Any, raw: bool) -> Any:
    """Return the record with values in place of the cells that spell them. With `raw`, a prompt's text stays text."""
    if not isinstance(record, dict) or is_turn(record):
        return record
    parsed = {}
    for key, cell in record.items():
        value = _structure_in(cell) if isinstance(cell, str) else cell
        if value is not cell:
            is_never_text = normal_key(str(key)) in STRUCTURED_KEYS
            if not is_never_text and (raw or not _is_conversation(value)):
                value = cell
        parsed[key] = with_structures(value, raw)
    return parsed


def _is_conversation(value: object) -> bool:
    """Return whether a parsed cell holds turns. Otherwise it is a prompt whose text happens to be JSON."""
    if isinstance(value, Unusable):  # Only garbled messages are marked so.
        return True
    if isinstance(value, Mapping):
        is_one_message = is_turn(value) and "content" in value
        return is_one_message or any(_is_conversation(value.get(key)) for key in CONVERSATION_KEYS)
    if not isinstance(value, list) or not value:
        return False
    are_sentences = all(isinstance(item, str) and " " in item for item in value)
    return are_sentences or all(is_turn(item) for item in value)


def _structure_in(cell: str) -> object:
    """Return the list or object that the cell spells, or else the cell itself."""
    if not _STARTS_A_STRUCTURE.match(cell) or len(cell) > MAX_CELL_CHARACTERS:
        return cell
    try:
        return parse_json(cell)
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of escapes that it does not know.
            return ast.literal_eval(_with_commas(cell.strip()))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, tokenize.TokenError):
        if _NAMES_A_SPEAKER.search(cell):
            return Unusable("The cell holds messages that are cut short or garbled. Save them as JSON.")
        return cell


def _with_commas(printed: str) -> str:
    """Put in the commas that NumPy leaves out between items. Without them, Python would join two strings into one."""
    pieces: list[str] = []
    after_a_value = False
    for token in tokenize.generate_tokens(io.StringIO(printed).readline):
        if not token.string.strip():
            continue
        is_string = token.type == tokenize.STRING
        starts_a_value = is_string or token.string in ("{", "[")
        if after_a_value and starts_a_value:
            pieces.append(",")
        pieces.append(token.string)
        after_a_value = is_string or token.string in ("}", "]")
    return " ".join(pieces)
