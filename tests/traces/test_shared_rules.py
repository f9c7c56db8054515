"""Three rules exist in Python and in the browser. tests/js/shared-rules.test.js reads the same fixture."""

import json

import torch

from decoding import collect
from decoding.core.rows import Rows, visibility
from decoding.traces.verdict import places
from tests.conftest import DATA

SHARED = json.loads((DATA / "shared-rules.json").read_text())


def mask_of(call):
    rows = Rows()
    for segment in call["segments"]:
        tokens, sees = segment["tokens"], segment["sees"]
        rows.add(segment["role"], tokens, tokens, sees=sees, within=segment["within"], parents=segment.get("parents"))
    sees, starts, ends, skips = torch.tensor([rows.sees, rows.group_starts, rows.group_ends, rows.skips])
    return [
        "".join(map(str, row)) for row in visibility(sees, starts, ends, torch.arange(len(rows)), skips).int().tolist()
    ]


def test_events_make_the_same_trace():
    assert collect(json.loads(json.dumps(SHARED["events"]))) == SHARED["trace"]


def test_calls_have_the_same_masks():
    assert [mask_of(case["call"]) for case in SHARED["masks"]] == [case["mask"] for case in SHARED["masks"]]


def test_rates_get_the_same_places():
    assert [places(rates) for rates, _ in SHARED["places"]] == [wanted for _, wanted in SHARED["places"]]
