"""The figures of the lessons and the Lab come from the real layouts, schedules and acceptance rule, by way of these."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from decoding import limits
from decoding.core.acceptance import Draft
from decoding.core.rejection import judge
from decoding.core.rows import Rows
from decoding.core.sampling import Sampling, draw
from decoding.core.settings import LaneSettings
from decoding.errors import unknown_name
from decoding.files import Json
from decoding.layouts import AdaptedLayout, AlignedLayout, BlockLayout
from decoding.lessons.simulation import Guess, drafter_of_quality, simulated_model
from decoding.races.runner import Runner
from decoding.races.settings import RaceOptions
from decoding.schedules import SCHEDULES, schedule_named
from decoding.traces.lanes import schedule_colours
from decoding.traces.recorder import Recorder, describe_rows
from decoding.traces.schema import Step

LAYOUTS = {layout.name: layout(mask_id=1) for layout in (BlockLayout, AlignedLayout, AdaptedLayout)}
EXAMPLE_PREFIX = 20
EXAMPLE_WORDS = ["cat", "sat", "on", "a", "warm", "mat", "and", "slept", "until", "the", "sun", "set", "on", "the"]
SECOND_GUESSES = {"sat": "lay", "on": "in"}  # A tree's second guess at a position gets these words.


def mask_choices() -> list[Json]:
    """List the schedules whose attention masks can be drawn. A draft model's lane has the same as Lookup."""
    names = [name for name, schedule in SCHEDULES.items() if not (schedule.needs_any_order or name == "draft")]
    colours = schedule_colours(names)
    return [{"name": name, "title": SCHEDULES[name].title, "colour": colours[name]} for name in names]


def mask_examples(layout: str, name: str, width: object, draft_length: object) -> list[Json]:
    """Return the calls of one steady iteration, as a trace would hold them, with a word or a blank for each row."""
    if layout not in LAYOUTS:
        raise unknown_name("layout", layout, LAYOUTS)
    schedule = schedule_named(name)
    checked_width = limits.whole_number("width", width, 1, limits.MAX_WIDTH)
    if schedule.needs_left_to_right and LAYOUTS[layout].any_order:
        return []
    drafted = limits.whole_number("The draft length", draft_length, 0, checked_width)
    settings = LaneSettings(name, 0 if schedule.kind == "plain" else checked_width, 1, Sampling(), max_rows=64)
    plans = schedule.iteration_plans(LAYOUTS[layout], settings, drafted, EXAMPLE_PREFIX)
    return [_example_call(plan.rows) for plan in plans]


def _example_call(rows: Rows) -> Json:
    words, taken = [], set()
    for token, position in zip(rows.tokens, rows.positions, strict=True):
        word = EXAMPLE_WORDS[(position - EXAMPLE_PREFIX) % len(EXAMPLE_WORDS)]
        if position in taken:
            word = SECOND_GUESSES.get(word, word)
        taken.add(position)
        words.append("▢" if token else word)  # Every real token of an example is 0.
    return {"cached": EXAMPLE_PREFIX, "rows": len(rows), "segments": describe_rows(rows), "words": words}


# Figure 2 uses a toy language. The verifier knows which word follows which, and the drafter guesses by position.
NEXT_WORD = {
    "The": "cat", "cat": "sat", "sat": "on", "on": "a", "a": "warm", "warm": "mat", "mat": "today",
    "today": "too", "too": "The", "dog": "ran", "ran": "to", "to": "a", "in": "a", "red": "rug", "rug": "today",
}  # fmt: skip
DRAFTERS_GUESSES = ["The", "cat", "ran", "to", "a", "warm", "mat", "today", "too", "The"]
TOY_WORDS = list(NEXT_WORD)
TOY_SPELLINGS = [f" {word}" for word in TOY_WORDS]
TOY_WIDTH = 4
TOY_CHOICES = [["dog", "ran", "sat", "too"], ["a", "in", "on", "to"], ["a", "mat", "red", "warm"]]


def iterations_by_hand() -> Json:
    """Return the iterations for every draft that the learner can choose, so that the lesson needs no server."""
    drafts = [draft for length in range(TOY_WIDTH) for draft in product(*TOY_CHOICES[:length])]
    return {
        "steps": {" ".join(draft): iteration_by_hand(draft) for draft in drafts},
        "vocabulary": {str(token): word for token, word in enumerate([*TOY_SPELLINGS, "▢"])},
        "choices": TOY_CHOICES,
        "prompt_length": 1,
    }


def iteration_by_hand(draft_words: Sequence[str]) -> list[Step | None]:
    """Run one real Packed-SS iteration on this draft after "The cat", and the next one. Return both steps."""

    def verify(token: int, position: int) -> Guess:
        return TOY_WORDS.index(NEXT_WORD[TOY_WORDS[token]]), 0.9

    def propose(seen: int, position: int) -> Guess:
        return TOY_WORDS.index(DRAFTERS_GUESSES[position]), 0.6

    model = simulated_model(TOY_SPELLINGS, verify, propose)
    with Runner(model, [TOY_WORDS.index("The")], LaneSettings("packed", TOY_WIDTH, 16, Sampling())) as runner:
        lane = runner.lane
        lane.step(Draft())
        tokens = [TOY_WORDS.index(word) for word in draft_words]
        draft = Draft(list(lane.unresolved[: len(tokens)]), tokens)
        steps = []
        for _ in range(2):
            call = lane.forward(draft, [lane.branch_ahead()], TOY_WIDTH)
            lane.verify(call)
            lane.commit(call)
            draft = lane.next_draft(call)
            steps.append(Recorder(lane, "speculative").record(call, 0.0))
    return steps


SAMPLING_WORDS = ["tea", "coffee", "milk", "juice"]
SAMPLING_TARGET = [0.5, 0.3, 0.15, 0.05]
NEWER_Q = [0.45, 0.3, 0.15, 0.1]
STORED_QS = {"very stale": [0.1, 0.15, 0.25, 0.5], "a little stale": [0.3, 0.25, 0.25, 0.2], "fresh": NEWER_Q}


def sampling_trials(draws: int = 6000) -> Json:
    """Draw tokens from a stored q, and judge each against that q and, wrongly, against a newer one.

    Each trial is [draft token, the uniform draw, what the right test emits, what the wrong test emits].
    """
    rng = np.random.default_rng(0)
    p = torch.tensor([SAMPLING_TARGET])
    cases = []
    for name, stored in STORED_QS.items():
        trials = []
        for uniforms in torch.from_numpy(rng.random((draws, 3))):
            token = draw(torch.tensor([stored]), uniforms[:1])
            verdicts = [judge(p, torch.tensor([q]), token, uniforms[1:]) for q in (stored, NEWER_Q)]
            emitted = [int(token if accepted else own) for accepted, own in verdicts]
            trials.append([int(token), round(float(uniforms[1]), 3), *emitted])
        cases.append({"name": name, "q": stored, "trials": trials})
    return {"words": SAMPLING_WORDS, "p": SAMPLING_TARGET, "newer_q": NEWER_Q, "cases": cases}


SIMULATED_QUALITIES = (0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.96, 0.98)
SIMULATED_WIDTHS = (1, 2, 3, 4, 5, 7, 11, 15, 23, 31)


def simulated_costs(quality: float, tokens: int = 1500, widths: Sequence[int] = SIMULATED_WIDTHS) -> Json:
    """Return each schedule's [calls, rows] a token, at each width. Any tau and delta then give a throughput."""
    model = drafter_of_quality(quality, tokens)

    def cost(schedule: str, width: int) -> list[float]:
        # A schedule with a budget gets the rows that Packed-SS uses at this width.
        options = RaceOptions([schedule], width, tokens, max_rows=2 * (width + 1))
        with Runner(model, [0], options.lanes(model.profile)[0]) as runner:
            list(runner)
        return [round(total / tokens, 4) for total in (len(runner.rows), sum(runner.rows))]

    costs = {"ar": [cost("ar", 1)] * len(widths)}
    for name in ("linear", "quadratic", "packed", "tree"):
        costs[name] = [cost(name, width) for width in widths]
    return costs
