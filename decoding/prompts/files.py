"""A user's own prompts, from text, CSV, TSV, JSON, JSON Lines, Excel or Parquet, with an account of what was read."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from decoding.core.conversation import Prompt, last_turn
from decoding.errors import InputError
from decoding.files import read_limited, unpacked
from decoding.prompts import fields, tables
from decoding.prompts.text import Record, decode_text, json_records, numbered

UNREADABLE = {b"{\\rtf": "Rich Text (RTF)", b"%PDF": "a PDF", b"\xd0\xcf\x11\xe0": "an old Office file (.xls or .doc)"}
SHOWN_CHARACTERS = 160
Prepared = TypeVar("Prepared")


@dataclass(frozen=True)
class PromptFile:
    name: str
    prompts: list[Prompt]
    form: str
    """The encoding, or what stands for it in a binary file."""
    columns: list[str]
    used: list[str]

    def summary(self) -> str:
        """Shown before every run, since no reader can tell every misread file from a right one."""
        count, first = len(self.prompts), last_turn(self.prompts[0])
        source = f"from {_listed(self.used)}" if self.used else "one a line or item"
        sentences = [f"Read {count:,} prompt{'s' * (count != 1)} in {self.name} ({self.form}), {source}."]
        if conversations := sum(not isinstance(prompt, str) for prompt in self.prompts):
            sentences.append(f"With a system turn or history: {conversations:,}.")
        if any(fields.normal_key(key) == "turns" for key in self.used):
            sentences.append("Of a list of questions, only the first is asked.")
        if unused := [column for column in self.columns if column not in self.used]:
            sentences.append(f"Not used: {_listed(unused)}.")
        sentences.append(f"The first: “{first[:SHOWN_CHARACTERS]}{'…' * (len(first) > SHOWN_CHARACTERS)}”")
        return " ".join(sentences).encode(errors="replace").decode()


def _listed(columns: list[str]) -> str:
    return ", ".join(f"'{column.strip()[:40]}'" for column in columns[:12]) + ", …" * (len(columns) > 12)


def read_prompts(path: str | os.PathLike[str], column: str | None = None, encoding: str | None = None) -> PromptFile:
    return parse_prompts(read_limited(path), Path(path).name, column, encoding)


def parse_prompts(data: bytes, name: str, column: str | None = None, encoding: str | None = None) -> PromptFile:
    """Every prompt, in order. Empty rows are passed over; anything ambiguous raises `InputError`."""
    records, form = _records(unpacked(data, name), name, column, encoding)
    prompts: list[Prompt] = []
    columns: dict[str, None] = {}
    used: dict[str, None] = {}
    for place, record in records:
        where = f"{place} of {name}"
        if isinstance(record, dict) and record:
            prompt, keys = fields.record_prompt(record, fields.prompt_column(list(record), column, where), where)
            columns |= dict.fromkeys(key for key in record if key.strip())
            used |= dict.fromkeys(keys)
        else:
            prompt = fields.value_prompt(record or None if isinstance(record, dict) else record, where)
        if prompt:
            prompts.append(prompt)
    if not prompts:
        raise InputError(f"{name} has no prompts: every row is empty. Put one prompt in each row.")
    if column and not used:
        raise InputError(f"{name} is a plain list and has no columns. Leave --column out.")
    return PromptFile(name, prompts, form, list(columns), list(used))


def _records(data: bytes, name: str, column: str | None, encoding: str | None) -> tuple[list[Record], str]:
    for start, kind in UNREADABLE.items():
        if data.startswith(start):
            raise InputError(f"{name} is {kind}. Save it as plain text, CSV or .xlsx.")
    if data.startswith(b"PK\x03\x04"):
        return tables.workbook_records(data, name, column)
    if data.startswith(b"PAR1"):
        return tables.parquet_records(data, name), "Parquet"
    text, encoding = decode_text(data, name, encoding)
    if not text.strip():
        raise InputError(f"{name} is empty. Put one prompt on each line.")
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'(\{\s*"|\[\s*["{])', text.lstrip()):
        return _unwrapped(json_records(text, name), name, column), encoding
    if suffix in (".csv", ".tsv", ".tab") or column or tables.starts_with_header(text):
        return tables.delimited_records(text, name, column), encoding
    return numbered(text.split("\n")), encoding


def _unwrapped(records: list[Record], name: str, column: str | None) -> list[Record]:
    """A file that is one conversation is one prompt, and an object that only wraps a list stands for that list."""
    contents = [content for _, content in records]
    if fields.is_turns(contents) and not any(
        fields.normal_key(key) in fields.prompt_keys(column) for key in contents[0]
    ):
        return numbered([contents])
    if len(contents) != 1 or not isinstance(contents[0], dict):
        return records
    for key, value in contents[0].items():
        is_one_prompt = isinstance(value, str) or fields.is_turns(value) or fields.normal_key(key) == "turns"
        if fields.normal_key(key) in fields.prompt_keys(column) and is_one_prompt:
            return records
    lists = [key for key, value in contents[0].items() if isinstance(value, list)]
    if len(lists) > 1:
        raise InputError(f"{name} holds several lists ({', '.join(lists)[:100]}). Keep only the one of prompts.")
    return numbered(contents[0][lists[0]]) if lists else records


def usable(prompts: list[Prompt], prepare: Callable[[Prompt], Prepared]) -> tuple[list[Prepared], list[str]]:
    """What `prepare` makes of each prompt that it accepts, and a sentence for each that it refuses."""
    kept, skipped = [], []
    for number, prompt in enumerate(prompts, 1):
        try:
            kept.append(prepare(prompt))
        except InputError as error:
            skipped.append(f"Skipped prompt {number}: {error}")
    return kept, skipped
