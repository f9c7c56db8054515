"""Run the paper's experiments on a task or on your own prompts. The same command resumes a run."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from app.commands import add_model_arguments, console, load_model, names, numbers, outputs, progress_bar, say, table
from app.commands.prompting import add_decoding_arguments, add_file_arguments, file_request, race_options
from app.exports.results import results_view
from app.exports.standalone import report_page
from app.exports.text import printable
from decoding import limits
from decoding.bench.baselines import make_peers
from decoding.bench.code import require_code_limits
from decoding.bench.experiment import Experiment, describe_experiment, plan_experiment
from decoding.bench.folder import KEPT_PROMPTS, RESPONSES, RUN, ResultFolder, holds_a_run
from decoding.bench.migrations import require_same_answers
from decoding.bench.running import file_items, fill
from decoding.bench.tasks import TASKS, Item, task_items, task_name
from decoding.core.conversation import with_system
from decoding.engines import hardware
from decoding.errors import InputError, unknown_name
from decoding.files import Json
from decoding.prompts.source import Reading
from decoding.races.settings import RaceOptions
from decoding.schedules.registry import OTHER_LIBRARIES

OWN_PROMPTS_CAP = 256
SUMMARIES = ("summary.md", "summary.tex", "summary.csv", "report.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--task", help=", ".join(TASKS))
    source.add_argument(
        "--prompts", type=Path, help="your own prompts: text, CSV, TSV, JSON, JSON Lines, .xlsx or Parquet"
    )
    add_file_arguments(parser)
    parser.add_argument("--data", type=Path, help="a copy of the task's data, instead of downloading it")
    parser.add_argument("--limit", type=int, help="only the first N prompts")
    parser.add_argument("--out", type=Path, required=True, help="the results folder")
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--repeats", type=int, help="responses a prompt (default: the paper's)")
    parser.add_argument(
        "--sweep",
        nargs="?",
        const=[],
        type=numbers,
        metavar="WIDTHS",
        help="try each schedule at several widths (3,7,15; or the usual ones) and recommend one",
    )
    parser.add_argument(
        "--run-code",
        action="store_true",
        help="score code by running it, with limits on time, memory and output. This is not a security sandbox",
    )
    parser.add_argument("--baselines", type=names, default=[], help=f"also time any of {','.join(OTHER_LIBRARIES)}")
    parser.add_argument("--against", metavar="LANE", help="the lane that speeds are given over (default: ar)")
    parser.add_argument("--llama-server", metavar="URL", help="where llama.cpp serves the same model")
    parser.add_argument("--llama-log", type=Path, metavar="FILE", help="that server's log, to record its build")
    add_model_arguments(parser)
    add_decoding_arguments(parser, f"the paper's cap for the task, or {OWN_PROMPTS_CAP}")


def _folder(options: argparse.Namespace, out: outputs.Outputs) -> ResultFolder:
    """Return the folder to fill. Without our run.json beside them, no file in it is this run's."""
    file_names = [*SUMMARIES, RESPONSES, KEPT_PROMPTS, RUN]
    if not holds_a_run(options.out):
        return ResultFolder(options.out, to_replace=out.require_free(file_names))
    out.require_no_input(file_names)
    return ResultFolder(options.out)


def _items(options: argparse.Namespace, folder: ResultFolder) -> tuple[str, list[Item], Json | None]:
    """Return the task's name and its items. For a user's own prompts, also return the origin to store with them."""
    limit = None if options.limit is None else limits.whole_number("--limit", options.limit, 1, 10**9)
    if options.task is not None:
        task = task_name(options.task)
        if file_request(options).reading != Reading(raw=options.raw):
            raise InputError(
                "--column, --sheet, --encoding and the header's flags describe a --prompts file. Drop them."
            )
        items = task_items(task, options.data)[:limit]
        return task, [replace(item, prompt=with_system(item.prompt, options.system)) for item in items], None
    if options.data:
        raise InputError("--data names a copy of a --task's data. With --prompts, leave it out.")
    request = file_request(options, limit)
    return "prompts", file_items(request, folder, say), request.origin()


def _repeats(options: argparse.Namespace, task: str, chosen: RaceOptions) -> int:
    if options.repeats is not None:
        return int(options.repeats)
    return TASKS[task].sampled_repeats if task in TASKS and chosen.temperature else 1


def _require_known_lane(against: str | None, experiment: Experiment) -> None:
    known = list(experiment.baselines)
    for lane in experiment.lanes:
        known += [lane.schedule, f"{lane.schedule}:{lane.width}"]
    if against is not None and against not in known:
        raise unknown_name("lane for --against", against, dict.fromkeys(known))


def run(options: argparse.Namespace) -> None:
    # Whatever can be checked without the model goes first, so that a mistake costs no download.
    out = outputs.Outputs(options, options.out, ledger_in_folder=True)
    folder = _folder(options, out)
    task, items, origin = _items(options, folder)
    chosen = race_options(options, TASKS[task].max_new_tokens if task in TASKS else OWN_PROMPTS_CAP)
    if options.run_code:
        require_code_limits()
    if options.baselines and chosen.temperature:
        raise InputError("--baselines are greedy only. Leave them out, or set --temperature 0.")

    # torchrun starts one process for each GPU, and sets these variables.
    rank = int(os.environ.get("RANK", "0"))
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    if ranks > 1 and hardware.choose_device(options.device) == "cuda":
        options.device = f"cuda:{os.environ.get('LOCAL_RANK', '0')}"
    model = load_model(options)

    saved = folder.begun()
    experiment = plan_experiment(
        model,
        task,
        items,
        chosen,
        repeats=_repeats(options, task, chosen),
        sweep=options.sweep,
        run_code=options.run_code,
        baselines=options.baselines,
        today=saved.get("today") if saved else None,
    )
    _require_known_lane(options.against, experiment)
    peers = make_peers(options.baselines, model, options.llama_server, options.llama_log)
    notes = describe_experiment(model, experiment)
    notes["environment"] |= {f"{name} build": peer.build for name, peer in peers.items()}
    if rank == 0:
        for skipped in experiment.skipped:
            say(f"Skipped prompt {skipped['prompt_index'] + 1}: {skipped['reason']}")
    for sentence in experiment.left_out:
        say(sentence)

    # Responses that the folder has already are kept, if they are this experiment's.
    folder.require_same(notes)
    if saved:
        earlier = folder.responses()
        require_same_answers(folder.path, saved, earlier, model, experiment)
        if earlier:
            say(
                f"{len(earlier):,} of {experiment.total:,} responses were measured by an earlier command, and are kept."
            )
        if folder.is_read_only and len(earlier) == experiment.total:
            _report(results_view(saved, earlier, options.against))
            return

    with folder.claimed(notes, rank), progress_bar() as report:
        if origin:
            folder.keep_prompts(origin, [item.prompt for item in items])
        fill(folder, model, experiment, {name: peer.decode for name, peer in peers.items()}, report, rank, ranks)
        view = _write_summaries(folder, out, experiment.total, options.against)
    if view is None:
        say(f"Rank {rank} is done; the last rank to finish writes the report.")
        return
    _report(view)
    if not options.run_code and any(item.scorer == "code" for item in items):
        say("Code was not run, so it has no accuracy; --run-code scores it.")
    say(f"The folder {folder.path} has responses.jsonl, report.html and the summary as .csv, .md and .tex.")


def _write_summaries(folder: ResultFolder, out: outputs.Outputs, total: int, against: str | None) -> Json | None:
    """Write the summaries and return the results' view. Return None while other ranks still owe responses."""
    with folder.lock:  # Whichever rank ends last sees every response.
        responses = folder.responses()
        if len(responses) < total:
            return None
        view = results_view(folder.run(), responses, against)
        comparison = view["comparisons"][view["reference"]]
        contents = comparison["markdown"], comparison["latex"], view["csv"], report_page(view)
        out.write(dict(zip(SUMMARIES, contents, strict=True)))
    return view


def _report(view: Json) -> None:
    comparison = view["comparisons"][view["reference"]]
    headings, *rows = comparison["table"]
    console().print(table([heading.replace(" ", "\n", 1) for heading in headings], rows))
    findings = [comparison["conclusion"], *view["causes"], *view["warnings"], *view["unlike_the_paper"]]
    print(printable("\n".join(filter(None, [*findings, view["recommendation"]]))))
