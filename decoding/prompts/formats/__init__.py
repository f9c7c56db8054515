"""Parse a file into records. This is step 1 of a prompt's way.

The file may be text, CSV, TSV, JSON, JSON Lines, Excel or Parquet. Its content decides, with its suffix as a hint.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from decoding.errors import InputError
from decoding.prompts.formats.cells import with_structures
from decoding.prompts.formats.delimited import parse_delimited, starts_with_header
from decoding.prompts.formats.json_files import parse_json_file
from decoding.prompts.formats.refused import refuse_markup, refuse_other_file
from decoding.prompts.formats.workbooks import parse_parquet, parse_workbook
from decoding.prompts.keys import CONTENT_KEYS, CONVERSATION_ID_KEYS, PROMPT_KEYS, ROLE_OF_SPEAKER, is_turn, normal_key
from decoding.prompts.source import File, ParsedFile, Record, Unusable, numbered
from decoding.prompts.text import encoding_of, lines_of, text_of

SAMPLED_CHARACTERS = 2**16
"""This much of a text is enough to tell its format, and its delimiter."""
ZIP_SIGNATURE = b"PK\x03\x04"  # An .xlsx file is a zip archive.
PARQUET_SIGNATURE = b"PAR1"
_STARTS_LIKE_JSON = re.compile(r'\{\s*"|\[\s*["{]')


def parse_file(file: File) -> ParsedFile:
    """Tell the file's format, and begin to parse it. Its records are read only as they are asked for."""
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    refuse_other_file(file.data, suffix, file.name)
    if file.data.startswith(ZIP_SIGNATURE):
        return parse_workbook(file)
    if file.data.startswith(PARQUET_SIGNATURE):
        parsed = parse_parquet(file)
    else:
        parsed = _parse_text(file, suffix)
        parsed.form = ", ".join(filter(None, [encoding_of(file), parsed.form]))
    if file.reading.sheet and not parsed.sheets:
        raise needless_choice(file.name, "has no sheets", "--sheet", "Sheet")
    if file.reading.header_row and parsed.has_header is None:
        raise needless_choice(file.name, "is not a table", "--header-row", "Header")
    return parsed


def needless_choice(file_name: str, fact: str, flag: str, control: str) -> InputError:
    """Return the error for a choice that does not apply to this file. `control` is the page's name for `flag`."""
    return InputError(
        f"{file_name} {fact}. Leave {flag} out.", in_page=f"{file_name} {fact}. Set {control} to Automatic."
    )


def _parse_text(file: File, suffix: str) -> ParsedFile:
    reading = file.reading
    start = text_of(file, SAMPLED_CHARACTERS)
    if not start.strip() and len(start) < SAMPLED_CHARACTERS // 2:  # A long run of blanks may have text after it.
        raise InputError(f"{file.name} is empty. Put one prompt on each line.")
    if suffix in (".json", ".jsonl", ".ndjson") or _STARTS_LIKE_JSON.match(start.lstrip()):
        return parse_json_file(file)
    refuse_markup(start, suffix, file.name)
    is_table = suffix in (".csv", ".tsv", ".tab") or reading.column or reading.header or reading.header_row
    if is_table or (reading.header is None and starts_with_header(start)):
        return parse_delimited(file, start)
    lines = numbered(lines_of(file), "line")
    return ParsedFile((place, reading.trimmed(line.rstrip("\r\n"))) for place, line in lines if line.strip())


def whole_records(parsed: ParsedFile, file: File) -> Iterator[Record]:
    """Yield one record for each prompt, with any lists and objects that its cells hold as text parsed too.

    Where each of the file's records is a single turn, the turns of a conversation are joined into one record.
    """
    lists_turns = not file.reading.column and _is_a_single_turn(parsed.peek())
    records = ((place, with_structures(record, file.reading.raw)) for place, record in file.in_time(parsed.records))
    yield from _joined_turns(records) if lists_turns else records


def _is_a_single_turn(record: object) -> bool:
    if not isinstance(record, dict):
        return False
    turn = _with_normal_keys(record)
    speaker = str(turn.get("role") or turn.get("from")).strip().lower()
    has_a_prompt = any(key in PROMPT_KEYS and key not in CONTENT_KEYS for key in turn)
    return is_turn(turn) and speaker in ROLE_OF_SPEAKER and not has_a_prompt


def _joined_turns(records: Iterator[Record]) -> Iterator[Record]:
    """Yield a list of turns for each conversation id. One unusable turn makes its whole conversation unusable."""
    conversations: dict[str, list[Record]] = defaultdict(list)
    for place, turn in records:
        conversation_id = ""
        if isinstance(turn, dict):
            turn = _with_normal_keys(turn)
            conversation_id = next((str(turn[key]) for key in CONVERSATION_ID_KEYS if key in turn), "")
        conversations[conversation_id].append((place, turn))
    for turns in conversations.values():
        first_place, _ = turns[0]
        faults = [f"{place.capitalize()}: {turn.cause}" for place, turn in turns if isinstance(turn, Unusable)]
        record = Unusable(faults[0]) if faults else [turn for _, turn in turns]
        yield f"the conversation from {first_place}", record


def _with_normal_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {normal_key(key): value for key, value in record.items()}
