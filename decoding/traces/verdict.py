"""Put a finished race into words, on the measured clock.

The page ranks lanes on other clocks too, so assets/js/trace/ranking.js has its own copy of who wins and who ties.
tests/data/shared-rules.json holds the two to the same results.
"""

from collections.abc import Iterable, Sequence

from decoding.engines.timing import BUSY
from decoding.traces.loops import loops
from decoding.traces.schema import LaneTrace, Trace, Verdict

TIE = 1.02
"""One run cannot tell two lanes apart if the ratio of their speeds is no more than this."""
LOOPS = "But the answer loops, and text that repeats itself flatters speculation."
CONFIDENCE_ORDER = "Confidence order changes the output in general: what a token is conditioned on follows the order."
UNFAIR = "Lanes ran on different paths of the engine, so no winner is named by time."


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 call" or "1,200 calls"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def places(rates: Sequence[float], margin: float = TIE) -> list[int]:
    """Return each rate's place, from 1. A lane shares the place of the fastest one that it cannot be told from."""
    ordered = sorted(rates, reverse=True)
    leader = 0
    place_of = {}
    for rank, rate in enumerate(ordered):
        if ordered[leader] > margin * rate:
            leader = rank
        place_of[rate] = leader + 1
    return [place_of[rate] for rate in rates]


def ran_alike(counts: Iterable[tuple[int, int]]) -> bool:
    """Return whether runs can be compared by time, given each one's (NFE, calls on the engine's tuned path).

    They can if none took the tuned path, or if all took it in every call but the prompt's.
    """
    runs = list(counts)
    return all(tuned == 0 for _, tuned in runs) or all(tuned >= nfe - 1 for nfe, tuned in runs)


def verdict(trace: Trace) -> Verdict | None:
    """Return the race's result, or None unless every lane finished.

    Lanes are ranked by tokens a second, as in the paper, because their answers can differ in length.
    """
    lanes = trace["lanes"]
    if not all(lane["stop_reason"] and lane["tokens"] and lane["nfe"] and lane["seconds"] > 0 for lane in lanes):
        return None
    fair = len(lanes) == 1 or ran_alike((lane["nfe"], lane.get("tuned_calls", 0)) for lane in lanes)
    ranked = sorted(lanes, key=_throughput, reverse=True)
    divergences = _divergences(lanes) if trace["settings"]["temperature"] == 0 else {}
    looping = [lane["key"] for lane in lanes if loops(lane["tokens"])]
    busy = any(lane.get("busy") for lane in lanes)
    headline = [_headline(ranked) if fair else UNFAIR]
    if looping:
        headline.append(LOOPS)
    if busy:
        headline.append(BUSY)
    return {
        "winner": ranked[0]["key"] if fair else None,
        "fair": fair,
        "headline": " ".join(headline),
        "reasons": _reasons(lanes, ranked, fair),
        "outputs": _outputs(trace, divergences),
        "ending": _ending(trace),
        "divergences": divergences,
        "setup": _setup(trace),
        "looping": looping,
        "busy": busy,
    }


def _reasons(lanes: list[LaneTrace], ranked: list[LaneTrace], fair: bool) -> list[str]:
    reasons = [_comparison(ranked[0], other) for other in ranked[1:]] if fair else [_path(lane) for lane in lanes]
    for lane in lanes:
        if draft_calls := lane.get("draft_calls"):
            made = counted(draft_calls, "call")
            reasons.append(f"{lane['label']} also made {made} of the draft model, which its time includes.")
    if len(lanes) > 1:
        fewest = min(lane["nfe"] for lane in lanes)
        names = _listed(lane for lane in lanes if lane["nfe"] == fewest)
        reasons.append(f"Fewest model calls: {names}, with {fewest}.")
    return reasons


def _ending(trace: Trace) -> str:
    if all(lane["stop_reason"] != "length" for lane in trace["lanes"]):
        return ""
    return f"The answer was cut off at the cap of {counted(trace['settings']['max_new_tokens'], 'new token')}."


def _setup(trace: Trace) -> str:
    model = trace["model"]
    setup = f"{model['name']} on {model['hardware']}, {model['dtype']}, {model['mode']}"
    draft_model = model.get("draft_model")
    if draft_model and any(lane.get("draft_calls") for lane in trace["lanes"]):
        return f"{setup}, with {draft_model['name']} as its draft model."
    return f"{setup}."


def _listed(lanes: Iterable[LaneTrace]) -> str:
    *others, last = (lane["label"] for lane in lanes)
    return f"{', '.join(others)} and {last}" if others else last


def _throughput(lane: LaneTrace) -> float:
    return len(lane["tokens"]) / lane["seconds"]


def winners(lanes: Sequence[LaneTrace]) -> list[LaneTrace]:
    """Return the finished lanes that share first place, the fastest first."""
    ranked = sorted(lanes, key=_throughput, reverse=True)
    return ranked[: places([_throughput(lane) for lane in ranked]).count(1)]


def _headline(ranked: list[LaneTrace]) -> str:
    winner = ranked[0]
    speed = f"{_throughput(winner):,.0f} tokens/s"
    if len(ranked) == 1:
        return f"{winner['label']} ran at {speed}."
    tied = winners(ranked)
    if len(tied) > 1:
        return f"{_listed(tied)} tied, at about {speed}."
    plain = next((lane for lane in ranked[1:] if lane["kind"] == "plain"), None)
    against = f", {_throughput(winner) / _throughput(plain):.2f}× plain decoding" if plain else ""
    return f"{winner['label']} won at {speed}{against}."


def _comparison(winner: LaneTrace, other: LaneTrace) -> str:
    """Compare two lanes by the paper's split: throughput = tokens per NFE / time per NFE."""
    yields = [len(lane["tokens"]) / lane["nfe"] for lane in (winner, other)]
    costs = [1000 * lane["seconds"] / lane["nfe"] for lane in (winner, other)]
    return (
        f"{winner['label']} ran {_throughput(winner) / _throughput(other):.2f}× as fast as {other['label']}: "
        f"{yields[0]:.2f} against {yields[1]:.2f} tokens per NFE, at {costs[0]:.1f} against {costs[1]:.1f} ms per NFE."
    )


def _path(lane: LaneTrace) -> str:
    return f"{lane['label']} took the fast path in {lane.get('tuned_calls', 0)} of {lane['nfe']} calls."


def first_difference(tokens: list[int], reference: list[int]) -> int | None:
    """Return the first position at which two answers differ, or None if they are equal."""
    if tokens == reference:
        return None
    for position, (token, expected) in enumerate(zip(tokens, reference, strict=False)):
        if token != expected:
            return position
    return min(len(tokens), len(reference))


def _reference(lanes: list[LaneTrace]) -> LaneTrace:
    """Return the lane that is most likely to hold plain decoding's text."""
    return min(lanes, key=lambda lane: ["plain", "speculative", "unverified"].index(lane["kind"]))


def _divergences(lanes: list[LaneTrace]) -> dict[str, int]:
    """Return where each lane's answer first departs from the reference lane's, for those that do."""
    found = {lane["key"]: first_difference(lane["tokens"], _reference(lanes)["tokens"]) for lane in lanes}
    return {key: position for key, position in found.items() if position is not None}


def _outputs(trace: Trace, divergences: dict[str, int]) -> str:
    """Say whether the lanes wrote the same text and, if not, whether that is to be expected."""
    lanes = trace["lanes"]
    settings = trace["settings"]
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
        notes.append(_why_outputs_differ(trace["model"]["dtype"]))
    return " ".join(notes)


def _why_outputs_differ(dtype: str) -> str:
    if dtype == "float32":
        return "In float32 that takes a near-exact tie between two tokens, or else a fault."
    if dtype == "int8":
        return "In int8 every lane computes the same bits, so that is a fault."
    return f"That is normal in {dtype}: calls of different sizes round differently, and a near tie can fall either way."
