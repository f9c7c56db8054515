"""Gather a benchmark's results into one view, from which the page, the report and the terminal all draw."""

from collections.abc import Sequence

from app.exports.spreadsheet import summary_csv
from app.exports.tables import as_latex, as_markdown, summary_table
from decoding.bench.conclusion import causes, conclusion, lane_name, recommendation, usual_reference
from decoding.bench.llama_cpp import build_warning
from decoding.bench.migrations import wording_of
from decoding.bench.paper import paper_results, unlike_the_paper
from decoding.bench.schema import Response, RunNotes
from decoding.bench.statistics import on_one_path, summarise
from decoding.bench.summary import SummaryRow
from decoding.engines.timing import BUSY
from decoding.files import Json
from decoding.schedules import SCHEDULES
from decoding.traces.lanes import schedule_colours
from decoding.traces.verdict import CONFIDENCE_ORDER, UNFAIR

LISTED_PROMPTS = 2000
FLOAT_PEERS = ("transformers", "prompt-lookup", "ctranslate2")
"""These baselines run in float32 when our lanes run in int8."""


def results_view(run: RunNotes | None, responses: Sequence[Response], against: str | None = None) -> Json:
    """Return the results as plain JSON.

    `run` is the folder's run.json. The responses alone are enough for all but the machine's description. `against`
    names the lane that speeds are first shown over, as NAME or NAME:WIDTH.
    """
    summary = summarise(responses)
    settings = _settings(run, responses)
    return {
        "settings": settings,
        "run": run,
        # Not every JSON encoder takes a named tuple, so each estimate becomes a list.
        "summary": [{**row, "over": [list(estimate) for estimate in row["over"]]} for row in summary],
        "comparisons": [_comparison(settings, run, summary, reference) for reference in range(len(summary))],
        "reference": _reference(summary, against),
        "recommendation": recommendation(summary),
        "causes": causes(summary),
        "is_papers_task": any(row["task"] == settings.get("task") for row in paper_results()),
        "warnings": [*_warnings(run, responses), *_other_precisions(settings, summary)],
        "fair": on_one_path(responses),
        "csv": summary_csv(settings, summary, partial=run is not None and len(responses) < run["total"]),
        "prompts": _prompts(responses),
        "unlike_the_paper": unlike_the_paper(settings.get("task", ""), wording_of(run)),
        **paper_view([row["schedule"] for row in summary]),
    }


def _settings(run: RunNotes | None, responses: Sequence[Response]) -> Json:
    """Return the settings that the responses share."""
    first: Json = dict(responses[0]) if responses else {}
    shared_keys = ("model", "adapter", "task", "temperature", "top_k", "top_p", "max_new_tokens")
    # Lanes' budgets of rows differ only where each has its default.
    budgets = {response["max_rows"] for response in responses} - {None}
    if run:
        dtype = run["model"].get("dtype")
    else:
        dtype = next((response["dtype"] for response in responses if response.get("dtype")), None)
    return {
        **{key: first[key] for key in shared_keys if key in first},
        "order": "confidence" if _has_confidence_order(responses) else "ltr",
        "max_rows": budgets.pop() if len(budgets) == 1 else None,
        "raw": any(response.get("raw") for response in responses),
        "chat_template_kwargs": first.get("chat_template_kwargs"),
        "dtype": dtype,
    }


def _has_confidence_order(responses: Sequence[Response]) -> bool:
    return any(response["order"] == "confidence" for response in responses)


def _prompts(responses: Sequence[Response]) -> list[Json]:
    """List each prompt with the seed of its first repeat, so that the page can race it again."""
    by_index = {response["prompt_index"]: response for response in responses if response["repeat"] == 0}
    return [
        {
            "index": index,
            "prompt": response.get("messages", response["prompt"]),
            "text": response["prompt"],
            "seed": response["seed"],
        }
        for index, response in sorted(by_index.items())[:LISTED_PROMPTS]
    ]


def _reference(summary: Sequence[SummaryRow], against: str | None) -> int:
    """Return the index of the row that `against` names. A name with no width means the schedule's best."""
    for index, row in enumerate(summary):
        if against == f"{row['schedule']}:{row['width']}" or (against == row["schedule"] and row["recommended"]):
            return index
    return usual_reference(summary)


def _comparison(settings: Json, run: RunNotes | None, summary: Sequence[SummaryRow], reference: int) -> Json:
    """Return the verdict and the table, with every speed given over that of the row at the index `reference`."""
    sentence = conclusion(summary, reference)
    table = summary_table(summary, reference)
    hardware = run["model"].get("hardware") if run else None
    sampling = f"temperature {settings['temperature']:g}" if settings["temperature"] else "greedy"
    parts = (settings["model"], settings["dtype"], hardware, sampling, "batch 1")
    setup = ", ".join(str(part) for part in parts if part)
    caption = " ".join([f"{sentence} Measured on {setup}.", *_other_precisions(settings, summary)])
    return {
        "lane": lane_name(summary[reference]),
        "conclusion": sentence,
        "table": table,
        "markdown": as_markdown(table, caption),
        "latex": as_latex(table, caption),
    }


def _other_precisions(settings: Json, summary: Sequence[SummaryRow]) -> list[str]:
    """Name each baseline that ran in float32 beside int8. It looks slower than it is, and writes other words."""
    if settings["dtype"] != "int8":
        return []
    titles = [row["title"] for row in summary if row["schedule"] in FLOAT_PEERS]
    return [f"{title} ran in float32, where our lanes ran in int8." for title in titles]


def paper_view(other_schedules: Sequence[str] = ()) -> Json:
    """Return the paper's figures, with a colour for each of its schedules and of `other_schedules`."""
    rows = [row | {"title": SCHEDULES[row["schedule"]].title} for row in paper_results()]
    return {"paper": rows, "colours": schedule_colours([*other_schedules, *(row["schedule"] for row in rows)])}


def _warnings(run: RunNotes | None, responses: Sequence[Response]) -> list[str]:
    warnings = [] if on_one_path(responses) else [UNFAIR]
    if run:
        warnings += run.get("left_out", [])
    if _has_confidence_order(responses):
        warnings.append(CONFIDENCE_ORDER)
    if run and len(responses) < run["total"]:
        warnings.append(f"These results are partial: {len(responses):,} of {run['total']:,} responses.")
    llama_build = run["environment"].get("llama.cpp build") if run else None
    if llama_build and (doubt := build_warning(str(llama_build))):
        warnings.append(doubt)
    if busy := sum(bool(response.get("busy")) for response in responses):
        warnings.append(f"{busy:,} of {len(responses):,} responses were kept waiting. {BUSY}")
    scored = [response for response in responses if response.get("correct") is not None]
    if cut := sum(response["stop_reason"] == "length" for response in scored):
        warnings.append(
            f"{cut:,} of {len(scored):,} scored answers were cut short at {scored[0]['max_new_tokens']:,} new tokens, "
            "so Correct % understates the model. Allow more new tokens to measure it."
        )
    if not run:
        warnings.append(
            "Without its run.json, the machine and any skipped prompts are unknown, and the run may be partial."
        )
    return warnings
