"""Summarise a benchmark's responses. A rate is a ratio of totals, as in the paper (E.5), and not a mean of ratios."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import cast

from decoding.bench.bootstrap import Comparison, compare_lanes
from decoding.bench.schema import Response
from decoding.bench.summary import Acceptance, AgainstBaseline, Estimate, LaneFigures, SummaryRow
from decoding.schedules import SCHEDULES
from decoding.schedules.registry import OTHER_LIBRARIES
from decoding.traces.loops import loops
from decoding.traces.verdict import ran_alike

UNKNOWN = Estimate()


def on_one_path(responses: Sequence[Response]) -> bool:
    """Return whether our lanes all ran on the same path of the engine, so that their times can be compared.

    A response that names no engine is another library's or an earlier release's, and does not count.
    """
    ours = [response for response in responses if response.get("engine")]
    return ran_alike((response["nfe"], response.get("tuned_calls", 0)) for response in ours)


def _question(response: Response) -> tuple[int, int]:
    """Return what the responses of different lanes are paired by."""
    return response["prompt_index"], response["repeat"]


def by_lane(responses: Sequence[Response]) -> list[list[Response]]:
    """Group the responses by lane, with our schedules first and narrow widths before wide ones.

    Only the prompts that every lane has finished are kept, so that pairs stay pairs.
    """
    lanes: dict[tuple[str, int], list[Response]] = defaultdict(list)
    for response in responses:
        lanes[response["schedule"], response["width"] or 0].append(response)
    lanes_finished = Counter(map(_question, responses))
    names = [*SCHEDULES, *(name for name, _ in lanes)]

    def position(lane: tuple[str, int]) -> tuple[int, int]:
        name, width = lane
        return names.index(name), width

    grouped = []
    for lane in sorted(lanes, key=position):
        paired = [response for response in lanes[lane] if lanes_finished[_question(response)] == len(lanes)]
        if paired:
            grouped.append(paired)
    return grouped


def summarise(responses: Sequence[Response], baseline: str = "linear") -> list[SummaryRow]:
    """Return one row for each schedule and width.

    In a sweep of widths the baseline is taken at its best width. If lanes ran on different paths of the engine, no
    ratio of times is given, and "best" goes by tokens per NFE.
    """
    lanes = by_lane(responses)
    if not lanes:
        return []
    plain_answers = {_question(response): response["tokens"] for response in responses if response["schedule"] == "ar"}
    figures = [_lane_figures(lane, plain_answers) for lane in lanes]
    times_compare = on_one_path(responses)
    best = _best_lanes(figures, times_compare)

    rows = []
    for index, (own, against) in enumerate(zip(figures, compare_lanes(lanes), strict=True)):
        known = [_only_what_is_known(each, times_compare, own["accuracy_pct"] is not None) for each in against]
        over_plain = known[best["ar"]].throughput_ratio if "ar" in best else UNKNOWN
        against_baseline = _as_columns(known[best[baseline]]) if baseline in best else AgainstBaseline()
        row: SummaryRow = {
            **own,
            **against_baseline,
            "recommended": best[own["schedule"]] == index,
            "over": [comparison.throughput_ratio for comparison in known],
            "speed_over_plain": over_plain.value,
            "speed_over_plain_low": over_plain.low,
            "speed_over_plain_high": over_plain.high,
        }
        rows.append(row)
    return rows


def _best_lanes(figures: Sequence[LaneFigures], by_time: bool) -> dict[str, int]:
    """Return, for each schedule, the index of the lane that ran it at its best width."""
    speeds = [lane["tokens_per_s"] if by_time else lane["tokens_per_nfe"] for lane in figures]
    best: dict[str, int] = {}
    for index, lane in enumerate(figures):
        name = lane["schedule"]
        if name not in best or speeds[index] > speeds[best[name]]:
            best[name] = index
    return best


def _only_what_is_known(comparison: Comparison, times_compare: bool, is_scored: bool) -> Comparison:
    if not times_compare:
        comparison = comparison._replace(throughput_ratio=UNKNOWN, time_per_nfe_ratio=UNKNOWN)
    if not is_scored:
        comparison = comparison._replace(accuracy_difference=UNKNOWN)
    return comparison


def _as_columns(comparison: Comparison) -> AgainstBaseline:
    columns: dict[str, float | None] = {}
    for name, estimate in comparison._asdict().items():
        columns |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return cast(AgainstBaseline, columns)


def _lane_figures(lane: list[Response], plain_answers: dict[tuple[int, int], list[int]]) -> LaneFigures:
    first = lane[0]
    name = first["schedule"]
    tokens = fmean(len(response["tokens"]) for response in lane)
    nfe = fmean(response["nfe"] for response in lane)
    seconds = fmean(response["seconds"] for response in lane)
    model_seconds = fmean(response["model_seconds"] for response in lane)
    draft_seconds = fmean(response.get("draft_seconds", 0) for response in lane)
    accuracy = _mean_if_all_known(response["correct"] for response in lane)
    agreement = None
    if plain_answers and not first["temperature"]:
        agreement = fmean(response["tokens"] == plain_answers.get(_question(response)) for response in lane)
    return {
        "schedule": name,
        "title": first.get("title") or (SCHEDULES[name].title if name in SCHEDULES else name),
        "width": first["width"],
        "ours": name not in OTHER_LIBRARIES,
        "prompts": len({response["prompt_index"] for response in lane}),
        "responses": len(lane),
        "tokens_per_s": tokens / seconds,
        "tokens_per_nfe": tokens / nfe,
        "ms_per_nfe": 1000 * seconds / nfe,
        "rows_per_call": max(response["rows_per_call"] for response in lane),
        "tokens": tokens,
        "nfe": nfe,
        "tuned_calls": _mean_if_all_known(response.get("tuned_calls") for response in lane),
        "draft_calls": fmean(response.get("draft_calls", 0) for response in lane),
        "guesses": _mean_if_all_known(response.get("drafted") for response in lane),
        "wall_s": seconds,
        "model_s": model_seconds,
        "draft_s": draft_seconds,
        "non_model_s": seconds - model_seconds - draft_seconds,
        "first_token_s": _mean_if_all_known(response.get("first_token_seconds") or None for response in lane),
        "accuracy_pct": None if accuracy is None else 100 * accuracy,
        "agreement_pct": None if agreement is None else 100 * agreement,
        "looping": sum(loops(response["tokens"]) for response in lane),
        "busy": sum(bool(response.get("busy")) for response in lane),
        **_acceptance(lane),
    }


def _mean_if_all_known(values: Iterable[float | None]) -> float | None:
    """Return the mean, or None if a value is missing: not every task is scored, and earlier releases recorded less."""
    listed = list(values)
    known = [value for value in listed if value is not None]
    return fmean(known) if len(known) == len(listed) else None


def _acceptance(lane: list[Response]) -> Acceptance:
    """Count acceptance as vLLM does, over the calls that had a draft to verify. Every node of a tree is a guess."""
    if lane[0]["schedule"] in OTHER_LIBRARIES or not all("drafted" in response for response in lane):
        return {"acceptance_length": None, "acceptance_rate": None, "reached": [], "passed": []}
    reached = _sums_by_place(response["reached"] for response in lane)
    passed = _sums_by_place(response["passed"] for response in lane)
    accepted = sum(passed)
    drafted = sum(response["drafted"] for response in lane)
    calls_with_a_draft = reached[0] if reached else 1
    return {
        "acceptance_length": 1 + accepted / calls_with_a_draft,
        "acceptance_rate": accepted / drafted if drafted else None,
        "reached": reached,
        "passed": passed,
    }


def _sums_by_place(counts: Iterable[list[int]]) -> list[int]:
    return [sum(at_one_place) for at_one_place in zip_longest(*counts, fillvalue=0)]
