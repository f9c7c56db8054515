"""Check what a verdict says. tests/traces/test_shared_rules.py has more cases of who wins."""

import pytest

from decoding import collect, race
from decoding.traces.lanes import describe_lanes
from decoding.traces.verdict import ran_alike, verdict
from tests.scripted import certain, scripted


def judged(*lanes, dtype="float32", stop_reason="eos"):
    """Return the verdict of a race whose lanes are each (schedule, tokens, NFE, seconds)."""
    keys = ("schedule", "tokens", "nfe", "seconds")
    descriptions = describe_lanes([(lane[0], None) for lane in lanes])
    return verdict(
        {
            "lanes": [
                dict(zip(keys, lane, strict=True)) | description | {"stop_reason": stop_reason}
                for lane, description in zip(lanes, descriptions, strict=True)
            ],
            "settings": {"temperature": 0, "order": "ltr", "max_new_tokens": 4},
            "model": {"name": "m", "hardware": "A100", "dtype": dtype, "mode": "eager"},
        }
    )


def test_a_verdict_splits_the_win_and_explains_a_bf16_divergence():
    found = judged(("ar", [1, 2, 3, 4], 4, 0.4), ("packed", [1, 2, 9, 4], 1, 0.2), dtype="bfloat16")
    assert found["headline"] == "Packed-SS won at 20 tokens/s, 2.00× plain decoding."
    assert "4.00 against 1.00 tokens per NFE, at 200.0 against 100.0 ms per NFE" in found["reasons"][0]
    assert found["divergences"] == {"packed": 2}
    assert "normal in bfloat16" in found["outputs"]


def test_ties_name_every_lane_and_the_cap_is_mentioned():
    lanes = [(name, [1, 2, 3, 4], 2, 0.2 + i / 1000) for i, name in enumerate(["linear", "quadratic", "packed"])]
    found = judged(("ar", [1, 2, 3, 4], 4, 0.4), *lanes, stop_reason="length")
    assert found["headline"] == "Linear-SS, Quadratic-SS and Packed-SS tied, at about 20 tokens/s."
    assert found["reasons"][-1] == "Fewest model calls: Linear-SS, Quadratic-SS and Packed-SS, with 2."
    assert "cut off at the cap of 4 new tokens" in found["ending"]


@pytest.mark.parametrize(
    ("counts", "alike"),
    [([(9, 0), (4, 0)], True), ([(9, 8), (1, 0)], True), ([(9, 9), (4, 4)], True), ([(9, 8), (4, 0)], False),
     ([(9, 8), (4, 2)], False)],
)  # fmt: skip
def test_only_the_prompts_call_may_leave_the_fast_path(counts, alike):
    assert ran_alike(counts) is alike


def test_a_correction_records_the_rank_that_the_drafter_gave_it():
    model = scripted("block", lambda *_: certain(1), lambda *_: certain(2, 3) + certain(3, 2) + certain(1, 1))
    for lane in collect(race(model, [0], ["linear", "quadratic", "packed"], 3, 9))["lanes"]:
        corrections = [t for step in lane["steps"] for t in step["emitted"] if t["origin"] == "correction"]
        assert {token["rank"] for token in corrections} == {3}
