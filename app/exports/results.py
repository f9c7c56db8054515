"""Benchmark results as the page, the report and a spreadsheet want them."""

import csv
import io
from collections.abc import Sequence

from app.exports.tables import as_latex, as_markdown, summary_table
from app.exports.text import printable
from decoding.bench.conclusion import causes, conclusion, lane_name, recommendation, usual_reference
from decoding.bench.llama_cpp import build_warning
from decoding.bench.paper import paper_results
from decoding.bench.statistics import on_one_path, summarise
from decoding.bench.tasks import unlike_the_paper
from decoding.engines.timing import BUSY
from decoding.files import Json
from decoding.schedules import SCHEDULES
from decoding.traces.lanes import schedule_colours
from decoding.traces.verdict import CONFIDENCE_ORDER, UNFAIR

LISTED_PROMPTS = 2000
FLOAT_PEERS = ("transformers", "prompt-lookup", "ctranslate2")
_LATER_COLUMNS = ("acceptance_", "first_token_s", "speed_over_plain", "draft_", "looping", "busy", "dtype", "guesses")
_SETTINGS = ("model", "adapter", "task", "temperature", "top_k", "top_p", "max_new_tokens")


def results_view(run: Json | None, responses: Sequence[Json], against: str | None = None) -> Json:
    """`run` is the folder's run.json; the responses alone are enough for all but the machine's description."""
    summary = summarise(responses)
    settings = {key: responses[0][key] for key in _SETTINGS} if responses else {}
    settings["order"] = "confidence" if any(response["order"] == "confidence" for response in responses) else "ltr"
    budgets = {response["max_rows"] for response in responses} - {None}
    settings["max_rows"] = budgets.pop() if len(budgets) == 1 else None  # they differ only where each has its default
    settings["raw"] = any(response.get("raw") for response in responses)
    settings["chat_template_kwargs"] = responses[0].get("chat_template_kwargs") if responses else None
    settings["dtype"] = (
        run["model"].get("dtype") if run else next((r["dtype"] for r in responses if r.get("dtype")), None)
    )
    is_papers_task = any(row["task"] == settings.get("task") for row in paper_results())
    firsts = {response["prompt_index"]: response for response in responses if response["repeat"] == 0}
    return {
        "settings": settings,
        "run": run,
        "summary": summary,
        "comparisons": [_comparison(settings, run, summary, reference) for reference in range(len(summary))],
        "reference": _reference(summary, against),
        "recommendation": recommendation(summary),
        "causes": causes(summary),
        "is_papers_task": is_papers_task,
        "warnings": [*_warnings(run, responses), *_other_precisions(settings, summary)],
        "fair": on_one_path(responses),
        "csv": _summary_csv(settings, summary, partial=bool(run and len(responses) < run["total"])),
        "prompts": [
            {
                "index": index,
                "prompt": response.get("messages", response["prompt"]),
                "text": response["prompt"],
                "seed": response["seed"],
            }
            for index, response in sorted(firsts.items())[:LISTED_PROMPTS]
        ],
        "unlike_the_paper": unlike_the_paper(settings.get("task", ""), (run or {}).get("wording", 1)),
        **paper_view([row["schedule"] for row in summary]),
    }


def _reference(summary: Sequence[Json], against: str | None) -> int:
    """`against` is a lane, as NAME or NAME:WIDTH."""
    for index, row in enumerate(summary):
        if against == f"{row['schedule']}:{row['width']}" or (against == row["schedule"] and row["recommended"]):
            return index
    return usual_reference(summary)


def _comparison(settings: Json, run: Json | None, summary: Sequence[Json], reference: int) -> Json:
    """The verdict and the table, with one lane as the measure of the others."""
    sentence, table = conclusion(summary, reference), summary_table(summary, reference)
    decoding = f"temperature {settings['temperature']:g}" if settings["temperature"] else "greedy"
    setup = [settings["model"], settings["dtype"], run and run["model"].get("hardware"), decoding, "batch 1"]
    caption = f"{sentence} Measured on {', '.join(map(str, filter(None, setup)))}."
    caption = " ".join([caption, *_other_precisions(settings, summary)])
    return {
        "lane": lane_name(summary[reference]),
        "conclusion": sentence,
        "table": table,
        "markdown": as_markdown(table, caption),
        "latex": as_latex(table, caption),
    }


def _other_precisions(settings: Json, summary: Sequence[Json]) -> list[str]:
    """Beside int8, a peer in float32 looks slower than it is, and writes other words."""
    unrounded = [row["title"] for row in summary if row["schedule"] in FLOAT_PEERS and settings["dtype"] == "int8"]
    return [f"{title} ran in float32, where our lanes ran in int8." for title in unrounded]


def paper_view(other_schedules: Sequence[str] = ()) -> Json:
    """The paper's figures, with a colour for each of its schedules and for ours beside them."""
    rows = [row | {"title": SCHEDULES[row["schedule"]].title} for row in paper_results()]
    return {"paper": rows, "colours": schedule_colours([*other_schedules, *(row["schedule"] for row in rows)])}


def _warnings(run: Json | None, responses: Sequence[Json]) -> list[str]:
    warnings = [] if on_one_path(responses) else [UNFAIR]
    warnings += run.get("left_out", []) if run else []
    if any(response["order"] == "confidence" for response in responses):
        warnings.append(CONFIDENCE_ORDER)
    if run and len(responses) < run["total"]:
        warnings.append(f"These results are partial: {len(responses):,} of {run['total']:,} responses.")
    if run and (build := run["environment"].get("llama.cpp build")) and (doubt := build_warning(str(build))):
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


def spreadsheet_text(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and (value[:1] in ("\t", "\r") or value.lstrip()[:1] in tuple("=+-@＝＋－＠"))
    return f"'{value}" if risky else value


def _summary_csv(settings: Json, summary: list[Json], partial: bool) -> str:
    shared = {key: settings.get(key) for key in ("model", "task", "temperature", "order")}
    shared["model"] = shared["model"] and printable(shared["model"])
    single = [{key: value for key, value in row.items() if not isinstance(value, list)} for row in summary]
    rows = [shared | row | {"partial": partial, "dtype": settings["dtype"]} for row in single]
    # The released columns keep their places.
    order = sorted(rows[0] if rows else (), key=lambda key: (key.startswith(_LATER_COLUMNS), key == "guesses"))
    rows = [{key: row[key] for key in order} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0] if rows else shared))
    writer.writeheader()
    for row in rows:
        writer.writerow({k: round(v, 6) if isinstance(v, float) else spreadsheet_text(v) for k, v in row.items()})
    return text.getvalue()
