"""Define and read the flags that say what a prompt is, how to read a file of them, and how to decode them."""

import argparse
from dataclasses import replace

from app.commands import add_plugin_argument, load_plugins, names, say
from decoding.errors import InputError
from decoding.files import Json, parse_json
from decoding.limits import MAX_HEADER_ROW, whole_number
from decoding.prompts.checking import checked_options
from decoding.prompts.request import FileRequest
from decoding.prompts.source import Reading
from decoding.races.settings import DEFAULT_SCHEDULES, RaceOptions, parse_lane
from decoding.schedules import SCHEDULES


def add_conversation_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", metavar="TEXT", help="a system prompt")
    form.add_argument("--raw", action="store_true", help="give the model the text as it is, with no chat template")
    parser.add_argument(
        "--thinking", action=argparse.BooleanOptionalAction, help="the template's enable_thinking, as Qwen3 has it"
    )
    parser.add_argument("--chat-template-kwargs", metavar="JSON", help="an object of options for the chat template")


def template_options(options: argparse.Namespace) -> Json:
    """Return the checked options for the chat template, from --chat-template-kwargs and --thinking."""
    try:
        given = parse_json(options.chat_template_kwargs or "{}")
    except ValueError as error:
        raise InputError(
            f"""--chat-template-kwargs must be JSON, such as '{{"enable_thinking": false}}': {error}."""
        ) from None
    chosen = checked_options(given)
    if options.thinking is not None:
        chosen["enable_thinking"] = options.thinking
    return RaceOptions(raw=options.raw, chat_template_kwargs=chosen).template_options()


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


def width(text: str) -> int | dict[str, int]:
    """Parse --width, which is "4" or "packed=15,quadratic=3". argparse shows this function's name in its error."""
    if "=" not in text:
        return int(text)
    pairs = [pair.split("=") for pair in names(text)]
    return {name.strip(): int(value) for name, value in pairs}


def add_decoding_arguments(parser: argparse.ArgumentParser, default_cap: str) -> None:
    add_conversation_arguments(parser)
    add_plugin_argument(parser)
    group = parser.add_argument_group("decoding")
    group.add_argument(
        "--schedules",
        "--schedule",
        type=names,
        help=f"any of {','.join(SCHEDULES)}, each perhaps with a width, as in packed:4 "
        "(default: the first four, and any plug-in's)",
    )
    group.add_argument("--width", type=width, help="W for every lane, or for some: packed=15,quadratic=3")
    group.add_argument("--max-new-tokens", type=int, help=f"default: {default_cap}")
    group.add_argument("--temperature", type=float, default=0.0, help="default: 0, greedy")
    group.add_argument("--top-k", type=int)
    group.add_argument("--top-p", type=float)
    group.add_argument("--seed", type=int, default=0)
    group.add_argument("--order", default="ltr", help="ltr, or confidence on an any-order model")
    group.add_argument("--max-rows", type=int, help="the row budget of Branched-SS and Packed-Tree")


def race_options(options: argparse.Namespace, default_cap: int) -> RaceOptions:
    """Return the decoding flags, checked as far as is possible without a model, so that a typo costs no download."""
    plugged_in = [schedule.name for schedule in load_plugins(options)]
    # Each field of RaceOptions has a flag of the same name.
    given = {name: getattr(options, name) for name in RaceOptions.__dataclass_fields__}
    given |= {"chat_template_kwargs": template_options(options)}
    usual = RaceOptions((*DEFAULT_SCHEDULES, *plugged_in), max_new_tokens=default_cap)
    chosen = replace(usual, **{name: value for name, value in given.items() if value is not None})
    chosen.check()
    racing = {parse_lane(entry)[0].name for entry in chosen.schedules}
    if isinstance(chosen.width, dict) and (idle := [name for name in chosen.width if name not in racing]):
        say(f"Note: {', '.join(idle)} is not among --schedules, so its width is unused.")
    if not chosen.temperature and (chosen.top_k or chosen.top_p):
        say("Note: --top-k and --top-p change nothing without a --temperature above 0.")
    return chosen
