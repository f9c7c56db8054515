"""A finished race in words, on the measured clock."""

from collections.abc import Iterable, Sequence

from decoding.engines.timing import BUSY
from decoding.traces.loops import loops
from decoding.traces.schema import LaneTrace, Trace, Verdict

TIE = 1.02  # closer than this, one run cannot tell two lanes apart
LOOPS = "But the answer loops, and text that repeats itself flatters speculation."
CONFIDENCE_ORDER = "Confidence order changes the output in general: what a token is conditioned on follows the order."
UNFAIR = "Lanes ran on different paths of the engine, so no winner is named by time."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def places(rates: Sequence[float], margin: float = TIE) -> list[int]:
    """A lane shares the place of the fastest one that it cannot be told from, as in assets/js/trace/ranking.js."""
    ordered, leader, place_of = sorted(rates, reverse=True), 0, {}
    for rank, rate in enumerate(ordered):
        if ordered[leader] > margin * rate:
            leader = rank
        place_of[rate] = leader + 1
    return [place_of[rate] for rate in rates]


def ran_alike(counts: Iterable[tuple[int, int]]) -> bool:
    """From each run's (NFE, tuned calls): none took the fast path, or all did in every call but the prompt's."""
    runs = list(counts)
    return all(tuned == 0 for _, tuned in runs) or all(tuned >= nfe - 1 for nfe, tuned in runs)


def verdict(trace: Trace) -> Verdict | None:
    """None unless every lane finished. Lanes are ranked by tokens a second, as in the paper: lengths can differ."""
    lanes, model = trace["lanes"], trace["model"]
    if not all(lane["stop_reason"] and lane["tokens"] and lane["nfe"] and lane["seconds"] > 0 for lane in lanes):
        return None
    fair = len(lanes) == 1 or ran_alike((lane["nfe"], lane.get("tuned_calls", 0)) for lane in lanes)
    ranked = sorted(lanes, key=_throughput, reverse=True)
    fewest = min(lane["nfe"] for lane in lanes)
    thriftiest = f"Fewest model calls: {_listed(lane for lane in lanes if lane['nfe'] == fewest)}, with {fewest}."
    reasons = [_comparison(ranked[0], other) for other in ranked[1:]] if fair else [*map(_path, lanes)]
    reasons += [
        f"{lane['label']} also made {counted(calls, 'call')} of the draft model, which its time includes."
        for lane in lanes
        if (calls := lane.get("draft_calls"))
    ]
    divergences = _divergences(lanes) if trace["settings"]["temperature"] == 0 else {}
    cap, capped = trace["settings"]["max_new_tokens"], any(lane["stop_reason"] == "length" for lane in lanes)
    draft_model = model.get("draft_model") if any(lane.get("draft_calls") for lane in lanes) else None
    drafting = f", with {draft_model['name']} as its draft model" if draft_model else ""
    looping, busy = [lane["key"] for lane in lanes if loops(lane["tokens"])], any(lane.get("busy") for lane in lanes)
    doubts = [doubt for doubt, applies in ((LOOPS, looping), (BUSY, busy)) if applies]
    return {
        "winner": ranked[0]["key"] if fair else None,
        "fair": fair,
        "headline": " ".join([_headline(ranked) if fair else UNFAIR, *doubts]),
        "reasons": [*reasons, thriftiest] if len(lanes) > 1 else reasons,
        "outputs": _outputs(trace, divergences),
        "ending": f"The answer was cut off at the cap of {counted(cap, 'new token')}." if capped else "",
        "divergences": divergences,
        "setup": f"{model['name']} on {model['hardware']}, {model['dtype']}, {model['mode']}{drafting}.",
        "looping": looping,
        "busy": busy,
    }


def _listed(lanes: Iterable[LaneTrace]) -> str:
    *others, last = (lane["label"] for lane in lanes)
    return f"{', '.join(others)} and {last}" if others else last


def _throughput(lane: LaneTrace) -> float:
    return len(lane["tokens"]) / lane["seconds"]


def _headline(ranked: list[LaneTrace]) -> str:
    winner, speed = ranked[0], f"{_throughput(ranked[0]):,.0f} tokens/s"
    if len(ranked) == 1:
        return f"{winner['label']} ran at {speed}."
    first = [lane for lane, place in zip(ranked, places([*map(_throughput, ranked)]), strict=True) if place == 1]
    if len(first) > 1:
        return f"{_listed(first)} tied, at about {speed}."
    plain = next((lane for lane in ranked[1:] if lane["kind"] == "plain"), None)
    against = f", {_throughput(winner) / _throughput(plain):.2f}× plain decoding" if plain else ""
    return f"{winner['label']} won at {speed}{against}."


def _comparison(winner: LaneTrace, other: LaneTrace) -> str:
    """The paper's split: throughput = tokens per NFE / time per NFE."""
    yields = [len(lane["tokens"]) / lane["nfe"] for lane in (winner, other)]
    costs = [1000 * lane["seconds"] / lane["nfe"] for lane in (winner, other)]
    return (
        f"{winner['label']} ran {_throughput(winner) / _throughput(other):.2f}× as fast as {other['label']}: "
        f"{yields[0]:.2f} against {yields[1]:.2f} tokens per NFE, at {costs[0]:.1f} against {costs[1]:.1f} ms per NFE."
    )


def _path(lane: LaneTrace) -> str:
    return f"{lane['label']} took the fast path in {lane.get('tuned_calls', 0)} of {lane['nfe']} calls."


def first_difference(tokens: list[int], reference: list[int]) -> int | None:
    if tokens == reference:
        return None
    pairs = enumerate(zip(tokens, reference, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(tokens), len(reference)))


def _reference(lanes: list[LaneTrace]) -> LaneTrace:
    """The lane most likely to hold plain decoding's text."""
    return min(lanes, key=lambda lane: ["plain", "speculative", "unverified"].index(lane["kind"]))


def _divergences(lanes: list[LaneTrace]) -> dict[str, int]:
    found = {lane["key"]: first_difference(lane["tokens"], _reference(lanes)["tokens"]) for lane in lanes}
    return {key: position for key, position in found.items() if position is not None}


def _outputs(trace: Trace, divergences: dict[str, int]) -> str:
    lanes, settings, dtype = trace["lanes"], trace["settings"], trace["model"]["dtype"]
    differing = [lane for lane in lanes if lane["key"] in divergences]
    notes = []
    if settings["temperature"] > 0:
        notes.append("Each lane drew its own sample, so the texts may differ. All follow the same distribution.")
    elif differing:
        where = ", ".join(f"{lane['label']} at token {divergences[lane['key']] + 1}" for lane in differing)
        notes.append(f"The outputs differ from {_reference(lanes)['label']}'s: {where}.")
    elif len(lanes) > 1:
        notes.append(
            f"The greedy outputs are identical: the same {counted(len(lanes[0]['tokens']), 'token')} in every lane."
        )
    notes += [
        f"{lane['label']} verifies nothing, so it is not lossless." for lane in lanes if lane["kind"] == "unverified"
    ]
    if settings["order"] == "confidence":
        notes.append(CONFIDENCE_ORDER)
    elif any(lane["kind"] != "unverified" for lane in differing):
        notes.append(
            "In float32 that takes a near-exact tie between two tokens, or else a fault."
            if dtype == "float32"
            else "In int8 every lane computes the same bits, so that is a fault."
            if dtype == "int8"
            else f"That is normal in {dtype}: calls of different sizes round differently, "
            "and a near tie can fall either way."
        )
    return " ".join(notes)
