"""These rules exist in Python and in the browser. tests/js/shared-rules.test.js reads the same fixture."""

import json
from copy import deepcopy

import pytest
import torch

from decoding import InputError, collect, limits
from decoding.core.rows import Rows, visibility
from decoding.traces.reader import parse_trace
from decoding.traces.schema import NEWEST_FORMAT
from decoding.traces.verdict import places, verdict, winners
from tests.conftest import DATA

SHARED = json.loads((DATA / "shared-rules.json").read_text(encoding="utf-8"))


def mask_of(call):
    rows = Rows()
    for segment in call["segments"]:
        tokens, sees = segment["tokens"], segment["sees"]
        rows.add(segment["role"], tokens, tokens, sees=sees, within=segment["within"], parents=segment.get("parents"))
    sees, starts, ends, skips = torch.tensor([rows.sees, rows.group_starts, rows.group_ends, rows.skips])
    mask = visibility(sees, starts, ends, torch.arange(len(rows)), skips)
    return ["".join(map(str, row)) for row in mask.int().tolist()]


def test_events_make_the_same_trace():
    assert collect(json.loads(json.dumps(SHARED["events"]))) == SHARED["trace"]


def test_calls_have_the_same_masks():
    assert [mask_of(case["call"]) for case in SHARED["masks"]] == [case["mask"] for case in SHARED["masks"]]


def test_rates_get_the_same_places():
    assert [places(rates) for rates, _ in SHARED["places"]] == [wanted for _, wanted in SHARED["places"]]


def test_a_step_without_a_count_of_tuned_calls_keeps_the_last_one():
    start, step = deepcopy(SHARED["events"][:2])
    del step["tuned_calls"]
    assert collect([start, step])["lanes"][step["lane"]]["tuned_calls"] == 0


@pytest.mark.parametrize("case", SHARED["verdicts"], ids=lambda case: case["about"])
def test_races_get_the_same_verdict(case):
    lanes = [lane | {"stop_reason": "eos"} for lane in case["lanes"]]
    found = verdict(SHARED["trace"] | {"lanes": lanes})
    assert (found["fair"], found["headline"]) == (case["fair"], case["headline"])
    if case["fair"]:
        assert [lane["key"] for lane in winners(lanes)] == case["winners"]
        assert found["winner"] == case["winners"][0]
    else:
        assert found["winner"] is None


def changed(trace, changes):
    """Return a copy of a trace with a new value at each dotted path."""
    trace = deepcopy(trace)
    for path, value in changes.items():
        *outer, last = (int(key) if key.isdigit() else key for key in path.split("."))
        holder = trace
        for key in outer:
            holder = holder[key]
        holder[last] = value
    return trace


def test_the_fixture_has_the_readers_limits():
    assert SHARED["limits"] == {"newestFormat": NEWEST_FORMAT, "mostRows": limits.MAX_ROWS + limits.MAX_WIDTH}


@pytest.mark.parametrize("case", SHARED["damage"], ids=lambda case: case.get("cause", case["place"]))
def test_damage_is_found_at_the_same_place(case):
    with pytest.raises(InputError) as refusal:
        parse_trace(json.dumps(changed(SHARED["trace"], case["set"])).encode())
    assert f"damaged at {case['place']}:" in str(refusal.value)
    assert case.get("cause", "") in str(refusal.value)
