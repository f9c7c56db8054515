"""The Benchmark tab makes a small run within the host's limits. It never runs generated code."""

from contextlib import closing
from dataclasses import replace
from functools import partial

from app.exports.results import paper_view, results_view
from app.hosting.config import HostConfig
from app.hosting.estimates import size_of
from app.hosting.job import Job, JobEvents, OnDevice
from app.hosting.queue import JobQueue
from app.page import services
from app.page.choices import examples_for
from app.page.gradio_gaps import OpenStreams
from app.page.job_endpoint import job_endpoint
from app.page.settings import read_settings
from app.page.views import view
from decoding import InputError, Model, limits
from decoding.bench.experiment import Experiment, describe_experiment, plan_experiment, run_experiment
from decoding.bench.schema import Response, RunNotes
from decoding.bench.tasks import DownloadError, Item, task_items
from decoding.core.conversation import Prompt, with_system
from decoding.core.profile import Profile
from decoding.engines.hardware import on_zero_gpu
from decoding.errors import unknown_name
from decoding.files import Json
from decoding.prompts.checking import checked_prompt
from decoding.prompts.files import parse_prompts
from decoding.prompts.source import ChoiceError, Reading

PROMPTS_READ = 1000  # This is the most that PACKED_SS_BENCHMARK_PROMPTS may be.
READING_SECONDS = 2  # Reading an upload stops after this long.
USUAL_PROMPTS = 6
ZERO_GPU_PROMPTS = 3  # A first race and a first benchmark then fit in a day's free quota.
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


def _responses(experiment: Experiment, model: Model) -> JobEvents:
    """Yield what needs the device: its cost curve, and then the responses."""
    yield {"event": "row_costs", "points": model.cost_curve.points}
    for response in run_experiment(model, experiment):
        yield {"event": "response", "response": response} if response else {"event": "call"}


def _results(model: Model, experiment: Experiment, on_device: OnDevice) -> JobEvents:
    """Yield each response with its score, and a fresh summary whenever a prompt has been through every lane."""
    # Scoring is work for a CPU, so on ZeroGPU it must stay out of the visitor's GPU time.
    unscored = replace(experiment, items={index: Item(item.prompt) for index, item in experiment.items.items()})
    run: RunNotes | None = None
    responses: list[Response] = []
    with closing(on_device(partial(_responses, unscored))) as events:
        for event in events:
            if event["event"] == "row_costs":
                run = describe_experiment(model, experiment, event["points"])
            elif event["event"] == "response":
                response = event["response"]
                item = experiment.items[response["prompt_index"]]
                responses.append(response | {"correct": item.is_correct(response["text"], run_code=False)})
                yield {"event": "responses", "responses": responses[-1:], "total": experiment.total}
                if len(responses) % len(experiment.lanes) == 0:
                    yield {"event": "results", "view": results_view(run, responses)}
            else:
                yield event


def benchmark_job(config: HostConfig, request: Json) -> Job:
    settings, source = read_settings(config, request["settings"]), request["source"]
    uploaded = [checked_prompt(prompt, settings.options.raw) for prompt in request.get("prompts") or []]
    count = limits.whole_number("The number of prompts", request["count"], 1, config.benchmark_prompts)
    if source not in SOURCES:
        raise unknown_name("set of prompts", source, SOURCES)
    if source == "upload" and not uploaded:
        raise InputError("Choose a file of prompts first, or another set.")
    typed = request["settings"].get("prompt")
    turns = typed if isinstance(typed, list) else []
    system = next((str(turn["content"]) for turn in turns if turn["role"] == "system"), None)
    task, items = _items(source, uploaded, config.hosted(settings.model.name).profile)
    items = [replace(item, prompt=with_system(item.prompt, system)) for item in items[:count]]

    def work(model: Model, on_device: OnDevice) -> JobEvents:
        yield from _results(model, plan_experiment(model, task, items, settings.options), on_device)

    return Job(settings.model, work, size_of(settings.lanes, [item.prompt for item in items]))


def benchmark_tab(queue: JobQueue, streams: OpenStreams) -> None:
    most = queue.config.benchmark_prompts

    @services.one_at_a_time
    def read_prompt_file(request: Json) -> Json:
        column, sheet, encoding = (str(request.get(key) or "") or None for key in ("column", "sheet", "encoding"))
        header = str(request.get("header") or "")
        row = limits.whole_number("Header", int(header), 1, limits.MAX_HEADER_ROW) if header.isdecimal() else None
        has_header = False if header == "none" else None  # With None, the reader decides.
        reading = Reading(column, sheet, has_header, encoding, bool(request.get("raw")), row)
        try:
            file = parse_prompts(*services.uploaded(request["file"]), reading, PROMPTS_READ, READING_SECONDS)
        except InputError as error:  # The page still offers the choices that could settle it.
            columns, sheets = (error.columns, error.sheets) if isinstance(error, ChoiceError) else ([], [])
            return {"refusal": error.in_page, "columns": columns, "sheets": sheets}
        return {
            "count": len(file.prompts),
            "prompts": file.prompts[:most],
            "columns": list(file.columns),
            "sheets": file.source.sheets,
            "account": file.account(),
        }

    data = {**paper_view(), "sources": SOURCES, "mostPrompts": most, "maxFileBytes": limits.MAX_FILE_BYTES}
    data["mostLanes"] = limits.MAX_LANES
    data["usualPrompts"] = min(most, ZERO_GPU_PROMPTS if on_zero_gpu() else USUAL_PROMPTS)
    admit = job_endpoint("benchmark", queue, streams, partial(benchmark_job, queue.config))
    view("benchmark", data, [admit, read_prompt_file, services.open_results, services.page_shell])
