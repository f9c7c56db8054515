"""A user's own prompts, from text, CSV, TSV, JSON, JSON Lines, Excel or Parquet, with an account of what was read."""

import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from decoding.core.conversation import Message, Prompt, last_turn
from decoding.errors import InputError
from decoding.files import read_limited, unpacked
from decoding.prompts.cells import with_structures
from decoding.prompts.checking import checked_prompt, finished
from decoding.prompts.columns import normal_key, prompt_keys
from decoding.prompts.delimited import delimited_source, starts_with_header
from decoding.prompts.json_files import json_source
from decoding.prompts.messages import CONTENT_KEYS, ROLES, is_turn
from decoding.prompts.other_formats import refuse_markup, refuse_other_file
from decoding.prompts.records import ASKING_KEYS, Conversation, read_record
from decoding.prompts.replies import ReplyError, require_no_transcript
from decoding.prompts.source import ChoiceError, File, ParsedFile, Reading, Record, Unusable, numbered
from decoding.prompts.text import encoding_of, lines_of, text_of
from decoding.prompts.workbooks import parquet_source, workbook_source

SAMPLED_CHARACTERS = 2**16  # enough to tell the kind of file, and its delimiter
SHOWN_PROMPTS, SHOWN_CHARACTERS = 3, 160
CONVERSATION_IDS = ("conversation_id", "conv_id", "chat_id", "dialog_id", "dialogue_id", "thread_id", "session_id")
AUTOMATIC = Reading()


@dataclass
class PromptFile:
    name: str
    source: ParsedFile
    prompts: list[Prompt] = field(default_factory=list)
    columns: dict[str, bool] = field(default_factory=dict)
    """Each column, and whether it was used."""
    is_whole: bool = True
    """False if reading stopped before the file's end."""

    def account(self) -> list[str]:
        """Shown before every run, since no reader can tell every misread file from a right one."""
        count, used = len(self.prompts), [column for column, is_used in self.columns.items() if is_used]
        origin = f"from {_listed(used)}" if used else "one a line or item"
        header = ", with no header" if self.source.has_header is False else ""
        amount = f"{'' if self.is_whole else 'the first '}{count:,} prompt{'' if count == 1 else 's'}"
        lines = [f"Read {amount} in {self.name} ({self.source.form}), {origin}{header}."]
        if conversations := sum(not isinstance(prompt, str) for prompt in self.prompts):
            lines[0] += f" With a system turn, history or tools: {conversations:,}."
        for number, text in enumerate(map(last_turn, self.prompts[:SHOWN_PROMPTS]), 1):
            shown = text[:SHOWN_CHARACTERS].replace("\n", "↵")
            lines.append(f"{number}. “{shown}{'…' * (len(text) > SHOWN_CHARACTERS)}”")
        return [line.encode(errors="replace").decode() for line in [*lines, *self.left_out()]]

    def left_out(self) -> list[str]:
        unused = [column for column, is_used in self.columns.items() if not is_used]
        advice = "To send one with its question, rename it 'context'."
        columns = [f"Not used: {_listed(unused)}. {advice}"] if unused else []
        return [*columns, *(f"Left out. {sentence}" for sentence in self.source.omissions.sentences())]


def _listed(columns: list[str]) -> str:
    shown = [f"'{column.strip()[:60]}{'…' if len(column) > 60 else ''}'" for column in columns[:40]]
    return ", ".join([*shown, "…"] if len(columns) > 40 else shown)


def read_prompts(path: str | os.PathLike[str], reading: Reading = AUTOMATIC, limit: int | None = None) -> PromptFile:
    return parse_prompts(read_limited(path), Path(path).name, reading, limit)


def parse_prompts(
    data: bytes, name: str, reading: Reading = AUTOMATIC, limit: int | None = None, seconds: float = math.inf
) -> PromptFile:
    """The prompts in order, until there are `limit` of them or `seconds` have passed.

    A record that cannot be used is accounted for. An ambiguous file raises `InputError`.
    """
    file = File(unpacked(data, name), name, reading, time.monotonic() + seconds)
    read, first_failure = PromptFile(name, ParsedFile(iter(()))), None
    try:
        read.source = _source(file)
        for place, record in _gathered(read.source, file):
            if len(read.prompts) == limit:
                read.is_whole = False
                break
            try:
                _add(read, place, record, reading)
            except InputError as error:
                if isinstance(error, ReplyError) and not reading.column:
                    raise ChoiceError(f"{name}, {place}: {error.cause}", error.columns) from None
                first_failure = first_failure or (place, error)
                read.source.omissions.add(place, error.cause if isinstance(error, ChoiceError) else _in_a_file(error))
    except TimeoutError:
        read.is_whole = False
        if not (read.prompts or first_failure):
            raise InputError(f"No prompt was found in {name} within {seconds:g} s. Use a smaller file.") from None
    if not read.prompts:
        raise _no_prompts(name, first_failure)
    if reading.column and not read.columns:
        raise _needless(name, "is a plain list and has no columns", "column")
    return read


def _add(read: PromptFile, place: str, record: Any, reading: Reading) -> None:
    conversation = read_record(record, read.source.column or reading.column)
    used = [normal_key(key.rpartition(".")[2]) for key, is_used in conversation.keys.items() if is_used]
    if used and len(conversation.messages) == 1 and not (reading.column or reading.raw or {*used} & {*ASKING_KEYS}):
        require_no_transcript(conversation.messages[0]["content"], list(conversation.keys))
    note = _drop_the_reply(conversation) or conversation.note
    read.prompts.append(checked_prompt(finished(conversation), reading.raw))
    for column, is_used in conversation.keys.items():
        read.columns[column] = is_used or read.columns.get(column, False)
    if note:
        read.source.omissions.add(f"part of {place}", note)


def read_history(path: str | os.PathLike[str]) -> PromptFile:
    """A file of one conversation, whole. It is the file's only prompt, unless the file is an empty list."""
    name = Path(path).name
    file = File(unpacked(read_limited(path), name), name, AUTOMATIC)
    read = PromptFile(name, _source(file))
    records = list(islice(_gathered(read.source, file), 1000))
    if len(records) > 1:
        bad = next((f" {at.capitalize()}: {r.cause}" for at, r in records if isinstance(r, Unusable)), "")
        raise InputError(f"{name} holds several records, and a history is one conversation.{bad}")
    for _, record in records:
        try:
            conversation = read_record(record, read.source.column, replies=True)
        except InputError as error:
            raise InputError(f"{name} is no history. {getattr(error, 'cause', error)}") from None
        turns: list[Message] = conversation.messages
        if turns and conversation.tools:
            turns[-1]["tools"] = conversation.tools
        if conversation.note:
            read.source.omissions.add("part of it", conversation.note)
        read.prompts.append(turns)
        read.columns.update(conversation.keys)
    return read


def _source(file: File) -> ParsedFile:
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    refuse_other_file(file.data, suffix, file.name)
    if file.data.startswith(b"PK\x03\x04"):
        return workbook_source(file)
    if file.data.startswith(b"PAR1"):
        source = parquet_source(file)
    else:
        source = _text_source(file, suffix)
        source.form = ", ".join(filter(None, [encoding_of(file), source.form]))
    if file.reading.sheet and not source.sheets:
        raise _needless(file.name, "has no sheets", "sheet")
    if file.reading.header_row and source.has_header is None:
        raise _needless(file.name, "is not a table", "header-row")
    return source


def _text_source(file: File, suffix: str) -> ParsedFile:
    start, reading = text_of(file, SAMPLED_CHARACTERS), file.reading
    if not start.strip() and len(start) < SAMPLED_CHARACTERS // 2:
        raise InputError(f"{file.name} is empty. Put one prompt on each line.")
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'(\{\s*"|\[\s*["{])', start.lstrip()):
        return json_source(file)
    refuse_markup(start, suffix, file.name)
    is_table = suffix in (".csv", ".tsv", ".tab") or reading.column or reading.header or reading.header_row
    if is_table or (reading.header is None and starts_with_header(start)):
        return delimited_source(file, start)
    lines = numbered(lines_of(file), "line")
    return ParsedFile((place, reading.as_seen(line.rstrip("\r\n"))) for place, line in lines if line.strip())


def _gathered(source: ParsedFile, file: File) -> Iterator[Record]:
    """The records, or where each is one message, the conversations that they make up."""
    lists_messages = not file.reading.column and _is_a_message(source.first())
    records = ((place, with_structures(record, file.reading.raw)) for place, record in file.in_time(source.records))
    if not lists_messages:
        yield from records
        return
    conversations: dict[str, list[Record]] = defaultdict(list)
    for place, turn in records:
        turn = {normal_key(key): value for key, value in turn.items()} if isinstance(turn, dict) else turn
        label = next((turn[key] for key in CONVERSATION_IDS if key in turn), "") if isinstance(turn, dict) else ""
        conversations[str(label)].append((place, turn))
    for turns in conversations.values():
        bad = [Unusable(f"{at.capitalize()}: {turn.cause}") for at, turn in turns if isinstance(turn, Unusable)]
        yield f"the conversation from {turns[0][0]}", bad[0] if bad else [turn for _, turn in turns]


def _is_a_message(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    turn = {normal_key(key): value for key, value in record.items()}
    speaker = str(turn.get("role") or turn.get("from")).strip().lower()
    has_a_prompt = any(key in prompt_keys(None) and key not in CONTENT_KEYS for key in turn)
    return is_turn(turn) and speaker in ROLES and not has_a_prompt


def _drop_the_reply(conversation: Conversation) -> str | None:
    """A set for training ends with the reply, which is the model's to write. A request may end with a tool's result."""
    roles = [message["role"] for message in conversation.messages]
    if not roles or roles[-1] in ("user", "tool"):
        return None
    if "user" not in roles:
        raise InputError("The conversation has no user turn.")
    del conversation.messages[len(roles) - roles[::-1].index("user") :]
    return "What follows the last user turn is not sent, since the model writes the reply"


def _in_a_file(error: InputError) -> str:
    return "It has no prompt" if str(error).startswith("The prompt is empty") else str(error)


def _no_prompts(name: str, first_failure: tuple[str, InputError] | None) -> InputError:
    if not first_failure:
        return InputError(f"{name} has no prompts: every row is empty. Put one prompt in each row.")
    place, error = first_failure
    if isinstance(error, ChoiceError):
        return ChoiceError(error.cause.replace("The record", f"{place.capitalize()} of {name}"), error.columns)
    return InputError(f"{name} has no prompts that can be used. {place.capitalize()}: {_in_a_file(error)}")


def _needless(name: str, fact: str, choice: str) -> InputError:
    return InputError(
        f"{name} {fact}. Leave --{choice} out.",
        in_page=f"{name} {fact}. Set {choice.removesuffix('-row').title()} to Automatic.",
    )
