"""Time calls on random weights of a model's shape, beside stock transformers, and fit the model of cost to them."""

import argparse
import json
from pathlib import Path

from app.commands import console, numbers, outputs, progress_bar, say, table
from app.exports.text import printable
from decoding import limits
from decoding.costs.measuring import profile_machine
from decoding.costs.shapes import find_shape
from decoding.engines.choice import require_engine_for
from decoding.engines.hardware import choose_device, choose_dtype, explain_device_errors
from decoding.engines.timing import CONTEXT
from decoding.errors import InputError
from decoding.files import Json
from decoding.network.shapes import SHAPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shapes = f"a Hub id, a folder or one of {', '.join(SHAPES)} (default: nemotron-3b on a GPU, else smollm2-135m)"
    parser.add_argument("--model", "--shape", help=shapes)
    parser.add_argument("--batch", type=numbers, default=[1, 4], help="default: 1,4")
    parser.add_argument("--context", type=numbers, default=[128, 1024], help="tokens in each cache (default: 128,1024)")
    parser.add_argument("--rows", type=numbers, help="default: 1,8,32, and beside stock transformers 1,2,4,8,16,32,64")
    parser.add_argument("--out", type=Path, help="the file of costs to write, for `project --costs` and the Lab")
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps")
    parser.add_argument("--dtype", help="default: 16 bits on a GPU, else float32")
    parser.add_argument("--engine", default="auto", help="default: %(default)s")
    parser.add_argument("--repeats", type=int, default=5, help="the median of this many calls (default: %(default)s)")
    parser.add_argument("--json", action="store_true")


def _counts(flag: str, given: list[int], most: int) -> list[int]:
    if not given:
        raise InputError(f"{flag} needs at least one count, such as 1,8,64.")
    return [limits.whole_number(flag, count, 1, most) for count in given]


def run(options: argparse.Namespace) -> None:
    device = choose_device(options.device)
    repeats = limits.whole_number("--repeats", options.repeats, 1, 1000)
    batches = _counts("--batch", options.batch, 4096)
    contexts = _counts("--context", options.context, 10**6)
    rows = None if options.rows is None else _counts("--rows", options.rows, CONTEXT)
    dtype = choose_dtype(options.dtype, device, prefers_16_bits=True)
    require_engine_for(dtype, options.engine)
    out = outputs.OutputFile(options) if options.out else None
    name, arch = find_shape(options.model or ("smollm2-135m" if device == "cpu" else "nemotron-3b"))
    with progress_bar() as report, explain_device_errors():
        costs = profile_machine(name, arch, (batches, contexts, rows), device, dtype, options.engine, repeats, report)
    if out:
        out.write(json.dumps(costs, indent=2) + "\n")
        say(f"Saved {options.out}. Give it to `packed-ss project --costs`, or open it in the Lab.")
    if options.json:
        print(json.dumps(costs))
    else:
        _report(costs)


def _report(costs: Json) -> None:
    machine = costs["machine"]
    print(printable(f"Random weights of {costs['model']}'s shape on {machine['name']}, {machine['precision']}"))

    print(f"Milliseconds a call, after {CONTEXT} cached tokens, with the baselines in {costs['baselines_dtype']}:")
    ms_by_engine = costs["ms_per_call"]
    lines = []
    for rows, *times in zip(costs["rows"], *ms_by_engine.values(), strict=True):
        lines.append([str(rows), *(f"{ms:.2f}" for ms in times)])
    console().print(table(["Rows", *ms_by_engine], lines))
    bandwidth, least_ms = costs["bandwidth_gb_per_s"], costs["bandwidth_limit_ms"]
    print(f"Reading the weights once as BF16, at the {bandwidth:.0f} GB/s of torch.sum here, takes {least_ms:.2f} ms.")

    console().print(table(["Batch", "Context", "Rows", "Measured ms", "Fitted ms"], map(_fitted_row, costs["calls"])))
    planned = ", ".join(f"{rows}: {ms:.2f}" for rows, ms in costs["planners_ms"].items())
    planners = f"Lanes that choose their own rows on this shape and engine now go by these ms, by rows. {planned}."
    print(printable("\n".join(filter(None, [machine["accuracy"], planners, costs["notice"]]))))


def _fitted_row(call: Json) -> list[str]:
    size = [f"{call[key]:,}" for key in ("batch", "context", "rows")]
    mark = "(busy) " if call["busy"] else ""
    return [*size, f"{mark}{call['ms']:.2f}", f"{call['fitted_ms']:.2f}"]
