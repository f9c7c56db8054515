"""What a schedule's steady iteration looks like, without a model: for sizing caches and graphs, and for teaching."""

from decoding.core.acceptance import Draft
from decoding.engines.engine import Shape
from decoding.layouts import Layout, Plan, Request
from decoding.races.settings import LaneSettings
from decoding.schedules.branched import spend_rows

EXAMPLE_CONFIDENCE = (0.99, 0.99, 0.55, 0.99)


def iteration_plans(layout: Layout, settings: LaneSettings, draft_length: int, cached: int = 1) -> list[Plan]:
    """The calls of one iteration. Linear-SS, and Quadratic-SS outside a window, always hold a full draft."""
    width = settings.width
    slots = range(cached + 1, cached + 1 + (max(width, 1) if layout.any_order else 2 * width + 1))
    pending, draft, lone = [(cached, 0)], [0] * draft_length, [layout.lone_branch(width)]
    match settings.schedule:
        case "ar" if not width:
            requests = [Request(pending, slots, [])]
        case "ar" | "native":
            requests = [Request([(cached, 0)] * (width if settings.schedule == "native" else 1), slots, None, lone)]
        case "linear":
            verifying = Request([] if layout.any_order else pending, slots, [0] * width)
            requests = [Request(pending, slots, None, lone), verifying]
        case "packed":
            requests = [Request(pending, slots, draft, lone, width)]
        case "quadratic":
            draft = draft if layout.any_order else [0] * width
            requests = [Request(pending, slots, draft, layout.every_branch(width, len(draft)), width)]
        case _:
            assert settings.max_rows is not None
            best = list(EXAMPLE_CONFIDENCE * width)[:draft_length]
            example = Draft(confidence=best, runner_up=[min(value, 1 - value) for value in best])
            verified, branches = spend_rows(layout, example, width, len(slots), settings.max_rows - 1, 0.8)
            requests = [Request(pending, slots, draft[:verified], branches)]
    return [layout.plan(request) for request in requests]


def largest_shapes(layout: Layout, settings: LaneSettings) -> list[Shape]:
    """Bounds on each kind of call after the first."""
    if settings.max_rows is not None:
        plain = min(settings.max_rows, 1 + layout.verifier_rows(settings.width))
        return [Shape(settings.max_rows, plain, settings.max_rows - 1)]
    calls = [plan.rows for plan in iteration_plans(layout, settings, settings.width)]
    return [Shape(len(rows), rows.draft_from, len(rows) - rows.draft_from) for rows in calls]
