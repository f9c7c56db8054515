"""Project a saved race, a benchmark or your own acceptance onto a model, machine, batch size and context length."""

import argparse
import json
from itertools import product
from pathlib import Path
from typing import Any

from rich.table import Table

from app.commands import console, numbers, printable, say, table
from decoding import InputError, limits, read_trace
from decoding.bench.folder import RESPONSES, RUN, ResultFolder, parse_responses, parse_run_and_responses
from decoding.core.cost import ModelSize
from decoding.costs import workloads
from decoding.costs.machines import PRECISIONS, hardware_table, machine_named, read_costs
from decoding.costs.pricing import USABLE_MEMORY, Machine
from decoding.costs.projection import PLANNING_MS, Setup, caveats, in_proportion, project, time_spent
from decoding.costs.shapes import find_size
from decoding.costs.workloads import Workload
from decoding.files import Json, read_limited
from decoding.traces.diagnosis import why_it_loses
from decoding.traces.loops import loops

MOST_BATCH, MOST_CONTEXT = 10**5, 10**7


def rates(text: str) -> list[float]:
    return [float(rate) for rate in text.replace(",", " ").split()]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    work = parser.add_mutually_exclusive_group(required=True)
    work.add_argument("source", type=Path, nargs="?", metavar="RACE_OR_FOLDER")
    work.add_argument("--acceptance", type=rates, help="in place of a race: cumulative by position, as in 0.6,0.3,0.1")
    parser.add_argument("--draft-cost", type=float, help="with --acceptance: one guess, in one-row calls of the model")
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
    """The lanes' work, the notes on the model that did it, and the answers."""
    if source.is_dir():
        if not (run := ResultFolder(source).begun()):
            raise InputError(f"{source} has no {RUN}. Name a saved race, or a folder that `packed-ss bench` wrote.")
        responses = parse_responses(read_limited(source / RESPONSES).decode("utf-8-sig", "replace"))
    elif b'"responses"' in (data := read_limited(source)) and b'"steps"' not in data:  # the page's results.json
        run, responses = parse_run_and_responses(data.decode("utf-8-sig", "replace"), source.name)
    else:
        trace = read_trace(source)
        return workloads.of_race(trace), trace["model"], [lane["tokens"] for lane in trace["lanes"]]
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
    machine, own = _machine(options), ModelSize(**raced["size"]) if "size" in raced else None
    name, size = (raced["name"], own) if own and not options.model else find_size(options.model or raced["name"])
    draft = find_size(options.draft_model)[1] if options.draft_model else None
    if not draft and own and "size" in raced.get("draft_model", {}):
        draft = in_proportion(ModelSize(**raced["draft_model"]["size"]), own, size)
    return name, Setup(machine, size, draft, limits.real_number("--planning-ms", options.planning_ms, 0, 1000))


def _from_figures(options: argparse.Namespace) -> tuple[list[Workload], Json, list[str]]:
    """The lanes, the notes on the model that raced, and what is assumed."""
    if options.draft_cost is None or not options.model or options.draft_model:
        raise InputError("--acceptance needs --model and --draft-cost, which stands in place of --draft-model.")
    lanes = workloads.of_acceptance(options.acceptance, options.draft_cost)
    return lanes, {}, ["It assumes that your acceptance and your draft's cost hold at every width, batch and context."]


def _from_race(options: argparse.Namespace) -> tuple[list[Workload], Json, list[str]]:
    if options.draft_cost is not None:
        raise InputError("--draft-cost goes with --acceptance. A race has its own drafts, so leave it out.")
    found, raced, answers = _read(options.source)
    lanes = [work for work in found if work.calls and work.tokens]
    if not lanes:
        raise InputError(f"No lane of {options.source.name} got past its prompt. Race for more new tokens.")
    for work in (work for work in found if work not in lanes):
        say(f"{work.label} wrote nothing after its prompt's call, so it is left out.")
    notes = [f"It assumes that drafts are accepted as often as they were on {raced['name']}, the model that was raced."]
    if looping := sum(map(loops, answers)):
        notes.append(f"{looping} of the {len(answers)} answers loop, which flatters speculation.")
    return lanes, raced, notes


def _best_width(lanes: list[Workload], setup: Setup, points: list[Json]) -> str:
    """At one batch and context."""
    work, best = max(zip(lanes, points, strict=True), key=lambda pair: pair[1]["speed_over_plain"])
    where, speed = f"At batch {best['batch']:,} and context {best['context']:,}", f"{best['speed_over_plain']:.2f}×"
    memory = "" if best["fits"] else " It does not fit in memory."
    if best["speed_over_plain"] > 1:
        return f"{where}, the best width is {work.width}, at {speed} plain decoding.{memory}"
    plain, own, drafting = time_spent(work, setup, best["batch"], best["context"])
    why = why_it_loses(work.tokens, best["width"], work.tokens - 1, own / plain - 1, drafting / plain)
    return f"{where}, no width pays: the best is {work.width}, at {speed} plain decoding. {why}{memory}"


def run(options: argparse.Namespace) -> None:
    batches = [limits.whole_number("--batch", batch, 1, MOST_BATCH) for batch in options.batch]
    contexts = [limits.whole_number("--context", context, 1, MOST_CONTEXT) for context in options.context]
    if not (batches and contexts):
        raise InputError("--batch and --context each need at least one number, such as 1,16.")
    lanes, raced, assumed = _from_race(options) if options.source else _from_figures(options)
    name, setup = _setup(options, raced)
    if setup.draft_size is None and any(work.draft_calls for work in lanes):
        raise InputError("The size of this race's draft model is not recorded. Name one with --draft-model.")
    points = [project(lanes, setup, *where) for where in product(batches, contexts)]
    lines = [] if options.source else [_best_width(lanes, setup, row) for row in points]
    if not all(point["fits"] for row in points for point in row):
        room = f"{USABLE_MEMORY:.0%} of its {setup.machine['memory_bytes'] / 2**30:.3g} GiB"
        lines.insert(0, f"* does not fit in this hardware's memory: weights and caches may take {room}.")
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


def _table(lanes: list[Workload], points: list[list[Json]]) -> Table:
    def cell(point: Json) -> str:
        speeds = "–".join(dict.fromkeys(f"{point[f'tokens_per_s_{end}']:,.0f}" for end in ("low", "high")))
        return f"{point['speed_over_plain']:.2f}×{' ' if point['fits'] else '*'}\n{speeds} "

    shared = len({work.label for work in lanes}) < len(lanes)
    labels = [work.label + (f" (W = {work.width})" if shared and work.width else "") for work in lanes]
    rows = ([f"{row[0]['batch']:,}", f"{row[0]['context']:,}", *map(cell, row)] for row in points)
    return table(["Batch", "Context", *labels], rows)
