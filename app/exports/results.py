"""Benchmark results as the page, the report and a spreadsheet want them."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from decoding.bench.paper import paper_results
from decoding.bench.statistics import summarise

Json = dict[str, Any]
LISTED_PROMPTS = 2000
_SETTINGS = ("model", "adapter", "task", "temperature", "top_k", "top_p", "max_new_tokens")


def results_view(run: Json | None, responses: Sequence[Json]) -> Json:
    """`run` is the folder's run.json; the responses alone are enough for all but the machine's description."""
    summary = summarise(responses)
    settings = {key: responses[0][key] for key in _SETTINGS} if responses else {}
    settings["order"] = "confidence" if any(response["order"] == "confidence" for response in responses) else "ltr"
    settings["max_rows"] = next((response["max_rows"] for response in responses if response["max_rows"]), None)
    firsts = {response["prompt_index"]: response for response in responses if response["repeat"] == 0}
    return {
        "settings": settings,
        "run": run,
        "summary": summary,
        "csv": _summary_csv(settings, summary),
        "prompts": [
            {"index": index, "prompt": response["prompt"], "seed": response["seed"]}
            for index, response in sorted(firsts.items())[:LISTED_PROMPTS]
        ],
        "paper": paper_results(),
    }


def spreadsheet_text(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and (value[:1] in ("\t", "\r") or value.lstrip()[:1] in tuple("=+-@＝＋－＠"))
    return f"'{value}" if risky else value


def _summary_csv(settings: Json, summary: list[Json]) -> str:
    shared = {key: settings.get(key) for key in ("model", "task", "temperature", "order")}
    rows = [shared | row for row in summary]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0] if rows else shared))
    writer.writeheader()
    for row in rows:
        writer.writerow({k: round(v, 6) if isinstance(v, float) else spreadsheet_text(v) for k, v in row.items()})
    return text.getvalue()
