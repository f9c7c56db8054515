"""The Benchmark tab: a small run within the host's limits. It never runs generated code."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from app.exports.results import paper_view, results_view
from app.hosting.broadcast import Batches, Cancelled, Order
from app.hosting.jobs import Job, benchmark_job, expected_size, tokens_in
from app.hosting.scheduler import Scheduler
from app.page import services
from app.page.choices import examples_for
from app.page.orders import read_settings
from app.page.views import view_with_jobs
from decoding import InputError, Model, limits
from decoding.bench.experiment import plan_experiment
from decoding.bench.tasks import DownloadError, Item, task_items
from decoding.core.conversation import Prompt, with_system
from decoding.core.profile import Profile
from decoding.engines.hardware import on_zero_gpu
from decoding.errors import unknown_name
from decoding.files import Json
from decoding.prompts.checking import checked_prompt
from decoding.prompts.files import parse_prompts
from decoding.prompts.source import ChoiceError, Reading

PROMPTS_READ = 1000  # the most that any host runs
READING_SECONDS = 2
USUAL_PROMPTS = 6
ZERO_GPU_PROMPTS = 3  # so that a first race and a first benchmark fit in a day's free quota
SOURCES = {
    "examples": "This model's examples (no download)",
    "upload": "My own file of prompts",
    "classroom": "Classroom problems (no download)",
    "gsm8k": "GSM8K",
    "math500": "MATH-500",
    "humaneval": "HumanEval (speed only)",
    "mbpp": "MBPP (speed only)",
    "writingbench": "WritingBench (speed only)",
}


def _items(source: str, uploaded: list[Prompt], profile: Profile) -> tuple[str, list[Item]]:
    if source == "upload":
        return "prompts", [Item(prompt) for prompt in uploaded]
    if source == "examples" and not profile.classroom:
        return "examples", [Item(prompt) for prompt in examples_for(profile).values()]
    task = "classroom" if source == "examples" else source
    try:
        return task, task_items(task)
    except DownloadError as error:
        raise InputError(f"{error.cause} Try again later, or use a file of your own prompts.") from None


def benchmark_tab(scheduler: Scheduler) -> None:
    most = scheduler.config.benchmark_prompts

    @services.one_at_a_time
    def read_prompt_file(request: Json) -> Json:
        column, sheet, encoding = (str(request.get(key) or "") or None for key in ("column", "sheet", "encoding"))
        header = str(request.get("header"))
        row = limits.whole_number("Header", int(header), 1, limits.MAX_HEADER_ROW) if header.isdecimal() else None
        reading = Reading(column, sheet, False if header == "none" else None, encoding, bool(request.get("raw")), row)
        try:
            file = parse_prompts(*services.uploaded(request["file"]), reading, PROMPTS_READ, READING_SECONDS)
        except InputError as error:  # the page still offers the choices that could settle it
            columns, sheets = (error.columns, error.sheets) if isinstance(error, ChoiceError) else ([], [])
            return {"refusal": error.in_page, "columns": columns, "sheets": sheets}
        return {
            "count": len(file.prompts),
            "prompts": file.prompts[:most],
            "columns": list(file.columns),
            "sheets": file.source.sheets,
            "account": file.account(),
        }

    def prepare(request: Json) -> Order:
        chosen, source = read_settings(scheduler, request["settings"]), request["source"]
        uploaded = [checked_prompt(prompt, chosen.options.raw) for prompt in request.get("prompts") or []]
        count = limits.whole_number("The number of prompts", request["count"], 1, most)
        if source not in SOURCES:
            raise unknown_name("set of prompts", source, SOURCES)
        if source == "upload" and not uploaded:
            raise InputError("Choose a file of prompts first, or another set.")

        turns = typed if isinstance(typed := request["settings"].get("prompt"), list) else []
        system = next((str(turn["content"]) for turn in turns if turn["role"] == "system"), None)

        def work(cancelled: Cancelled) -> Batches:
            task, items = _items(source, uploaded, scheduler.config.hosted(chosen.model).profile)
            asked = [replace(item, prompt=with_system(item.prompt, system)) for item in items[:count]]

            def make_job(model: Model) -> Job:
                return benchmark_job(plan_experiment(model, task, asked, chosen.options))

            return _as_results(scheduler.work(chosen.model, chosen.adapter, make_job, cancelled, dtype=chosen.dtype))

        size = expected_size(chosen.lanes, tokens_in(uploaded[:1]), count)
        return Order(work, lambda: scheduler.estimates.seconds(chosen.model, size))

    data = {**paper_view(), "sources": SOURCES, "mostPrompts": most, "maxFileBytes": limits.MAX_FILE_BYTES}
    data["mostLanes"] = limits.MAX_LANES
    data["usualPrompts"] = min(most, ZERO_GPU_PROMPTS if on_zero_gpu() else USUAL_PROMPTS)
    asked = [read_prompt_file, services.open_results, services.page_shell]
    view_with_jobs("benchmark", data, asked, scheduler, prepare)


def _as_results(batches: Batches) -> Batches:
    """Responses become progress, and a fresh summary whenever a prompt has been through every lane."""
    run: Any = None
    responses: list[Any] = []
    with closing(batches):
        for batch in batches:
            run = next((event["run"] for event in batch if event["event"] == "run"), run)
            fresh = [event["response"] for event in batch if event["event"] == "response"]
            shown = [event for event in batch if event["event"] not in ("run", "response")]
            if fresh:
                lanes, before = len(run["settings"]["lanes"]), len(responses)
                responses += fresh
                shown.insert(0, {"event": "responses", "responses": fresh, "total": run["total"]})
                if len(responses) // lanes > before // lanes:
                    shown.insert(1, {"event": "results", "view": results_view(run, responses)})
            yield shown
