"""Test Algorithm 3, Proposition C.1, and stopping when tokens arrive out of order."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decoding import InputError, collect, generate, race
from decoding.core.stopping import Output
from tests.scripted import EOS, MASK, SPECULATIVE, certain, moody, scripted

STOPS = [(EOS,), (2, 3)]


def ranked(step):
    """Return the position ids of a step's verifier masks, in their order."""
    (masks,) = [segment for segment in step["calls"][-1]["segments"] if segment["role"] == "M"]
    first = masks["positions"]
    return first if isinstance(first, list) else list(range(first, first + len(masks["tokens"])))


def serial_reference(model, prompt, cap, steps):
    """Decode a token at a time, at the positions that each iteration accepted, with Algorithm 3's rule for the end."""
    known, end = list(enumerate(prompt)), len(prompt) + cap
    for step in steps:
        order = ranked(step)
        last = max(order.index(token["position"] + len(prompt)) for token in step["emitted"])
        for position in order[: last + 1]:
            logits = np.array(model.engine.verify(tuple(known), position), np.float32)
            logits[MASK] = -np.inf
            known.append((position, int(logits.argmax())))
        text = dict(known[len(prompt) :])
        ends = [p + len(m) for p in text for m in STOPS if all(text.get(p + i) == t for i, t in enumerate(m))]
        end = min([end, *ends])
        known = [pair for pair in known if pair[0] < end]
    return [token for _, token in sorted(known)[len(prompt) :]]


@settings(max_examples=150)
@given(st.sampled_from(SPECULATIVE), st.integers(1, 8), st.integers(0, 10_000))
def test_proposition_c_1(schedule, width, seed):
    model = moody("aligned", seed, stops=STOPS)
    (lane,) = collect(race(model, [0, 1], [schedule], width, 20, order="confidence"))["lanes"]
    assert lane["tokens"] == serial_reference(model, [0, 1], 20, lane["steps"][1:])
    most = {"linear": 1 + 3 * width, "packed": 1 + 3 * width, "quadratic": (1 + width) ** 2, "branched": 64}[schedule]
    assert all(sum(call["rows"] for call in step["calls"]) <= most for step in lane["steps"][1:])


def test_an_early_eos_voids_what_followed_it_and_the_gaps_are_filled():
    sure = {2: 1.0, 3: 2.0, 4: 3.0, 5: 4.0, 6: 5.0}  # Confidence rises to the right.

    def verify(context, position):
        if position == 2:  # It is filled last, and is right only if the voided tokens are gone.
            return certain(1 if max(at for at, _ in context) == 4 else 5)
        return certain(EOS if position == 4 else 1)

    def propose(context, position):
        return certain({3: 0, 4: EOS}.get(position, 1), sure.get(position, 0.5))

    (lane,) = collect(race(scripted("aligned", verify, propose), [0], ["packed"], 6, 20, order="confidence"))["lanes"]
    assert (lane["tokens"], lane["stop_reason"]) == ([1, 1, 1, EOS], "eos")
    assert [token["position"] for step in lane["steps"] for token in step["emitted"]] == [0, 3, 2, 1]


def test_order_is_by_confidence_then_position_with_undrafted_positions_last():
    def propose(context, position):
        return certain(0, {2: 1, 3: 3, 4: 3}.get(position, 1))

    model = scripted("aligned", lambda *_: certain(1), propose)
    (lane,) = collect(race(model, [0], ["packed"], 4, 9, order="confidence"))["lanes"]
    assert [ranked(step) for step in lane["steps"][1:3]] == [[1, 2, 3, 4], [3, 4, 2, 5]]


def test_linear_orders_by_the_verifiers_previous_confidence():
    model = scripted("aligned", lambda _, position: certain(1, position), lambda _, position: certain(0, 9 - position))
    (lane,) = collect(race(model, [0], ["linear"], 4, 9, order="confidence"))["lanes"]
    assert ranked(lane["steps"][2]) == [4, 3, 2, 5]


def test_a_marker_of_several_tokens_counts_once_it_is_whole_and_the_earliest_wins():
    output = Output(0, 10, [(2, 3, 4), (EOS,)])
    output.accept([(7, EOS), (3, 4), (1, 2)])
    assert output.end == 8
    output.accept([(2, 3)])
    assert (output.end, output.finished) == (4, False)
    output.accept([(0, 1)])
    assert (output.in_order(), output.finished) == ([1, 2, 3, 4], True)


@pytest.mark.parametrize("schedule", ["ar", "native", *SPECULATIVE])
def test_the_mask_token_is_never_emitted(schedule):
    model = scripted("aligned", *[lambda *_: certain(MASK) + certain(2, 1)] * 2)
    assert generate(model, [0], schedule, 4, 6).tokens == [2] * 6


@pytest.mark.parametrize(
    ("layout", "options", "reason"),
    [
        ("block", {"order": "confidence"}, "any-order model"),
        ("adapted", {"schedule": "native"}, "any-order model"),
        ("aligned", {"order": "confidence", "temperature": 1}, "greedy decoding only"),
        ("aligned", {"schedule": "native", "temperature": 1}, "greedy decoding only"),
    ],
)
def test_what_a_model_cannot_do_is_refused_with_the_reason(layout, options, reason):
    with pytest.raises(InputError, match=reason):
        generate(moody(layout), [0], **options)


def test_the_verdict_explains_why_outputs_differ():
    model = moody("aligned", agreement=0.7)
    verdict = collect(race(model, [0], ["ar", "packed", "native"], order="confidence"))["verdict"]
    assert verdict["divergences"]
    assert "Confidence order changes the output" in verdict["outputs"]
    assert "not lossless" in verdict["outputs"]
    with pytest.raises(InputError, match="mask id"):
        generate(replace(model), [0, MASK])
