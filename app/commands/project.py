"""Project a saved race, a benchmark or your own acceptance onto a model, machine, batch size and context length."""

import argparse
import json
import math
import re
from itertools import product
from pathlib import Path
from typing import Any

from rich.table import Table

from app.commands import console, numbers, say, table
from app.exports.text import printable
from decoding import InputError, limits
from decoding.bench.folder import RUN, ResultFolder, parse_run_and_responses
from decoding.core.cost import ModelSize
from decoding.costs import workloads
from decoding.costs.depths import Depth, Figures, depths_of, explain, workload_at
from decoding.costs.machines import PRECISIONS, hardware_table, machine_named, read_costs
from decoding.costs.pricing import USABLE_MEMORY, Machine
from decoding.costs.projection import PLANNING_MS, Projection, Setup, caveats, in_proportion, project
from decoding.costs.shapes import find_size
from decoding.costs.workloads import Workload
from decoding.files import Json, read_own
from decoding.traces.loops import loops
from decoding.traces.reader import parse_trace

MOST_BATCH = 10**5
MOST_CONTEXT = 10**7
OWN_FIGURES = ("acceptance", "tokens", "guesses", "drafted_share", "draft_cost")


def rate(text: str) -> float:
    return float(text.removesuffix("%")) / 100 if text.endswith("%") else float(text)


def rates(text: str) -> list[float]:
    """Read a list such as "0.6, 0.3", "[0.8, 0.6]" or "70 %", as `readRates` does in the Lab."""
    text = re.sub(r"\s+%", "%", text)
    return [rate(each) for each in re.findall(r"[^,;\s()\[\]]+", text)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, nargs="?", metavar="RACE_OR_FOLDER")
    own = parser.add_argument_group("in place of a race, your own engine's figures")
    own.add_argument("--acceptance", type=rates, help="cumulative by position, as in 0.6,0.3,0.1, or one overall rate")
    own.add_argument("--tokens", type=float, help="the mean tokens of a call that drafted, with the model's own")
    own.add_argument("--guesses", type=float, help="the mean guesses of such a call")
    own.add_argument("--drafted-share", type=rate, help="the share of calls that drafted (default: 100%%)")
    own.add_argument("--draft-cost", type=float, help="one guess, in one-row calls of the model")
    parser.add_argument("--planning-ms", type=float, default=PLANNING_MS, help="the host's time between two calls")
    parser.add_argument("--model", help="a short name, Hub id, folder or config.json (default: the one raced)")
    parser.add_argument("--draft-model", help="the same, for the draft lane (default: in proportion to the one raced)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--hardware", default="a100", help=f"{', '.join(hardware_table()['devices'])} (default: a100)")
    where.add_argument("--costs", type=Path, metavar="FILE", help="a machine that `packed-ss profile --out` measured")
    parser.add_argument("--dtype", "--precision", help=f"{', '.join(PRECISIONS)} (default: 16 bits)")
    parser.add_argument("--batch", type=numbers, default=[1, 8, 64], help="default: 1,8,64")
    parser.add_argument("--context", type=numbers, default=[512, 8192], help="tokens in each cache (default: 512,8192)")
    parser.add_argument("--json", action="store_true")


def _read(source: Path) -> tuple[list[Workload], Any, list[list[int]]]:
    """Return each lane's workload, the notes on the model, and every answer's tokens, from a race or a benchmark."""
    if source.is_dir():
        folder = ResultFolder(source)
        run = folder.begun()
        if not run:
            raise InputError(f"{source} has no {RUN}. Name a saved race, or a folder that `packed-ss bench` wrote.")
        responses = folder.responses()
    else:
        data = read_own(source)
        # The Benchmark tab saves a whole benchmark as one results.json.
        is_benchmark = b'"responses"' in data and b'"steps"' not in data
        if not is_benchmark:
            trace = parse_trace(data, source.name)
            return workloads.of_race(trace), trace["model"], [lane["tokens"] for lane in trace["lanes"]]
        run, responses = parse_run_and_responses(data.decode("utf-8-sig", "replace"), source.name, math.inf)
    if not all("after_prompt" in response for response in responses):
        say("This folder keeps only each response's largest call, so every call is priced as that one.")
    return workloads.of_benchmark(responses), run["model"], [response["tokens"] for response in responses]


def _machine(options: argparse.Namespace) -> Machine:
    if not options.costs:
        return machine_named(options.hardware, options.dtype)
    machine = read_costs(options.costs)
    if options.dtype not in (None, machine["precision"]):
        raise InputError(f"{options.costs.name} was measured in {machine['precision']}. Leave --dtype out.")
    return machine


def _setup(options: argparse.Namespace, raced: Json) -> tuple[str, Setup]:
    """Return the model's name and the setup to project on. `raced` has the notes on the model that raced, if any."""
    machine = _machine(options)
    raced_size = ModelSize(**raced["size"]) if "size" in raced else None
    if raced_size and not options.model:
        name, size = raced["name"], raced_size
    else:
        name, size = find_size(options.model or raced["name"])
    draft_size = None
    if options.draft_model:
        _, draft_size = find_size(options.draft_model)
    elif raced_size and "size" in raced.get("draft_model", {}):
        draft_size = in_proportion(ModelSize(**raced["draft_model"]["size"]), raced_size, size)
    planning_ms = limits.real_number("--planning-ms", options.planning_ms, 0, 1000)
    return name, Setup(machine, size, draft_size, planning_ms)


def _from_figures(options: argparse.Namespace) -> tuple[list[Depth], list[Workload], list[str]]:
    """Return the depths to compare, a lane for each, and what is assumed."""
    if options.acceptance is None and options.tokens is None:
        raise InputError("Name a saved race or a benchmark's folder, or give your own engine's --acceptance.")
    if options.draft_cost is None or not options.model or options.draft_model:
        raise InputError("--acceptance needs --model and --draft-cost, which stands in place of --draft-model.")
    share = 1.0 if options.drafted_share is None else options.drafted_share
    depths, assumed = depths_of(Figures(options.tokens, options.guesses, options.acceptance or (), share))
    if options.drafted_share is None:
        assumed.append("Every call is taken to have had a draft.")
    steady = "It assumes that your acceptance and your draft's cost hold at every width, batch and context."
    return depths, [workload_at(depth, share, options.draft_cost) for depth in depths], [steady, *assumed]


def _from_race(options: argparse.Namespace) -> tuple[list[Workload], Json, list[str]]:
    """Return the lanes to project, the notes on the model that raced, and what is assumed."""
    if given := [name for name in OWN_FIGURES if getattr(options, name) is not None]:
        flag = given[0].replace("_", "-")
        raise InputError(f"--{flag} goes with your own engine's figures. A race has its own drafts, so leave it out.")
    found, raced, answers = _read(options.source)
    lanes = [work for work in found if work.calls and work.tokens]
    if not lanes:
        raise InputError(f"No lane of {options.source.name} got past its prompt. Race for more new tokens.")
    for work in found:
        if work not in lanes:
            say(f"{work.label} wrote nothing after its prompt's call, so it is left out.")
    notes = [f"It assumes that drafts are accepted as often as they were on {raced['name']}, the model that was raced."]
    if looping := sum(map(loops, answers)):
        notes.append(f"{looping} of the {len(answers)} answers loop, which flatters speculation.")
    return lanes, raced, notes


def run(options: argparse.Namespace) -> None:
    batches = [limits.whole_number("--batch", batch, 1, MOST_BATCH) for batch in options.batch]
    contexts = [limits.whole_number("--context", context, 1, MOST_CONTEXT) for context in options.context]
    if not (batches and contexts):
        raise InputError("--batch and --context each need at least one number, such as 1,16.")
    if options.source:
        lanes, raced, assumed = _from_race(options)
    else:
        raced = {}
        depths, lanes, assumed = _from_figures(options)
    name, setup = _setup(options, raced)
    if setup.draft_size is None and any(work.draft_calls for work in lanes):
        raise InputError("The size of this race's draft model is not recorded. Name one with --draft-model.")
    grid = list(product(batches, contexts))
    points = [project(lanes, setup, batch, context) for batch, context in grid]
    lines = [] if options.source else [explain(depths, lanes, setup, batch, context) for batch, context in grid]
    if not all(point["fits"] for row in points for point in row):
        usable = f"{USABLE_MEMORY:.0%} of its {setup.machine['memory_bytes'] / 2**30:.3g} GiB"
        lines.insert(0, f"* does not fit in this hardware's memory: weights and caches may take {usable}.")
    lines.append(" ".join(["This is a projection, not a measurement.", *assumed, *caveats(setup, max(contexts))]))
    if options.json:
        print(json.dumps([point for by_lane in zip(*points, strict=True) for point in by_lane]))
        say("\n".join(lines))
        return
    print(printable(f"{name} on {setup.machine['name']}, {setup.machine['precision']}"))
    print("Projected speed over plain decoding, and the range of tokens/s for the whole batch, after the prompt:")
    console().print(_table(lanes, points))
    for line in lines:
        print(printable(line))


def _cell(point: Projection) -> str:
    """Return the speed over plain decoding, with a star if it does not fit, above the range of tokens a second."""
    low = f"{point['tokens_per_s_low']:,.0f}"
    high = f"{point['tokens_per_s_high']:,.0f}"
    speeds = low if low == high else f"{low}–{high}"
    mark = " " if point["fits"] else "*"
    return f"{point['speed_over_plain']:.2f}×{mark}\n{speeds} "


def _table(lanes: list[Workload], points: list[list[Projection]]) -> Table:
    """Return a table with a column for each lane, and a row for each batch and context."""
    labels_repeat = len({work.label for work in lanes}) < len(lanes)
    labels = [f"{work.label} (W = {work.width:g})" if labels_repeat and work.width else work.label for work in lanes]
    rows = ([f"{row[0]['batch']:,}", f"{row[0]['context']:,}", *map(_cell, row)] for row in points)
    return table(["Batch", "Context", *labels], rows)
