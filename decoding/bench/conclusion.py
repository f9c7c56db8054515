"""A benchmark's result in one sentence, with how sure it is."""

import math
from collections.abc import Sequence

from decoding.bench.statistics import FEWEST_PROMPTS
from decoding.files import Json
from decoding.schedules import SCHEDULES
from decoding.traces.diagnosis import why_it_loses
from decoding.traces.verdict import UNFAIR, counted


def lane_name(row: Json) -> str:
    return f"{row['title']} (W = {row['width']})" if row["width"] else str(row["title"])


def usual_reference(summary: Sequence[Json]) -> int:
    """Plain decoding; failing that Linear-SS, as in the paper; failing that the first lane."""
    best = {row["schedule"]: index for index, row in enumerate(summary) if row["recommended"]}
    return best.get("ar", best.get("linear", 0))


def conclusion(summary: Sequence[Json], reference: int) -> str:
    """About the fastest of our other lanes, set against the lane `reference`."""
    base, prompts = summary[reference], counted(summary[0]["prompts"], "prompt")
    rivals = [row for row in summary if row is not base and row["ours"]]
    if not rivals:
        return f"{lane_name(base)} ran at {base['tokens_per_s']:,.1f} tokens/s on {prompts}, with no lane to compare."
    best = max(rivals, key=lambda row: row["tokens_per_s"])
    ratio, low, high = best["over"][reference]
    if ratio is None:
        return UNFAIR
    name, other = lane_name(best), "plain decoding" if base["schedule"] == "ar" else lane_name(base)
    looping, busy = best["looping"], any(row["busy"] for row in summary)
    doubts = [
        f"{looping} of its {counted(best['responses'], 'answer')} loop{'s' * (looping == 1)}, which flatters it"
    ] * bool(looping)
    doubts += ["other programs spoiled some timings"] * busy
    ending = f", though {' and '.join(doubts)}." if doubts else "."
    if low is None:
        return (
            f"There are too few prompts to tell: {name} ran {ratio:.2f}× as fast as {other} on {prompts}, "
            f"and an interval needs at least {FEWEST_PROMPTS}{ending}"
        )
    figures = f"{ratio:.2f}× (95% interval {low:.2f} to {high:.2f}, over {prompts})"
    if low > 1:
        return f"{name} is faster than {other}, at {figures}{ending}"
    if high < 1:
        return f"No lane is faster than {other}: the best, {name}, runs at {figures}{ending}"
    return f"No lane is clearly faster or slower than {other}: the best, {name}, runs at {figures}{ending}"


def recommendation(summary: Sequence[Json]) -> str:
    """The widths to use, after a sweep whose timings can be trusted. Empty if nothing was swept."""
    swept = {row["schedule"] for row in summary if not row["recommended"]}
    best = [row for row in summary if row["recommended"] and row["schedule"] in swept]
    if not best or best[0]["over"][0][0] is None:
        return ""
    if any(row["busy"] for row in summary):
        return "No widths are recommended, because other programs spoiled some timings."
    if summary[0]["prompts"] < FEWEST_PROMPTS:
        return f"No widths are recommended from fewer than {FEWEST_PROMPTS} prompts."
    losing = [row for row in best if (row["speed_over_plain"] or math.inf) <= 1]
    planning = [row for row in best if row["schedule"] in SCHEDULES and SCHEDULES[row["schedule"]].chooses_width]
    flags = ",".join(f"{row['schedule']}={row['width']}" for row in best if row not in losing + planning)
    sentences = [f"Recommended on this machine: --width {flags}"] if flags else []
    sentences += [f"{row['title']} did not beat plain decoding at any width." for row in losing]
    sentences += [f"{row['title']} chooses its own width for each call." for row in planning if row not in losing]
    return "\n".join(sentences)


def causes(summary: Sequence[Json]) -> list[str]:
    """For each schedule that lost to plain decoding at its best width, why."""
    plain = next((row for row in summary if row["schedule"] == "ar"), None)
    if plain is None:
        return []
    call = plain["wall_s"] / plain["nfe"]
    found = []
    for row in summary:
        if row["recommended"] and row["ours"] and row["guesses"] and (row["speed_over_plain"] or 1) < 1:
            rows_cost = (row["model_s"] / row["nfe"] - plain["model_s"] / plain["nfe"]) / call
            draft_cost = row["wall_s"] / row["nfe"] / call - 1 - rows_cost
            guesses = row["guesses"] / row["nfe"]
            why = why_it_loses(row["tokens_per_nfe"], guesses, guesses * row["acceptance_rate"], rows_cost, draft_cost)
            found.append(f"{lane_name(row)} ran at {row['speed_over_plain']:.2f}× plain decoding. {why}")
    return found
