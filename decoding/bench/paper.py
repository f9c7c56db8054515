"""The figures that the paper's authors published, to show beside ours."""

import json
from functools import cache
from typing import Any

import pandas as pd

from decoding.assets import asset


@cache
def paper_results() -> list[dict[str, Any]]:
    """A100 80GB at batch size 1; Nemotron in BF16 and SetDLM in float32. Ratios are to Linear-SS."""
    table, setting = pd.read_csv(asset("paper", "results.csv")), ["model", "task", "temperature"]
    linear = table[setting].merge(table[table["schedule"] == "linear"], how="left", on=setting)
    table["throughput_ratio"] = table["tokens_per_s"] / linear["tokens_per_s"]
    table["tokens_per_nfe_ratio"] = table["tokens_per_nfe"] / linear["tokens_per_nfe"]
    table["time_per_nfe_ratio"] = table["tokens_per_nfe_ratio"] / table["throughput_ratio"]
    table["accuracy_difference"] = table["accuracy_pct"] - linear["accuracy_pct"]
    return list(json.loads(table.to_json(orient="records")))


@cache
def paper_probe() -> dict[str, Any]:
    """Nemotron 8B's cost per call, and the hashes of three of its answers."""
    return dict(json.loads(asset("paper", "nemotron-8b.json").read_text()))
