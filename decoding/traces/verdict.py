"""A finished race in plain words."""

from typing import Any

from decoding.races.settings import TITLES

Json = dict[str, Any]
TIE = 1.02  # closer than this, one run cannot tell two lanes apart


def verdict(trace: Json) -> Json | None:
    """None unless every lane finished. Lanes are ranked by tokens a second, as in the paper: lengths can differ."""
    lanes = trace["lanes"]
    if not all(lane["stop_reason"] and lane["tokens"] and lane["nfe"] and lane["seconds"] > 0 for lane in lanes):
        return None
    ranked = sorted(lanes, key=_throughput, reverse=True)
    winner = ranked[0]
    fewest = min(lanes, key=lambda lane: lane["nfe"])
    divergences = _divergences(lanes) if trace["settings"]["temperature"] == 0 else {}
    model = trace["model"]
    return {
        "winner": winner["schedule"],
        "headline": _headline(ranked),
        "reasons": [
            *(_comparison(winner, other) for other in ranked[1:]),
            *([f"Fewest model calls: {_title(fewest)}, with {fewest['nfe']}."] if len(lanes) > 1 else []),
        ],
        "outputs": _outputs(trace, divergences),
        "divergences": divergences,
        "setup": f"{model['name']} on {model['hardware']}, {model['dtype']}, {model['mode']}.",
    }


def _title(lane: Json) -> str:
    return TITLES[lane["schedule"]]


def _throughput(lane: Json) -> float:
    return float(len(lane["tokens"]) / lane["seconds"])


def _headline(ranked: list[Json]) -> str:
    winner, speed = ranked[0], f"{_throughput(ranked[0]):,.0f} tokens/s"
    if len(ranked) == 1:
        return f"{_title(winner)} ran at {speed}."
    if _throughput(winner) < TIE * _throughput(ranked[1]):
        return f"{_title(winner)} and {_title(ranked[1])} tied, at about {speed}."
    plain = next((lane for lane in ranked[1:] if lane["schedule"] == "ar"), None)
    against = f", {_throughput(winner) / _throughput(plain):.2f}× plain decoding" if plain else ""
    return f"{_title(winner)} won at {speed}{against}."


def _comparison(winner: Json, other: Json) -> str:
    """The paper's split: throughput = tokens per NFE / time per NFE."""
    yields = [len(lane["tokens"]) / lane["nfe"] for lane in (winner, other)]
    costs = [1000 * lane["seconds"] / lane["nfe"] for lane in (winner, other)]
    return (
        f"{_title(winner)} ran {_throughput(winner) / _throughput(other):.2f}× as fast as {_title(other)}: "
        f"{yields[0]:.2f} against {yields[1]:.2f} tokens per NFE, at {costs[0]:.1f} against {costs[1]:.1f} ms per NFE."
    )


def first_difference(tokens: list[int], reference: list[int]) -> int | None:
    if tokens == reference:
        return None
    pairs = enumerate(zip(tokens, reference, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(tokens), len(reference)))


def _reference(lanes: list[Json]) -> Json:
    return min(lanes, key=lambda lane: list(TITLES).index(lane["schedule"]))


def _divergences(lanes: list[Json]) -> dict[str, int]:
    found = {lane["schedule"]: first_difference(lane["tokens"], _reference(lanes)["tokens"]) for lane in lanes}
    return {schedule: position for schedule, position in found.items() if position is not None}


def _outputs(trace: Json, divergences: dict[str, int]) -> str:
    lanes, settings = trace["lanes"], trace["settings"]
    if settings["temperature"] > 0:
        return "Each lane drew its own sample, so the texts may differ. All follow the same distribution."
    notes = []
    if divergences:
        where = ", ".join(f"{TITLES[name]} at token {position + 1}" for name, position in divergences.items())
        notes.append(f"The outputs differ from {_title(_reference(lanes))}'s: {where}.")
    elif len(lanes) > 1:
        notes.append(f"The greedy outputs are identical: the same {len(lanes[0]['tokens'])} tokens in every lane.")
    if any(lane["schedule"] == "native" for lane in lanes):
        notes.append("The native decoder verifies nothing, so it is not lossless.")
    if settings["order"] == "confidence":
        notes.append(
            "Confidence order changes the output in general: what a token is conditioned on follows the order."
        )
    elif divergences.keys() - {"native"} and trace["model"]["dtype"] == "float32":
        notes.append(
            "In float32 that takes a near-exact tie between two tokens; `packed-ss check` tells it from a fault."
        )
    elif divergences.keys() - {"native"}:
        notes.append(
            f"That is normal in {trace['model']['dtype']}: calls of different sizes round differently, "
            "and a near tie can fall either way."
        )
    return " ".join(notes)
