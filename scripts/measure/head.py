"""Measure what a sequential head adds: tokens a call, and guesses that repeat their neighbour. Nothing is timed.

    python -m scripts.measure.head MODEL PROMPTS_FILE HOW_MANY NEW_TOKENS WIDTH

The paper's three schedules race in int8 at one width, with the head and then with the same masks alone.
"""

import sys
from itertools import pairwise
from pathlib import Path

import decoding
from decoding.races.settings import PAPER_SCHEDULES


def describe(model: decoding.Model, prompts: list[str], schedule: str, width: int, new_tokens: int) -> str:
    lanes = [decoding.collect(decoding.race(model, p, [schedule], width, new_tokens))["lanes"][0] for p in prompts]
    proposals = [each["cells"] for lane in lanes for step in lane["steps"] for each in step["branches"]]
    repeats = [first["id"] == second["id"] for cells in proposals for first, second in pairwise(cells)]
    pace = sum(len(lane["tokens"]) for lane in lanes) / sum(lane["nfe"] for lane in lanes)
    return f"{pace:.2f} tokens a call, and {sum(repeats) / max(1, len(repeats)):.1%} of guesses repeat their neighbour"


def main(name: str, file: str, how_many: str, new_tokens: str, width: str) -> None:
    model = decoding.load(name, dtype="int8")
    prompts = Path(file).read_text(encoding="utf-8").splitlines()[: int(how_many)]
    for label, head in (("with the head", model.engine.head), ("without it", None)):
        model.engine.head = head
        for schedule in PAPER_SCHEDULES:
            print(f"{schedule}, {label}: {describe(model, prompts, schedule, int(width), int(new_tokens))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
