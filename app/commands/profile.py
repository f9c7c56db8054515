"""Time calls on random weights, with no download. With --model, --batch or --context: a file of costs for `project`."""

import argparse
import json
from pathlib import Path

from rich.box import SIMPLE_HEAD
from rich.table import Table

from app.commands import console, numbers, outputs, printable, progress_bar
from app.commands.prompting import say
from decoding import limits
from decoding.bench.call_cost import ROW_COUNTS, profile_shape
from decoding.costs.measuring import ANCHOR_ROWS, measure_machine
from decoding.costs.shapes import find_shape
from decoding.engines.choice import check_engine_name, require_engine_for
from decoding.engines.hardware import choose_device, choose_dtype, clear_device_errors
from decoding.engines.timing import BUSY, CONTEXT
from decoding.errors import InputError
from decoding.files import write_atomically
from decoding.network.shapes import SHAPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--shape",
        help=f"compare stock transformers with our engines, on a Hub id, a folder or one of {', '.join(SHAPES)} "
        "(default: nemotron-3b on a GPU, else smollm2-135m)",
    )
    which.add_argument("--model", help="fit the model of cost to this machine, on the shape of any such model")
    parser.add_argument("--batch", type=numbers, help="default: 1,4")
    parser.add_argument("--context", type=numbers, help="tokens in each cache (default: 128,1024)")
    parser.add_argument("--out", type=Path, help="the file of costs to write, for `project --costs` and the Lab")
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps")
    parser.add_argument("--dtype", help="for the file of costs (default: 16 bits on a GPU, else float32)")
    parser.add_argument("--engine", help="for the file of costs (default: auto)")
    parser.add_argument("--rows", type=numbers, help="default: 1,2,4,8,16,32,64; for the file of costs, 1,8,32")
    parser.add_argument("--repeats", type=int, help="the median of this many calls (default: 20, or 5 for that file)")
    parser.add_argument("--json", action="store_true")


def measures_costs(options: argparse.Namespace) -> bool:
    return any(getattr(options, flag) is not None for flag in ("model", "batch", "context", "out", "dtype", "engine"))


def _counts(flag: str, given: list[int] | None, default: tuple[int, ...], most: int) -> list[int]:
    if given == []:
        raise InputError(f"{flag} needs at least one count, such as 1,8,64.")
    return [limits.whole_number(flag, count, 1, most) for count in given or default]


def run(options: argparse.Namespace) -> None:
    device, for_costs = choose_device(options.device), measures_costs(options)
    shape = options.model or options.shape or ("smollm2-135m" if device == "cpu" else "nemotron-3b")
    repeats = limits.whole_number(
        "--repeats", (5 if for_costs else 20) if options.repeats is None else options.repeats, 1, 1000
    )
    rows = _counts("--rows", options.rows, ANCHOR_ROWS if for_costs else ROW_COUNTS, CONTEXT)
    (_measure_costs if for_costs else _compare_engines)(options, shape, device, rows, repeats)


def _measure_costs(options: argparse.Namespace, shape: str, device: str, rows: list[int], repeats: int) -> None:
    batches = _counts("--batch", options.batch, (1, 4), 4096)
    contexts = _counts("--context", options.context, (128, 1024), 10**6)
    dtype, engine = choose_dtype(options.dtype, device, prefers_16_bits=True), options.engine or "auto"
    check_engine_name(engine)
    require_engine_for(dtype, engine)
    if options.out:
        outputs.require_free(options, {options.out: outputs.COSTS})
    with progress_bar() as report, clear_device_errors():
        costs = measure_machine(
            *find_shape(shape),
            (batches, contexts, rows),
            device=device,
            dtype=dtype,
            engine=engine,
            repeats=repeats,
            report=report,
        )
    if options.out:
        write_atomically(options.out, json.dumps(costs, indent=2) + "\n")
        say(f"Saved {options.out}. Give it to `packed-ss project --costs`, or open it in the Lab.")
    if options.json:
        print(json.dumps(costs))
        return
    machine, table = costs["machine"], Table(box=SIMPLE_HEAD, pad_edge=False)
    print(printable(f"Random weights of {costs['model']}'s shape on {machine['name']}, {machine['precision']}"))
    for heading in ("Batch", "Context", "Rows", "Measured ms", "Fitted ms"):
        table.add_column(heading, justify="right")
    for call in costs["calls"]:
        measured = f"{'(busy) ' * call['busy']}{call['ms']:.2f}"
        table.add_row(*(f"{call[key]:,}" for key in ("batch", "context", "rows")), measured, f"{call['fitted_ms']:.2f}")
    console().print(table)
    print(printable(machine["accuracy"]))
    print(_planners_words(costs["planners_ms"]))


def _planners_words(ms_by_rows: dict[int, float]) -> str:
    costs = ", ".join(f"{rows}: {ms:.2f}" for rows, ms in ms_by_rows.items())
    return f"Lanes that choose their own rows on this shape and engine now go by these milliseconds, by rows. {costs}."


def _compare_engines(options: argparse.Namespace, shape: str, device: str, rows: list[int], repeats: int) -> None:
    shape, arch = find_shape(shape)
    result = profile_shape(shape, device, rows, repeats, arch=arch)
    if options.json:
        print(json.dumps(result))
        return
    print(f"Random weights of {shape}'s shape on {result['hardware']}, {result['dtype']}")
    print(f"Milliseconds a call, after {CONTEXT} cached tokens:")
    table = Table(box=SIMPLE_HEAD, pad_edge=False)
    for heading in ("Rows", *result["ms_per_call"], "transformers / tuned"):
        table.add_column(heading, justify="right")
    for count, *costs in zip(rows, *result["ms_per_call"].values(), strict=True):
        table.add_row(str(count), *(f"{ms:.2f}" for ms in costs), f"{costs[0] / costs[-1]:.1f}x")
    console().print(table)
    print(
        f"Reading the weights once as BF16, at the {result['bandwidth_gb_per_s']:.0f} GB/s of torch.sum here, "
        f"takes {result['bandwidth_limit_ms']:.2f} ms."
    )
    print(_planners_words(result["planners_ms"]))
    if result["notice"]:
        print(result["notice"])
    if result["busy"]:
        print(BUSY)
