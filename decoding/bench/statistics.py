"""Aggregate rates, and paired bootstrap intervals for the ratios between lanes (paper E.5)."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from decoding.files import Json
from decoding.schedules import SCHEDULES
from decoding.schedules.registry import OTHER_LIBRARIES
from decoding.traces.loops import loops
from decoding.traces.verdict import ran_alike

Floats = NDArray[np.float64]

FEWEST_PROMPTS = 5  # resampling fewer gives an interval that is narrow only for want of data
RESAMPLES = 20_000
RESAMPLES_AT_ONCE = 500
UNKNOWN = [None, None, None]
_SUMMED = ["tokens", "nfe", "seconds", "model_seconds", "correct", "responses"]
COMPARED = ("throughput_ratio", "tokens_per_nfe_ratio", "time_per_nfe_ratio", "accuracy_difference")


def on_one_path(responses: Sequence[Json]) -> bool:
    """Whether our lanes can be compared by time. Responses that name no engine are older, or another library's."""
    return ran_alike((r["nfe"], r.get("tuned_calls", 0)) for r in responses if r.get("engine"))


def summarise(responses: Sequence[Json], baseline: str = "linear") -> list[Json]:
    """One row a schedule and width. Only prompts that every lane has finished count, so that pairs stay pairs.

    In a width sweep the baseline is taken at its best width. If lanes ran on different paths of the engine, no
    ratio of times is given, and "best" goes by tokens per NFE.

    A row's "over" has its speed over each row's, in order, as [ratio, low, high].
    """
    if not responses:
        return []
    plain = {(r["prompt_index"], r["repeat"]): r["tokens"] for r in responses if r["schedule"] == "ar"}
    table = pd.DataFrame(
        {key: r[key] for key in ("schedule", "prompt_index", "repeat", "nfe", "seconds", "model_seconds")}
        | {
            "width": r["width"] or 0,
            "tokens": len(r["tokens"]),
            "rows_per_call": r["rows_per_call"],
            "correct": np.nan if r["correct"] is None else float(r["correct"]),
            "agrees": np.nan
            if r["temperature"] or not plain
            else float(r["tokens"] == plain.get((r["prompt_index"], r["repeat"]))),
            "responses": 1,
            "title": r.get("title")
            or (SCHEDULES[r["schedule"]].title if r["schedule"] in SCHEDULES else r["schedule"]),
            "tuned_calls": r.get("tuned_calls", np.nan),
            "draft_calls": r.get("draft_calls", 0),
            "draft_seconds": r.get("draft_seconds", 0.0),
            "first_token_s": r.get("first_token_seconds") or np.nan,
            "drafted": r.get("drafted", np.nan),
            "reached": r.get("reached", []),
            "passed": r.get("passed", []),
            "loops": loops(r["tokens"]),
            "busy": bool(r.get("busy")),
        }
        for r in responses
    )
    lane_count = table.groupby(["schedule", "width"]).ngroups
    table = table[table.groupby(["prompt_index", "repeat"])["nfe"].transform("size") == lane_count]
    order = [*SCHEDULES, *table["schedule"]]
    lanes = [group for _, group in table.groupby(["schedule", "width"])]
    lanes.sort(key=lambda group: order.index(group["schedule"].iloc[0]))
    if not lanes:
        return []
    rows = [_absolute(group) for group in lanes]
    fair = on_one_path(responses)
    for row in rows:
        rivals = [other for other in rows if other["schedule"] == row["schedule"]]
        row["recommended"] = max(rivals, key=lambda other: other["tokens_per_s" if fair else "tokens_per_nfe"]) is row
    # [prompts, lanes, sums]: a prompt's repeats are resampled together.
    sums = np.stack([group.groupby("prompt_index")[_SUMMED].sum().to_numpy(float) for group in lanes], axis=1)
    resampled = _resampled(sums) if len(sums) >= FEWEST_PROMPTS else None
    against = [_with_intervals(sums.sum(0), resampled, reference) for reference in range(len(rows))]
    best = {row["schedule"]: index for index, row in enumerate(rows) if row["recommended"]}
    for index, row in enumerate(rows):
        row["over"] = [figures[index][0] if fair else UNKNOWN for figures in against]
        row |= _columns("speed_over_plain", row["over"][best["ar"]] if "ar" in best else UNKNOWN)
        known = (fair, True, fair, row["accuracy_pct"] is not None)
        for column, name in enumerate(COMPARED if baseline in best else ()):
            row |= _columns(name, against[best[baseline]][index][column] if known[column] else UNKNOWN)
    return rows


def _columns(name: str, figures: Sequence[float | None]) -> Json:
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


def _with_intervals(sums: Floats, resampled: Floats | None, reference: int) -> list[list[list[float | None]]]:
    """By [lane][COMPARED]: the estimate, and the ends of its 95% interval if it has one."""
    estimates = _against(sums, reference)
    if resampled is None:
        return [[[estimate, None, None] for estimate in lane] for lane in estimates.tolist()]
    lows, highs = np.percentile(_against(resampled, reference), [2.5, 97.5], axis=0)
    return list(np.stack([estimates, lows, highs], axis=-1).tolist())


def _absolute(group: pd.DataFrame) -> Json:
    total = group[_SUMMED].sum()

    def percent(column: str) -> float | None:
        return None if group[column].isna().all() else float(100 * group[column].mean())

    return {
        "schedule": group["schedule"].iloc[0],
        "width": int(group["width"].iloc[0]) or None,
        "prompts": int(group["prompt_index"].nunique()),
        "responses": len(group),
        "tokens_per_s": float(total["tokens"] / total["seconds"]),
        "tokens_per_nfe": float(total["tokens"] / total["nfe"]),
        "ms_per_nfe": float(1000 * total["seconds"] / total["nfe"]),
        "rows_per_call": int(group["rows_per_call"].max()),
        "tokens": float(group["tokens"].mean()),
        "nfe": float(group["nfe"].mean()),
        "wall_s": float(group["seconds"].mean()),
        "model_s": float(group["model_seconds"].mean()),
        "non_model_s": float((group["seconds"] - group["model_seconds"] - group["draft_seconds"]).mean()),
        "accuracy_pct": percent("correct"),
        "agreement_pct": percent("agrees"),
        "ours": group["schedule"].iloc[0] not in OTHER_LIBRARIES,
        "title": group["title"].iloc[0],
        "tuned_calls": None if group["tuned_calls"].isna().any() else float(group["tuned_calls"].mean()),
        **_acceptance(group),
        "first_token_s": None if group["first_token_s"].isna().any() else float(group["first_token_s"].mean()),
        "draft_calls": float(group["draft_calls"].mean()),
        "draft_s": float(group["draft_seconds"].mean()),
        "looping": int(group["loops"].sum()),
        "busy": int(group["busy"].sum()),
        "guesses": None if group["drafted"].isna().any() else float(group["drafted"].mean()),
    }


def _acceptance(group: pd.DataFrame) -> Json:
    """As vLLM has them: only calls that had a draft to verify count. Every node of a tree counts as drafted."""
    known = group["drafted"].notna().all() and group["schedule"].iloc[0] not in OTHER_LIBRARIES
    reached, passed = (
        [*map(sum, zip_longest(*group[key], fillvalue=0))] * bool(known) for key in ("reached", "passed")
    )
    verifying, drafted = reached[0] if reached else 0, float(group["drafted"].sum())
    return {
        "acceptance_length": 1 + sum(passed) / max(verifying, 1) if known else None,
        "acceptance_rate": sum(passed) / drafted if known and drafted else None,
        "reached": reached,
        "passed": passed,
    }


def _resampled(sums: Floats) -> Floats:
    """[resamples, lanes, sums], with the same prompts drawn for every lane."""
    rng, prompts = np.random.default_rng(0), len(sums)
    counts = (
        rng.multinomial(prompts, np.full(prompts, 1 / prompts), RESAMPLES_AT_ONCE)
        for _ in range(RESAMPLES // RESAMPLES_AT_ONCE)
    )
    return np.concatenate([np.tensordot(chunk.astype(float), sums, axes=1) for chunk in counts])


def _against(sums: Floats, reference: int) -> Floats:
    """[..., lanes, sums] to [..., lanes, COMPARED]."""
    tokens, nfe, seconds, _, correct, responses = np.moveaxis(sums, -1, 0)
    ratios = [rate / rate[..., [reference]] for rate in (tokens / seconds, tokens / nfe, seconds / nfe)]
    accuracy = 100 * correct / responses
    return np.stack([*ratios, accuracy - accuracy[..., [reference]]], axis=-1)
