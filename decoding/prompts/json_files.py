"""JSON and JSON Lines as records."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from decoding.errors import InputError
from decoding.files import parse_json
from decoding.prompts.columns import MAIN_KEYS, OTHER_KEYS, REQUEST_KEYS, normal_key, prompt_keys
from decoding.prompts.messages import is_turn
from decoding.prompts.records import SUBJECT_KEYS, SYSTEM_KEYS
from decoding.prompts.sheets import first_with_prompts
from decoding.prompts.source import File, ParsedFile, Reading, Record, Unusable, numbered
from decoding.prompts.text import lines_of, text_of

PARTS_OF_A_PROMPT = (*SYSTEM_KEYS, *SUBJECT_KEYS, "history", "tools", "functions")
SAMPLED_LINES = 10
FIRST_STRETCH = 2**18  # characters


def json_records(file: File) -> Iterator[Record]:
    """The lines of JSON Lines, the items of a JSON list, or else the one value. A bad line is `Unusable`."""
    start = text_of(file, FIRST_STRETCH).lstrip()
    if start.startswith("[") and "\n" not in start and not file.name.lower().endswith((".jsonl", ".jsonl.gz")):
        return numbered(_items(file))  # sampling its one line would read the whole file
    sample = list(islice(filter(str.strip, lines_of(file)), SAMPLED_LINES))
    whole_lines = sum(isinstance(_parsed(line), dict | list | str) for line in sample) if len(sample) > 1 else 0
    if whole_lines and 2 * whole_lines >= len(sample) and sample[0].strip() not in ("[", "{"):
        return ((place, _parsed(line)) for place, line in numbered(lines_of(file), "line") if line.strip())
    return numbered(_items(file))


def _parsed(line: str) -> Any:
    try:
        return parse_json(line)
    except ValueError as error:
        return Unusable(f"It is not valid JSON ({str(error).split(' at line ')[0]}).")


def _items(file: File) -> Iterator[Any]:
    """A list is parsed in ever longer stretches, so that its first items cost only what they hold."""
    given, stretch = 0, FIRST_STRETCH
    try:
        while stretch < len(file.data) // 4 and (text := text_of(file, stretch)).lstrip().startswith("["):
            whole = parse_json(text, partial=True)[given:-1]
            yield from whole
            given, stretch = given + len(whole), 4 * stretch
        # jq writes one indented object after another.
        text, joints = re.subn(r"(?m)^\}\s*^\{", "},{", text_of(file))
        content = parse_json(f"[{text}]" if joints else text)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{file.name} is not valid JSON or JSON Lines ({error}). Fix it there.") from None
    yield from content[given:] if isinstance(content, list) else [content]


def json_source(file: File) -> ParsedFile:
    records = json_records(file)
    ahead = list(islice(records, 2))
    if len(ahead) == 1 and isinstance(ahead[0][1], dict):
        return _unwrapped(ahead[0][1], file.name, file.reading)
    return ParsedFile(chain(ahead, records))


def _unwrapped(content: dict[str, Any], name: str, reading: Reading) -> ParsedFile:
    """One object may be a record, a table as pandas writes it, or a wrapper around lists of records."""
    if (rows := _table_rows(content)) is not None:
        return ParsedFile(numbered(rows))
    keys = prompt_keys(reading.column)
    lists = {key: value for key, value in content.items() if _is_a_set(key, value)}
    is_one_record = any(normal_key(key) in keys and key not in lists for key in content)
    if is_one_record:  # unless that key is only the title of a set
        lists = {key: items for key, items in lists.items() if _has_prompts(items[0], keys)}
    if not lists:
        return ParsedFile(numbered([content]))
    named = {key: items for key, items in lists.items() if normal_key(key) in keys}

    def read(key: str) -> ParsedFile:
        if key not in named and not _has_prompts(lists[key][0], keys) and len(lists) > 1 and not reading.sheet:
            raise InputError(f"{name} holds several lists ({', '.join(lists)[:100]}). Keep only the one of prompts.")
        if key in named and isinstance(lists[key][0], str):  # a table, stored column by column
            beside = {other: items for other, items in lists.items() if len(items) == len(lists[key])}
            return ParsedFile(
                numbered(dict(zip(beside, row, strict=True)) for row in zip(*beside.values(), strict=True))
            )
        return ParsedFile(numbered(lists[key]))

    source = first_with_prompts(list(named or lists), read, reading.sheet, name, "list")
    first = source.first()
    columns = first if named and isinstance(first, dict) else {}
    for key in content:
        if key not in source.sheets and key not in columns:
            source.omissions.add(f"key '{key[:40]}'", "It stands outside the list of prompts")
    return source


def _is_a_set(key: str, value: object) -> bool:
    """As against the turns of one conversation."""
    if not isinstance(value, list) or not value or is_turn(value[0]) or normal_key(key) in ("turns", "history"):
        return False
    return isinstance(value[0], str) or normal_key(key) not in PARTS_OF_A_PROMPT


def _has_prompts(item: object, keys: tuple[str, ...]) -> bool:
    return isinstance(item, dict) and any(normal_key(key) in keys for key in item)


def _table_rows(content: dict[str, Any]) -> list[Any] | None:
    """The rows, if this is pandas' `to_json` by split, by columns or by index."""
    columns, rows = content.get("columns"), content.get("data")
    if isinstance(columns, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, columns), row, strict=False)) for row in rows]
    if not content or not all(isinstance(value, dict) and value for value in content.values()):
        return None
    index = list(next(iter(content.values())))
    if _has_prompts(content, MAIN_KEYS + OTHER_KEYS + REQUEST_KEYS) and all(label.isdecimal() for label in index):
        return [{key: column.get(label) for key, column in content.items()} for label in index]
    is_by_index = len(content) > 1 and all(_has_prompts(row, MAIN_KEYS + OTHER_KEYS) for row in content.values())
    return list(content.values()) if is_by_index else None
