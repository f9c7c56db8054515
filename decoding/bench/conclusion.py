"""Put a benchmark's summary into words: which lane is faster and how sure that is, the best widths, why a lane lost."""

from collections.abc import Sequence

from decoding.bench.bootstrap import FEWEST_PROMPTS
from decoding.bench.summary import SummaryRow
from decoding.schedules import SCHEDULES
from decoding.traces.diagnosis import why_it_loses
from decoding.traces.verdict import UNFAIR, counted


def lane_name(row: SummaryRow) -> str:
    return f"{row['title']} (W = {row['width']})" if row["width"] else row["title"]


def usual_reference(summary: Sequence[SummaryRow]) -> int:
    """Return the index of plain decoding; failing that of Linear-SS, as in the paper; failing that the first."""
    best = {row["schedule"]: index for index, row in enumerate(summary) if row["recommended"]}
    return best.get("ar", best.get("linear", 0))


def conclusion(summary: Sequence[SummaryRow], reference: int) -> str:
    """Return one sentence that sets the fastest of our other lanes against the row at the index `reference`."""
    base = summary[reference]
    prompts = counted(summary[0]["prompts"], "prompt")
    rivals = [row for row in summary if row is not base and row["ours"]]
    if not rivals:
        return f"{lane_name(base)} ran at {base['tokens_per_s']:,.1f} tokens/s on {prompts}, with no lane to compare."
    best = max(rivals, key=lambda row: row["tokens_per_s"])
    ratio, low, high = best["over"][reference]
    if ratio is None:
        return UNFAIR
    name = lane_name(best)
    other = "plain decoding" if base["schedule"] == "ar" else lane_name(base)
    doubts = _doubts(summary, best)
    ending = f", though {' and '.join(doubts)}." if doubts else "."
    if low is None or high is None:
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


def _doubts(summary: Sequence[SummaryRow], best: SummaryRow) -> list[str]:
    doubts = []
    if looping := best["looping"]:
        verb = "loops" if looping == 1 else "loop"
        doubts.append(f"{looping} of its {counted(best['responses'], 'answer')} {verb}, which flatters it")
    if any(row["busy"] for row in summary):
        doubts.append("other programs spoiled some timings")
    return doubts


def recommendation(summary: Sequence[SummaryRow]) -> str:
    """Say which widths to use, after a sweep whose timings can be trusted. Return "" if nothing was swept."""
    swept = {row["schedule"] for row in summary if not row["recommended"]}
    best = [row for row in summary if row["recommended"] and row["schedule"] in swept]
    if not best or best[0]["over"][0].value is None:  # Lanes on different paths of the engine have no ratio of speeds.
        return ""
    if any(row["busy"] for row in summary):
        return "No widths are recommended, because other programs spoiled some timings."
    if summary[0]["prompts"] < FEWEST_PROMPTS:
        return f"No widths are recommended from fewer than {FEWEST_PROMPTS} prompts."
    widths, losing, choosing = [], [], []
    for row in best:
        name, speed = row["schedule"], row["speed_over_plain"]
        if speed is not None and speed <= 1:
            losing.append(f"{row['title']} did not beat plain decoding at any width.")
        elif name in SCHEDULES and SCHEDULES[name].chooses_width:
            choosing.append(f"{row['title']} chooses its own width for each call.")
        else:
            widths.append(f"{name}={row['width']}")
    advice = [f"Recommended on this machine: --width {','.join(widths)}"] if widths else []
    return "\n".join([*advice, *losing, *choosing])


def causes(summary: Sequence[SummaryRow]) -> list[str]:
    """Explain, for each schedule that lost to plain decoding at its best width, why it did."""
    plain = next((row for row in summary if row["schedule"] == "ar"), None)
    if plain is None:
        return []
    plain_call_seconds = plain["wall_s"] / plain["nfe"]
    explanations = []
    for row in summary:
        guesses = row["guesses"]
        if not (row["recommended"] and row["ours"] and guesses):
            continue
        speed, acceptance_rate = row["speed_over_plain"], row["acceptance_rate"]
        if speed is None or speed >= 1 or acceptance_rate is None:
            continue
        # These costs are for one call, in plain calls. What its extra rows do not explain is put down to drafting.
        call_cost = row["wall_s"] / row["nfe"] / plain_call_seconds
        rows_cost = (row["model_s"] / row["nfe"] - plain["model_s"] / plain["nfe"]) / plain_call_seconds
        draft_cost = call_cost - 1 - rows_cost
        guesses_a_call = guesses / row["nfe"]
        accepted_a_call = guesses_a_call * acceptance_rate
        why = why_it_loses(row["tokens_per_nfe"], guesses_a_call, accepted_a_call, rows_cost, draft_cost)
        explanations.append(f"{lane_name(row)} ran at {speed:.2f}× plain decoding. {why}")
    return explanations
