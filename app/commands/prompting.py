"""The flags that say what a prompt is, and how to read a file of them."""

import argparse
import sys

from app.commands import printable
from decoding.core.conversation import Prompt, with_system
from decoding.errors import InputError
from decoding.prompts.files import read_prompts


def add_conversation_arguments(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", metavar="TEXT", help="a system prompt")
    form.add_argument("--raw", action="store_true", help="give the model the text as it is, with no chat template")


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--column", help="which column or key of the file holds the prompts")
    parser.add_argument("--encoding", help="the file's encoding, if it is not Unicode or Windows-1252")


def file_prompts(options: argparse.Namespace) -> list[Prompt]:
    file = read_prompts(options.prompts, options.column, options.encoding)
    print(printable(file.summary()), file=sys.stderr)
    return [with_system(prompt, options.system) for prompt in file.prompts]


def refuse_file_arguments(options: argparse.Namespace) -> None:
    if options.column or options.encoding:
        raise InputError("--column and --encoding describe a file given with --prompts. Leave them out.")
