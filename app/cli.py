"""The `packed-ss` command."""

from collections.abc import Sequence

from app.commands import Parser, bench, check, exit_on_bad_input, profile, race, record, serve, train

COMMANDS = {
    "serve": serve,
    "race": race,
    "bench": bench,
    "check": check,
    "train": train,
    "profile": profile,
    "record": record,
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = Parser(prog="packed-ss", description="See, understand and measure self-speculative decoding.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    with exit_on_bad_input():
        options = parser.parse_args(arguments)
        COMMANDS[options.command].run(options)
