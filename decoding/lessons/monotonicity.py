"""Assumption 3.1, measured: which positions the drafter gets right from which prefix lengths."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from decoding.core.acceptance import Draft
from decoding.core.conversation import last_turn
from decoding.files import Json
from decoding.models.model import Model
from decoding.races.racing import RacePlan
from decoding.races.runner import Runner


def measure_monotonicity(model: Model, plan: RacePlan) -> Generator[Json, None, None]:
    """For the one greedy Packed-SS lane of `plan`. Yields progress after each call or two, then the result.

    `right[c][j]` says whether the draft made from c verified tokens has token c + j right. `paths` holds each
    schedule's verified length after every call.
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
            else:  # a block model's first draft comes with the prompt
                drafting = lane.forward(Draft(), [lane.branch_ahead()])
                lane.verify(drafting)
                lane.commit(drafting)
            drafts.append(drafting.outcome.proposal.tokens)
            yield {"event": "progress", "fraction": 0.6 * len(drafts) / settings.max_new_tokens}
        tokens = lane.output.in_order()
    paths: dict[str, list[int]] = {"linear": [], "packed": []}
    for number, (schedule, path) in enumerate(paths.items()):
        with Runner(model, plan.encoded.ids, replace(settings, schedule=schedule)) as runner:
            for _ in runner:
                path.append(len(runner.lane.output.tokens))
                yield {"event": "progress", "fraction": 0.6 + 0.2 * (number + path[-1] / len(tokens))}
    right = [[int(a == b) for a, b in zip(draft, tokens[c:], strict=False)] for c, draft in enumerate(drafts)]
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
    """Each (prefix length, position) that is drafted wrongly although a shorter prefix had that position right."""
    once_right: set[int] = set()
    found = []
    for prefix, row in enumerate(right):
        found += [(prefix, prefix + j) for j, correct in enumerate(row) if not correct and prefix + j in once_right]
        once_right |= {prefix + j for j, correct in enumerate(row) if correct}
    return found
