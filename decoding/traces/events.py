"""A race streams these events, and together they add up to its trace."""

from collections.abc import Iterable
from typing import Literal, cast

from typing_extensions import TypedDict

from decoding.traces.schema import LaneResult, Spellings, Step, Trace, Verdict


class CallEvent(TypedDict):
    """A lane made a model call that completed no step."""

    event: Literal["call"]


class StartEvent(TypedDict):
    """The race began. Its trace has no steps yet."""

    event: Literal["start"]
    trace: Trace


class StepEvent(TypedDict):
    """A lane completed an iteration. `vocabulary` has only the tokens that no earlier event showed."""

    event: Literal["step"]
    lane: int
    step: Step
    vocabulary: Spellings
    tuned_calls: int


class FinishEvent(TypedDict):
    """A lane finished its answer."""

    event: Literal["finish"]
    lane: int
    result: LaneResult


class VerdictEvent(TypedDict):
    """The race ended, and this is its result in words."""

    event: Literal["verdict"]
    verdict: Verdict | None


class CutEvent(TypedDict):
    """A host's time budget ended the job."""

    event: Literal["cut"]
    text: str


Event = CallEvent | StartEvent | StepEvent | FinishEvent | VerdictEvent | CutEvent


def apply_event(trace: Trace, event: Event) -> None:
    """Update `trace` in place with one event.

    assets/js/trace/events.js is the browser's copy, and tests/data/shared-rules.json tests both.
    """
    if event["event"] == "start":
        trace.update(event["trace"])
    elif event["event"] == "step":
        lane = trace["lanes"][event["lane"]]
        step = event["step"]
        lane["steps"].append(step)
        lane["nfe"] += len(step["calls"])
        lane["seconds"] = step["calls"][-1]["seconds"]
        if "tuned_calls" in event:  # Events that were stored by an earlier release lack it.
            lane["tuned_calls"] = event["tuned_calls"]
        trace["vocabulary"].update(event["vocabulary"])
    elif event["event"] == "finish":
        finished: LaneResult = trace["lanes"][event["lane"]]
        finished.update(event["result"])
    elif event["event"] == "verdict":
        trace["verdict"] = event["verdict"]
    elif event["event"] == "cut":
        trace["cut_short"] = event["text"]


def collect(events: Iterable[Event]) -> Trace:
    """Run a race to its end and return its trace."""
    trace = cast(Trace, {})  # The start event fills it.
    for event in events:
        apply_event(trace, event)
    return trace
