"""The flags that say what a prompt is, and how to read a file of them."""

import argparse
import sys

from app.commands import printable
from decoding.errors import InputError
from decoding.files import Json, parse_json
from decoding.limits import MAX_HEADER_ROW, whole_number
from decoding.models.template import checked_options
from decoding.prompts.request import FileRequest
from decoding.prompts.source import Reading


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def add_conversation_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", metavar="TEXT", help="a system prompt")
    form.add_argument("--raw", action="store_true", help="give the model the text as it is, with no chat template")
    parser.add_argument(
        "--thinking", action=argparse.BooleanOptionalAction, help="the template's enable_thinking, as Qwen3 has it"
    )
    parser.add_argument("--chat-template-kwargs", metavar="JSON", help="an object of options for the chat template")


def template_options(options: argparse.Namespace) -> Json:
    try:
        given = parse_json(options.chat_template_kwargs or "{}")
    except ValueError as error:
        raise InputError(
            f"""--chat-template-kwargs must be JSON, such as '{{"enable_thinking": false}}': {error}."""
        ) from None
    chosen = checked_options(given) | ({} if options.thinking is None else {"enable_thinking": options.thinking})
    if chosen and options.raw:
        raise InputError("--raw uses no chat template, so it takes no template options. Drop one or the other.")
    return chosen


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--column", help="the column or key of the file that holds the prompts, by name or number")
    parser.add_argument("--sheet", help="the sheet of a workbook to read")
    header = parser.add_mutually_exclusive_group()
    header.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a table's first row is one")
    header.add_argument("--header-row", type=int, metavar="N", help="the row that names the columns, counted from 1")
    parser.add_argument("--encoding", help="the file's encoding, if it is not Unicode, such as cp1252")


def file_request(options: argparse.Namespace, limit: int | None = None) -> FileRequest:
    row = None if options.header_row is None else whole_number("--header-row", options.header_row, 1, MAX_HEADER_ROW)
    reading = Reading(options.column, options.sheet, options.header, options.encoding, options.raw, row)
    return FileRequest(options.prompts, reading, options.system, limit)


def refuse_file_arguments(options: argparse.Namespace) -> None:
    if options.column or options.sheet or options.encoding or options.header_row or options.header is not None:
        raise InputError(
            "--column, --sheet, --encoding and the header's flags describe a --prompts file. Leave them out."
        )
