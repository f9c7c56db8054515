"""A user's own prompts, from text, CSV, TSV, JSON or JSON Lines."""

import os
import re
from pathlib import Path
from typing import Any

from decoding.errors import InputError
from decoding.files import read_limited
from decoding.prompts.records import MAIN_KEYS, OTHER_KEYS, decode_text, json_records, normal_key, table_records

_TABLE_HEADER = re.compile(r"(^|[,;\t|])\s*\"?(prompt|question)\"?\s*($|[;\t|]|,(?! \w+ \w))", re.IGNORECASE)


def read_prompts(path: str | os.PathLike[str]) -> list[str]:
    return parse_prompts(read_limited(path), Path(path).name)


def parse_prompts(data: bytes, name: str) -> list[str]:
    """Every prompt, in order. Empty rows are passed over; anything ambiguous raises `InputError`."""
    text = decode_text(data, name)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if not text.strip():
        raise InputError(f"{name} is empty. Put one prompt on each line.")

    def pick(keys: list[str], where: str) -> int:
        names = [normal_key(key) for key in keys]
        for wanted in (MAIN_KEYS, *((key,) for key in OTHER_KEYS)):
            found = [index for index, key in enumerate(names) if key in wanted]
            if len(found) > 1:
                both = " and ".join(f"'{keys[index].strip()}'" for index in found)
                raise InputError(f"{name} has both {both} at {where}. Rename or remove all but one.")
            if found:
                return found[0]
        raise InputError(f"{name} has no prompt or question at {where}, only: {', '.join(keys)[:100]}. Rename one.")

    records: list[tuple[str, Any]]
    first_line = text.lstrip().split("\n", 1)[0]
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\{\s*"|\[\s*["{])', text):
        records = json_records(text, name)
    elif suffix in (".csv", ".tsv", ".tab") or _TABLE_HEADER.search(first_line):
        records = table_records(text, name, pick)
    else:
        records = [("", line) for line in text.split("\n")]
    prompts = []
    for where, record in records:
        prompt = record
        if isinstance(record, dict) and record:
            key = list(record)[pick(list(record), where)]
            prompt = _with_input(record[key], record) if normal_key(key) == "instruction" else record[key]
        if isinstance(prompt, str):
            prompts.append(prompt.replace("\r\n", "\n").strip())
        elif prompt not in (None, {}):
            raise InputError(f"The prompt at {where} of {name} is {type(prompt).__name__}, not text. Make it a string.")
    if not any(prompts):
        raise InputError(f"{name} has no prompts: every row is empty. Put one prompt in each row.")
    return [prompt for prompt in prompts if prompt]


def _with_input(instruction: Any, record: dict[str, Any]) -> Any:
    """Instruction sets keep what the instruction is about in `input`, sometimes under `instances`."""
    instances = record.get("instances")
    holder = instances[0] if isinstance(instances, list) and instances and isinstance(instances[0], dict) else record
    subject = holder.get("input")
    return f"{instruction}\n\n{subject}" if isinstance(instruction, str) and isinstance(subject, str) else instruction
