"""Write the recordings, Learn and the Lab as a static site, which needs no server."""

import argparse
from pathlib import Path
from urllib.parse import urlencode

from app.commands import outputs
from app.exports.text import printable
from app.page.static_site import site_files
from decoding import read_trace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="an empty folder, or an earlier site")
    parser.add_argument(
        "--add",
        "--recording",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="RACE",
        help="saved races to list among the recordings, each under its file's name",
    )
    parser.add_argument(
        "--live-url", metavar="URL", help="a running app to send visitors to; none forgets an earlier one"
    )
    parser.add_argument(
        "--for-students", action="store_true", help="leave out the lecturers' page, with its marking and its keys"
    )
    outputs.add_overwrite_argument(parser)


def run(options: argparse.Namespace) -> None:
    own = [(path.name.removesuffix(".gz").removesuffix(".json"), read_trace(path)) for path in options.add]
    files, added = site_files(options.out, own, options.live_url, options.for_students)
    out = outputs.Outputs(options, options.out, ledger_in_folder=True)
    out.require_free(out.changing(files))
    out.write(files)
    print(printable(f"Wrote the site to {options.out}. To look at it: python -m http.server --directory {options.out}"))
    for name, entry in added.items():
        print(printable(f"{entry['title']}: index.html#{urlencode({'recording': name})}"))
