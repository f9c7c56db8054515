"""Write a benchmark's summary as summary.csv."""

import csv
import io
from collections.abc import Mapping, Sequence

from app.exports.text import printable
from decoding.bench.summary import SummaryRow
from decoding.files import Json

SETTINGS_COLUMNS = ("model", "task", "temperature", "order")
COLUMNS = (
    *SETTINGS_COLUMNS,
    "schedule", "width", "prompts", "responses", "tokens_per_s", "tokens_per_nfe", "ms_per_nfe", "rows_per_call",
    "tokens", "nfe", "wall_s", "model_s", "non_model_s", "accuracy_pct", "agreement_pct", "ours", "title",
    "tuned_calls", "recommended",
    "throughput_ratio", "throughput_ratio_low", "throughput_ratio_high",
    "tokens_per_nfe_ratio", "tokens_per_nfe_ratio_low", "tokens_per_nfe_ratio_high",
    "time_per_nfe_ratio", "time_per_nfe_ratio_low", "time_per_nfe_ratio_high",
    "accuracy_difference", "accuracy_difference_low", "accuracy_difference_high",
    "partial", "acceptance_length", "acceptance_rate", "first_token_s", "draft_calls", "draft_s", "looping", "busy",
    "speed_over_plain", "speed_over_plain_low", "speed_over_plain_high",
    "dtype", "guesses",
)  # fmt: skip
"""Add a new column at the end, because users' spreadsheets may refer to these by position."""
DECIMALS = 6
FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def summary_csv(settings: Json, summary: Sequence[SummaryRow], partial: bool) -> str:
    """Return a line for each row of the summary. The columns against Linear-SS are there only if it ran."""
    shared = {key: settings.get(key) for key in (*SETTINGS_COLUMNS, "dtype")} | {"partial": partial}
    if summary:
        shared["model"] = printable(settings["model"])
    rows: list[Mapping[str, object]] = [{**shared, **row} for row in summary]
    columns = [column for column in COLUMNS if column in rows[0]] if rows else SETTINGS_COLUMNS
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        writer.writerow(_cell(row[column]) for column in columns)
    return text.getvalue()


def _cell(value: object) -> object:
    return round(value, DECIMALS) if isinstance(value, float) else spreadsheet_text(value)


def spreadsheet_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(FORMULA_SIGNS)):
        return f"'{value}"
    return value
