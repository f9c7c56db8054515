"""Take a user's file of prompts through steps 1 to 4 of a prompt's way, and give an account of what was read."""

import math
import os
import time
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from decoding.core.conversation import Prompt, last_turn
from decoding.errors import EmptyPromptError, InputError
from decoding.files import read_limited, unpacked
from decoding.prompts.checking import checked_conversation
from decoding.prompts.columns import ColumnError
from decoding.prompts.formats import needless_choice, parse_file, whole_records
from decoding.prompts.keys import ASKING_KEYS, normal_key
from decoding.prompts.messages import Conversation, to_conversation
from decoding.prompts.records import find_fields
from decoding.prompts.replies import ReplyError, require_no_transcript
from decoding.prompts.source import ChoiceError, File, ParsedFile, Reading, Unusable

SHOWN_PROMPTS = 3
SHOWN_PROMPT_CHARACTERS = 160
SHOWN_COLUMNS = 40
SHOWN_COLUMN_CHARACTERS = 60
HISTORY_RECORDS_READ = 1000
"""A history must be one record. More are read only to find a damaged one, which may explain why there are several."""
AUTOMATIC = Reading()
"""This leaves every choice to the reader."""
_REPLY_DROPPED = "What follows the last user turn is not sent, since the model writes the reply"


@dataclass
class PromptFile:
    """This holds the prompts that were read from one file, and knows what in the file was not used."""

    name: str
    source: ParsedFile
    prompts: list[Prompt] = field(default_factory=list)
    columns: dict[str, bool] = field(default_factory=dict)
    """This lists each column, and says whether any prompt used it."""
    is_whole: bool = True
    """This is False if reading stopped before the file's end."""

    def account(self) -> list[str]:
        """Return lines that say what was read. Every run shows them, since no reader can notice every misread file."""
        lines = [self._overview()]
        for number, prompt in enumerate(self.prompts[:SHOWN_PROMPTS], 1):
            text = last_turn(prompt)
            shown = text[:SHOWN_PROMPT_CHARACTERS].replace("\n", "↵")
            ellipsis = "…" if len(text) > SHOWN_PROMPT_CHARACTERS else ""
            lines.append(f"{number}. “{shown}{ellipsis}”")
        lines += self.left_out()
        return [line.encode(errors="replace").decode() for line in lines]  # A lone surrogate cannot be printed.

    def _overview(self) -> str:
        count = len(self.prompts)
        amount = "1 prompt" if count == 1 else f"{count:,} prompts"
        if not self.is_whole:
            amount = f"the first {amount}"
        used = [column for column, is_used in self.columns.items() if is_used]
        origin = f"from {_listed(used)}" if used else "one a line or item"
        if self.source.has_header is False:
            origin += ", with no header"
        overview = f"Read {amount} in {self.name} ({self.source.form}), {origin}."
        if conversations := sum(not isinstance(prompt, str) for prompt in self.prompts):
            overview += f" With a system turn, history or tools: {conversations:,}."
        return overview

    def left_out(self) -> list[str]:
        """Return sentences that name the columns, records and parts of records that were not used."""
        sentences = []
        if unused := [column for column, is_used in self.columns.items() if not is_used]:
            sentences.append(f"Not used: {_listed(unused)}. To send one with its question, rename it 'context'.")
        return sentences + [f"Left out. {sentence}" for sentence in self.source.omissions.sentences()]


def _listed(columns: list[str]) -> str:
    shown = []
    for column in columns[:SHOWN_COLUMNS]:
        ellipsis = "…" if len(column) > SHOWN_COLUMN_CHARACTERS else ""
        shown.append(f"'{column.strip()[:SHOWN_COLUMN_CHARACTERS]}{ellipsis}'")
    if len(columns) > SHOWN_COLUMNS:
        shown.append("…")
    return ", ".join(shown)


def read_prompts(path: str | os.PathLike[str], reading: Reading = AUTOMATIC, limit: int | None = None) -> PromptFile:
    """Read the prompts of the file at `path`, as `parse_prompts` does."""
    return parse_prompts(read_limited(path), Path(path).name, reading, limit)


def parse_prompts(
    data: bytes, name: str, reading: Reading = AUTOMATIC, limit: int | None = None, seconds: float = math.inf
) -> PromptFile:
    """Read a file's prompts in order, until there are `limit` of them or `seconds` have passed.

    A record that cannot be used is named in the account. An ambiguous file raises `InputError`.
    """
    file = File(unpacked(data, name), name, reading, time.monotonic() + seconds)
    result = PromptFile(name, ParsedFile(iter(())))
    first_failure: tuple[str, InputError] | None = None
    try:
        result.source = parse_file(file)
        for place, record in whole_records(result.source, file):
            if len(result.prompts) == limit:
                result.is_whole = False
                break
            try:
                _add_prompt(result, place, record, reading)
            except InputError as error:
                if isinstance(error, ReplyError) and not reading.column:
                    raise ChoiceError(f"{name}, {place}: {error.cause}", error.columns) from None
                first_failure = first_failure or (place, error)
                result.source.omissions.add(place, _reason_left_out(error))
    except TimeoutError:
        result.is_whole = False
        if not (result.prompts or first_failure):
            raise InputError(f"No prompt was found in {name} within {seconds:g} s. Use a smaller file.") from None
    if not result.prompts:
        raise _no_prompts(name, first_failure)
    if reading.column and not result.columns:
        raise needless_choice(name, "is a plain list and has no columns", "--column", "Column")
    return result


def _add_prompt(result: PromptFile, place: str, record: object, reading: Reading) -> None:
    """Take one record through steps 2 to 4, and add its prompt to `result`."""
    fields = find_fields(record, result.source.column or reading.column)
    conversation = to_conversation(fields)
    if _may_be_a_transcript(conversation, reading):
        require_no_transcript(conversation.messages[0]["content"], list(conversation.keys))
    had_a_reply = _drop_the_reply(conversation)
    result.prompts.append(checked_conversation(conversation, reading.raw))

    for column, is_used in conversation.keys.items():
        result.columns[column] = is_used or result.columns.get(column, False)
    if omission := _REPLY_DROPPED if had_a_reply else fields.omission:
        result.source.omissions.add(f"part of {place}", omission)


def _may_be_a_transcript(conversation: Conversation, reading: Reading) -> bool:
    """Return whether the prompt is one text under a vague key, such as "text", that the user has not vouched for."""
    if reading.column or reading.raw or len(conversation.messages) != 1:
        return False
    used = {normal_key(key.rpartition(".")[2]) for key, is_used in conversation.keys.items() if is_used}
    return bool(used) and used.isdisjoint(ASKING_KEYS)


def _drop_the_reply(conversation: Conversation) -> bool:
    """Drop what follows the last user turn, and return whether anything did.

    A set for training ends with the reply, which is the model's to write. A request may end with a tool's result.
    """
    messages = conversation.messages
    if not messages or messages[-1]["role"] in ("user", "tool"):
        return False
    user_turns = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if not user_turns:
        raise InputError("The conversation has no user turn.")
    del messages[user_turns[-1] + 1 :]
    return True


def _reason_left_out(error: InputError) -> str:
    """Word an error for one record of a file, without the advice that is meant for a whole file or a typed prompt."""
    if isinstance(error, ChoiceError):
        return error.cause
    return "It has no prompt" if isinstance(error, EmptyPromptError) else str(error)


def _no_prompts(name: str, first_failure: tuple[str, InputError] | None) -> InputError:
    if not first_failure:
        return InputError(f"{name} has no prompts: every row is empty. Put one prompt in each row.")
    place, error = first_failure
    if isinstance(error, ColumnError):
        return ColumnError(f"{place.capitalize()} of {name}", error.fault, error.columns)
    if isinstance(error, ChoiceError):
        return ChoiceError(error.cause, error.columns)
    return InputError(f"{name} has no prompts that can be used. {place.capitalize()}: {_reason_left_out(error)}")


def read_history(path: str | os.PathLike[str]) -> PromptFile:
    """Read a file that holds one conversation, with its replies.

    That conversation is the result's only prompt, and it is not yet checked. A file with an empty list gives none.
    """
    name = Path(path).name
    file = File(unpacked(read_limited(path), name), name, AUTOMATIC)
    result = PromptFile(name, parse_file(file))
    records = list(islice(whole_records(result.source, file), HISTORY_RECORDS_READ))
    if not records:
        return result
    if len(records) > 1:
        faults = (f" {place.capitalize()}: {each.cause}" for place, each in records if isinstance(each, Unusable))
        raise InputError(f"{name} holds several records, and a history is one conversation.{next(faults, '')}")
    _, record = records[0]
    try:
        fields = find_fields(record, result.source.column)
        conversation = to_conversation(fields, with_reply=True)
    except InputError as error:
        raise InputError(f"{name} is no history. {_reason_left_out(error)}") from None
    if conversation.messages and conversation.tools:
        conversation.messages[-1]["tools"] = conversation.tools
    if fields.omission:
        result.source.omissions.add("part of it", fields.omission)
    result.prompts.append(conversation.messages)
    result.columns.update(conversation.keys)
    return result
