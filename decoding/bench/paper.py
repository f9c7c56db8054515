"""Give the figures that the paper's authors published, and say how our tasks differ from theirs."""

import json
from functools import cache
from typing import Any

import pandas as pd

from decoding.assets import asset
from decoding.bench.migrations import FIRST_WORDING, FIRST_WORDING_NOTES

_OTHER_SCORER = "Answers are scored by Math-Verify. The paper used exact match, which accepts fewer forms."
_OTHER_WORDS = "The prompt asks for what the paper's does, but in other words, so the answers will differ."
_DIFFERENCES = {
    "gsm8k": [_OTHER_SCORER],
    "math500": [_OTHER_SCORER, _OTHER_WORDS],
    "humaneval": [_OTHER_WORDS],
    "mbpp": [_OTHER_WORDS],
    "writingbench": ["Only English queries that fit the model are run, and their quality is not scored."],
}


def unlike_the_paper(task: str, wording: int) -> list[str]:
    """Return what a reader must know before setting a run's figures beside the paper's."""
    if wording == FIRST_WORDING and task in FIRST_WORDING_NOTES:
        return list(FIRST_WORDING_NOTES[task])
    return list(_DIFFERENCES.get(task, []))


@cache
def paper_results() -> list[dict[str, Any]]:
    """Return the paper's results, with a row for each model, task, temperature and schedule. Ratios are to Linear-SS.

    They were measured on an A100 80GB at batch size 1, with Nemotron in BF16 and SetDLM in float32.
    """
    table = pd.read_csv(asset("paper", "results.csv"))
    setting = ["model", "task", "temperature"]
    # Row for row, this holds Linear-SS's figures in the same setting.
    linear = table[setting].merge(table[table["schedule"] == "linear"], how="left", on=setting)
    table["throughput_ratio"] = table["tokens_per_s"] / linear["tokens_per_s"]
    table["tokens_per_nfe_ratio"] = table["tokens_per_nfe"] / linear["tokens_per_nfe"]
    table["time_per_nfe_ratio"] = table["tokens_per_nfe_ratio"] / table["throughput_ratio"]
    table["accuracy_difference"] = table["accuracy_pct"] - linear["accuracy_pct"]
    return list(json.loads(table.to_json(orient="records")))


@cache
def paper_probe() -> dict[str, Any]:
    """Return Nemotron 8B's published cost of a call, and the hashes of three of its answers."""
    return dict(json.loads(asset("paper", "nemotron-8b.json").read_text()))
