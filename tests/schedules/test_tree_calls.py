"""Pin every row that Packed-Tree and Lookup send, so that a change which is meant to move no call moves none.

After a change that is meant to, run this file with Python to write the pins again.
"""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product

import pytest
from safetensors.numpy import load_file

from decoding import collect, race
from decoding.core.cost import FLAT, CostCurve
from decoding.schedules.tree.guide import Guide
from tests.conftest import DATA
from tests.scripted import moody

PINS = DATA / "tree-calls.json"
CURVES = {
    "free rows": FLAT,
    "priced planning": replace(FLAT, planning=0.035),
    "dear rows": CostCurve(((1, 1.0), (6, 1.12), (7, 1.38), (64, 9.0)), drafting=0.1),
}
CASES = [
    ", ".join(case)
    for case in product(["tree", "lookup"], ["block", "adapted"], CURVES, ["general", "own"], ["greedy", "sampled"])
    if case[0] == "tree" or case[3] == "general"
]


def own_guide():
    """Return a guide that was fitted for SmolLM2, with the phrases of one scripted answer."""
    guide = Guide.from_arrays(load_file(DATA / "own-guide.safetensors"))
    text, counts = [0, *[1, 2, 3, 1, 2, 4, 1, 2, 3, 5, 0, 0, 1] * 2], defaultdict(Counter)
    for end, length in product(range(1, len(text)), (1, 2, 3)):
        if length <= end:
            counts[tuple(text[end - length : end])][text[end]] += 1
    telling = {phrase: after for phrase, after in counts.items() if len(phrase) == 1 or after.total() > 1}
    return replace(guide, phrases={phrase: (n.total(), dict(n.most_common(3))) for phrase, n in telling.items()})


def calls(case):
    schedule, layout, curve, guide, sampling = case.split(", ")
    model = replace(moody(layout, 5, agreement=3), guide=own_guide() if guide == "own" else None)
    model.engine.cost_curve = CURVES[curve]
    temperature = 0.8 if sampling == "sampled" else 0.0
    events = race(model, [0, 1, 2, 0, 1, 3], [schedule], 10, 60, temperature, max_rows=40)
    (lane,) = collect(events)["lanes"]
    sent = [
        [step["calls"][0]["segments"], [cell.get("source") for cell in step.get("tree", step["draft"])], step["kept"]]
        for step in lane["steps"]
    ]
    return f"{' '.join(map(str, lane['rows']))}; {hashlib.sha256(json.dumps(sent).encode()).hexdigest()[:12]}"


@pytest.mark.parametrize("case", CASES)
def test_the_calls_are_the_pinned_ones(case):
    assert calls(case) == json.loads(PINS.read_text())[case]


if __name__ == "__main__":
    PINS.write_text(json.dumps({case: calls(case) for case in CASES}, indent=1) + "\n")
