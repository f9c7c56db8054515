"""Serve the page."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from app.commands import Parser, add_model_arguments, add_plugin_argument, load_plugins, names, with_model_variables
from app.hosting.config import HostConfig, host_config

if TYPE_CHECKING:
    from app.page.site import Site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_plugin_argument(parser)
    parser.add_argument("--models", type=names, help="the models that visitors may choose, with commas between")
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="python app.py", description=__doc__)
    add_arguments(parser)
    return parser.parse_args(arguments)


def config_from(options: argparse.Namespace) -> HostConfig:
    given = vars(with_model_variables(options))
    return host_config(**{name: value for name, value in given.items() if name not in ("command", "plugin")})


def site_from(options: argparse.Namespace) -> "Site":
    from app.page.site import Site  # the other commands work without Gradio

    load_plugins(options)
    return Site(config_from(options))


def run(options: argparse.Namespace) -> None:
    site_from(options).launch()
