"""Parse JSON and JSON Lines into records."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from decoding.errors import InputError
from decoding.files import Json, parse_json
from decoding.prompts.formats.sheets import choose_sheet
from decoding.prompts.keys import (
    PROMPT_KEYS,
    REQUEST_KEYS,
    SUBJECT_KEYS,
    SYSTEM_KEYS,
    TOOL_KEYS,
    is_turn,
    normal_key,
    prompt_keys,
)
from decoding.prompts.source import File, ParsedFile, Reading, Record, Unusable, numbered
from decoding.prompts.text import lines_of, text_of

PARTS_OF_A_PROMPT = (*SYSTEM_KEYS, *SUBJECT_KEYS, *TOOL_KEYS)
SAMPLED_LINES = 10
FIRST_PREFIX_CHARACTERS = 2**18
PREFIX_GROWTH = 4


def parse_json_file(file: File) -> ParsedFile:
    """Parse a file of prompts. If it holds only one object, the records may lie within that."""
    records = json_records(file)
    first_two = list(islice(records, 2))
    if len(first_two) == 1:
        _, content = first_two[0]
        if isinstance(content, dict):
            return _parse_object(content, file.name, file.reading)
    return ParsedFile(chain(first_two, records))


def json_records(file: File) -> Iterator[Record]:
    """Return the lines of JSON Lines, the items of a JSON list, or else the one value. A bad line is `Unusable`."""
    if _is_json_lines(file):
        return ((place, _parse_line(line)) for place, line in numbered(lines_of(file), "line") if line.strip())
    return numbered(_items(file))


def _is_json_lines(file: File) -> bool:
    """Return whether at least half of the first lines are JSON by themselves."""
    start = text_of(file, FIRST_PREFIX_CHARACTERS).lstrip()
    if start.startswith("[") and "\n" not in start and not file.name.lower().endswith((".jsonl", ".jsonl.gz")):
        return False  # Sampling its one line would read the whole file.
    sample = list(islice(filter(str.strip, lines_of(file)), SAMPLED_LINES))
    if len(sample) < 2 or sample[0].strip() in ("[", "{"):
        return False
    valid_lines = sum(isinstance(_parse_line(line), dict | list | str) for line in sample)
    return valid_lines >= len(sample) / 2


def _parse_line(line: str) -> Any:
    try:
        return parse_json(line)
    except ValueError as error:
        fault = str(error).split(" at line ")[0]  # The parser saw one line, so its line number would mislead.
        return Unusable(f"It is not valid JSON ({fault}).")


def _items(file: File) -> Iterator[Any]:
    """Yield the items of a JSON list, or else the one value.

    A list is parsed in ever longer prefixes, so that its first items cost only what they hold.
    """
    yielded = 0
    prefix_length = FIRST_PREFIX_CHARACTERS
    try:
        while prefix_length < len(file.data) // PREFIX_GROWTH:
            prefix = text_of(file, prefix_length)
            if not prefix.lstrip().startswith("["):
                break
            new_items = parse_json(prefix, partial=True)[yielded:-1]  # The last item may be cut short.
            yield from new_items
            yielded += len(new_items)
            prefix_length *= PREFIX_GROWTH
        # jq writes one indented object after another. Commas and brackets make a list of those.
        text, commas_added = re.subn(r"(?m)^\}\s*^\{", "},{", text_of(file))
        content = parse_json(f"[{text}]" if commas_added else text)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{file.name} is not valid JSON or JSON Lines ({error}). Fix it there.") from None
    if isinstance(content, list):
        yield from content[yielded:]
    else:
        yield content


def _parse_object(content: Json, name: str, reading: Reading) -> ParsedFile:
    """Parse a file's only object. It may be a record, a table as pandas writes it, or a wrapper around lists."""
    rows = _pandas_rows(content)
    if rows is not None:
        return ParsedFile(numbered(rows))
    keys = prompt_keys(reading.column)
    lists = {key: value for key, value in content.items() if _is_a_list_of_records(key, value)}
    if any(normal_key(key) in keys and key not in lists for key in content):
        # The object has a prompt of its own, so it is one record, unless that key is only the title of a set.
        lists = {key: items for key, items in lists.items() if _has_any(items[0], keys)}
    if not lists:
        return ParsedFile(numbered([content]))
    under_prompt_keys = [key for key in lists if normal_key(key) in keys]

    def parse_list(key: str) -> ParsedFile:
        items = lists[key]
        if key in under_prompt_keys and isinstance(items[0], str):
            # A list of texts under a key such as "prompt" is one column of a table.
            return ParsedFile(numbered(_rows_of_columns(lists, len(items))))
        looks_like_prompts = key in under_prompt_keys or _has_any(items[0], keys)
        if not looks_like_prompts and len(lists) > 1 and not reading.sheet:
            raise InputError(f"{name} holds several lists ({', '.join(lists)[:100]}). Keep only the one of prompts.")
        return ParsedFile(numbered(items))

    parsed = choose_sheet(under_prompt_keys or list(lists), parse_list, reading.sheet, name, "list")
    # The user is told of every key that was neither a list to choose from nor a column of the table.
    first_record = parsed.peek()
    columns = first_record if under_prompt_keys and isinstance(first_record, dict) else {}
    for key in content:
        if key not in parsed.sheets and key not in columns:
            parsed.omissions.add(f"key '{key[:40]}'", "It stands outside the list of prompts")
    return parsed


def _is_a_list_of_records(key: str, value: object) -> bool:
    """Return whether `value` lists separate prompts, and not the turns or other parts of a single one."""
    if not isinstance(value, list) or not value or is_turn(value[0]) or normal_key(key) in ("turns", "history"):
        return False
    return isinstance(value[0], str) or normal_key(key) not in PARTS_OF_A_PROMPT


def _has_any(item: object, keys: tuple[str, ...]) -> bool:
    return isinstance(item, dict) and any(normal_key(key) in keys for key in item)


def _rows_of_columns(lists: dict[str, list[Any]], length: int) -> Iterator[Json]:
    """Yield the rows of a table that is stored column by column. Its columns are the lists of this `length`."""
    columns = {key: items for key, items in lists.items() if len(items) == length}
    for row in zip(*columns.values(), strict=True):
        yield dict(zip(columns, row, strict=True))


def _pandas_rows(content: Json) -> list[Any] | None:
    """Return the rows if pandas' `to_json` wrote this, with the orient "split", "columns" or "index"."""
    columns, rows = content.get("columns"), content.get("data")
    if isinstance(columns, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, columns), row, strict=False)) for row in rows]
    if not content or not all(isinstance(value, dict) and value for value in content.values()):
        return None
    row_labels = list(next(iter(content.values())))
    is_by_columns = _has_any(content, PROMPT_KEYS + REQUEST_KEYS) and all(label.isdecimal() for label in row_labels)
    if is_by_columns:
        return [{key: column.get(label) for key, column in content.items()} for label in row_labels]
    is_by_index = len(content) > 1 and all(_has_any(row, PROMPT_KEYS) for row in content.values())
    return list(content.values()) if is_by_index else None
