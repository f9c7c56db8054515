"""Aggregate rates, and paired bootstrap intervals for the ratios between lanes (paper E.5)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import fmean

import numpy as np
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
COMPARED = ("throughput_ratio", "tokens_per_nfe_ratio", "time_per_nfe_ratio", "accuracy_difference")


def on_one_path(responses: Sequence[Json]) -> bool:
    """Whether our lanes can be compared by time. Responses that name no engine are older, or another library's."""
    return ran_alike((r["nfe"], r.get("tuned_calls", 0)) for r in responses if r.get("engine"))


def by_lane(responses: Sequence[Json]) -> list[list[Json]]:
    """Each lane's responses, of the prompts that every lane has finished, so that pairs stay pairs."""
    lanes: dict[tuple[str, int], list[Json]] = defaultdict(list)
    for response in responses:
        lanes[response["schedule"], response["width"] or 0].append(response)
    done = Counter((response["prompt_index"], response["repeat"]) for response in responses)
    order = [*SCHEDULES, *(name for name, _ in lanes)]
    in_order = (lanes[key] for key in sorted(lanes, key=lambda key: (order.index(key[0]), key[1])))
    paired = ([r for r in own if done[r["prompt_index"], r["repeat"]] == len(lanes)] for own in in_order)
    return [own for own in paired if own]


def summarise(responses: Sequence[Json], baseline: str = "linear") -> list[Json]:
    """One row a schedule and width.

    In a width sweep the baseline is taken at its best width. If lanes ran on different paths of the engine, no
    ratio of times is given, and "best" goes by tokens per NFE.

    A row's "over" has its speed over each row's, in order, as [ratio, low, high].
    """
    if not (lanes := by_lane(responses)):
        return []
    plain = {(r["prompt_index"], r["repeat"]): r["tokens"] for r in responses if r["schedule"] == "ar"}
    rows, fair = [_absolute(own, plain) for own in lanes], on_one_path(responses)
    for row in rows:
        rivals = [other for other in rows if other["schedule"] == row["schedule"]]
        row["recommended"] = max(rivals, key=lambda other: other["tokens_per_s" if fair else "tokens_per_nfe"]) is row
    sums = np.stack([_sums(own) for own in lanes], axis=1)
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


def _sums(lane: list[Json]) -> Floats:
    """[prompts, sums]: a prompt's repeats are resampled together."""
    sums: dict[int, Floats] = defaultdict(lambda: np.zeros(5))
    for r in lane:
        sums[r["prompt_index"]] += [len(r["tokens"]), r["nfe"], r["seconds"], bool(r["correct"]), 1]
    return np.array([sums[prompt] for prompt in sorted(sums)])


def _mean(values: Iterable[float | None], scale: float = 1) -> float | None:
    """None unless all are known: earlier releases recorded less."""
    known = list(values)
    return None if None in known else scale * fmean(value or 0 for value in known)


def _absolute(lane: list[Json], plain: dict[tuple[int, int], list[int]]) -> Json:
    first, name = lane[0], lane[0]["schedule"]
    tokens = fmean(len(r["tokens"]) for r in lane)
    nfe, seconds = (fmean(r[key] for r in lane) for key in ("nfe", "seconds"))
    inside, drafting = (fmean(r.get(key, 0) for r in lane) for key in ("model_seconds", "draft_seconds"))
    agrees = (r["tokens"] == plain.get((r["prompt_index"], r["repeat"])) for r in lane)
    return {
        "schedule": name,
        "width": first["width"],
        "prompts": len({r["prompt_index"] for r in lane}),
        "responses": len(lane),
        "tokens_per_s": tokens / seconds,
        "tokens_per_nfe": tokens / nfe,
        "ms_per_nfe": 1000 * seconds / nfe,
        "rows_per_call": max(r["rows_per_call"] for r in lane),
        "tokens": tokens,
        "nfe": nfe,
        "wall_s": seconds,
        "model_s": inside,
        "non_model_s": seconds - inside - drafting,
        "accuracy_pct": _mean((r["correct"] for r in lane), 100),
        "agreement_pct": 100 * fmean(agrees) if plain and not first["temperature"] else None,
        "ours": name not in OTHER_LIBRARIES,
        "title": first.get("title") or (SCHEDULES[name].title if name in SCHEDULES else name),
        "tuned_calls": _mean(r.get("tuned_calls") for r in lane),
        **_acceptance(lane),
        "first_token_s": _mean(r.get("first_token_seconds") or None for r in lane),
        "draft_calls": fmean(r.get("draft_calls", 0) for r in lane),
        "draft_s": drafting,
        "looping": sum(loops(r["tokens"]) for r in lane),
        "busy": sum(bool(r.get("busy")) for r in lane),
        "guesses": _mean(r.get("drafted") for r in lane),
    }


def _acceptance(lane: list[Json]) -> Json:
    """As vLLM has them: only calls that had a draft to verify count. Every node of a tree counts as drafted."""
    if lane[0]["schedule"] in OTHER_LIBRARIES or not all("drafted" in r for r in lane):
        return {"acceptance_length": None, "acceptance_rate": None, "reached": [], "passed": []}
    reached, passed = ([*map(sum, zip_longest(*(r[k] for r in lane), fillvalue=0))] for k in ("reached", "passed"))
    length, drafted = 1 + sum(passed) / max(reached[:1] or [1]), sum(r["drafted"] for r in lane)
    rate = sum(passed) / drafted if drafted else None
    return {"acceptance_length": length, "acceptance_rate": rate, "reached": reached, "passed": passed}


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
    tokens, nfe, seconds, correct, responses = np.moveaxis(sums, -1, 0)
    ratios = [rate / rate[..., [reference]] for rate in (tokens / seconds, tokens / nfe, seconds / nfe)]
    accuracy = 100 * correct / responses
    return np.stack([*ratios, accuracy - accuracy[..., [reference]]], axis=-1)
