"""This module measures the paper's Assumption 3.1, that a longer prefix never spoils a guess that was right."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from decoding.core.acceptance import Draft
from decoding.core.conversation import last_turn
from decoding.files import Json
from decoding.models.model import Model
from decoding.races.racing import RacePlan
from decoding.races.runner import Runner

DRAFTING_SHARE, LANE_SHARE = 0.6, 0.2
"""Of the progress bar, drafting from every prefix takes the first share, and each of the two lanes the second."""


def measure_monotonicity(model: Model, plan: RacePlan) -> Generator[Json, None, None]:
    """Draft from every prefix of the answer to `plan`, which has one greedy Packed-SS lane.

    It yields progress after each call or two, and then the result. `right[c][j]` says whether the draft made from c
    verified tokens has token c + j right. `paths` holds each schedule's verified length after every call.
    """
    (settings,) = plan.lanes
    drafts: list[list[int]] = []
    with Runner(model, plan.encoded.ids, settings) as runner:
        lane, layout = runner.lane, model.layout
        if layout.any_order:
            lane.step(None)
        while not lane.finished:
            if lane.output.tokens or layout.any_order or layout.drafts_from_prompt:
                drafting = lane.propose()
                lane.step(Draft())
            else:  # A block model's first draft comes with the prompt.
                drafting = lane.forward(Draft(), [lane.branch_ahead()])
                lane.verify(drafting)
                lane.commit(drafting)
            drafts.append(drafting.outcome.proposal.tokens)
            yield {"event": "progress", "fraction": DRAFTING_SHARE * len(drafts) / settings.max_new_tokens}
        tokens = lane.output.in_order()
    paths: dict[str, list[int]] = {"linear": [], "packed": []}
    for number, (schedule, path) in enumerate(paths.items()):
        with Runner(model, plan.encoded.ids, replace(settings, schedule=schedule)) as runner:
            for _ in runner:
                path.append(len(runner.lane.output.tokens))
                lanes_done = number + path[-1] / len(tokens)
                yield {"event": "progress", "fraction": DRAFTING_SHARE + LANE_SHARE * lanes_done}
    right = []
    for prefix, draft in enumerate(drafts):
        right.append([int(guess == token) for guess, token in zip(draft, tokens[prefix:], strict=False)])
    yield {
        "event": "result",
        "result": {
            "prompt": plan.prompt and last_turn(plan.prompt),
            "model": model.name,
            "unknown_words": plan.encoded.unknown_words,
            "width": settings.width,
            "tokens": [model.tokenizer.token_bytes(token).decode(errors="backslashreplace") for token in tokens],
            "right": right,
            "violations": violations(right),
            "paths": paths,
        },
    }


def violations(right: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """Return each (prefix length, position) that is drafted wrongly although a shorter prefix had it right."""
    once_right: set[int] = set()
    found = []
    for prefix, row in enumerate(right):
        found += [(prefix, prefix + j) for j, correct in enumerate(row) if not correct and prefix + j in once_right]
        once_right |= {prefix + j for j, correct in enumerate(row) if correct}
    return found
