"""The Benchmark tab: a small run within the host's limits. It never runs generated code."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import gradio as gr

from app.exports.results import results_view
from app.hosting.jobs import BenchmarkJob
from app.hosting.scheduler import Batches, Scheduler
from app.page import services
from app.page.controls import Controls, examples_for
from app.page.views import AT_ONCE, JobStream, Json, Values, queue_note, view
from decoding import InputError, Model, limits
from decoding.bench.experiment import plan_experiment
from decoding.bench.paper import paper_results
from decoding.bench.tasks import Item, task_items
from decoding.prompts.files import read_prompts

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


def benchmark_tab(scheduler: Scheduler, controls: Controls) -> None:
    most = scheduler.config.benchmark_prompts
    with gr.Row(elem_id="bench-controls", equal_height=True):
        source = gr.Dropdown(
            [(label, name) for name, label in SOURCES.items()],
            value="examples",
            label="Prompts",
            filterable=False,
            info="The model, lanes and settings are the Race tab's",
            scale=3,
        )
        count = gr.Number(min(6, most), label="How many", info=f"At most {most} here", scale=1)
        upload = gr.File(label="Text, CSV, TSV, JSON or JSON Lines", height=130, scale=3)
        with gr.Column(scale=1, min_width=200):
            start, stop = gr.Button("Run benchmark", variant="primary"), gr.Button("Stop benchmark")
    note = queue_note()
    data = {"paper": paper_results(), "maxFileBytes": limits.MAX_FILE_BYTES}
    jobs = JobStream(scheduler, view("benchmark-tab", data, [services.open_results, services.page_shell]), note)

    def check(values: Values) -> None:
        scheduler.check_options(values[controls.model], controls.options(values))
        limits.whole_number("The number of prompts", values[count], 1, most)
        if values[source] == "upload" and not values[upload]:
            raise InputError("Upload a file of prompts first, or choose another set.")

    def items(values: Values) -> tuple[str, list[Item]]:
        profile, name = scheduler.config.hosted(values[controls.model]).profile, values[source]
        if name == "upload":
            return "prompts", [Item(prompt) for prompt in read_prompts(Path(values[upload]))]
        if name == "examples" and not profile.classroom:
            return "examples", [Item(prompt) for prompt in examples_for(profile).values()]
        task = "classroom" if name == "examples" else name
        return task, task_items(task)

    def benchmark(values: Values, cancelled: Callable[[], bool]) -> Batches:
        task, chosen = items(values)

        def make_job(model: Model) -> BenchmarkJob:
            return BenchmarkJob(plan_experiment(model, task, chosen[: int(values[count])], controls.options(values)))

        return _as_results(scheduler.work(values[controls.model], values[controls.adapter], make_job, cancelled))

    upload.upload(lambda: "upload", None, source, **AT_ONCE)
    jobs.on([start.click], controls.settings | {source, count, upload}, check, benchmark, "benchmark")
    jobs.stop_on(stop.click)


def _as_results(batches: Batches) -> Batches:
    """Responses become progress, and a fresh summary whenever a prompt has been through every lane."""
    run: Json = {}
    responses: list[Json] = []
    with closing(batches):
        for batch in batches:
            run = next((event["run"] for event in batch if event["event"] == "run"), run)
            fresh = [event["response"] for event in batch if event["event"] == "response"]
            shown = [event for event in batch if event["event"] not in ("run", "response")]
            if fresh:
                lanes, before = len(run["settings"]["lanes"]), len(responses)
                responses += fresh
                shown.append({"event": "responses", "responses": fresh, "total": run["total"]})
                if len(responses) // lanes > before // lanes:
                    shown.append({"event": "results", "view": results_view(run, responses)})
            yield shown
