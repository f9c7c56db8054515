"""The events that a race streams, and how they add up to a trace."""

from collections.abc import Iterable
from typing import Literal, cast

from typing_extensions import TypedDict

from decoding.traces.schema import LaneResult, Spellings, Step, Trace, Verdict


class CallEvent(TypedDict):
    """A model call that completed no step."""

    event: Literal["call"]


class StartEvent(TypedDict):
    event: Literal["start"]
    trace: Trace


class StepEvent(TypedDict):
    event: Literal["step"]
    lane: int
    step: Step
    vocabulary: Spellings
    tuned_calls: int


class FinishEvent(TypedDict):
    event: Literal["finish"]
    lane: int
    result: LaneResult


class VerdictEvent(TypedDict):
    event: Literal["verdict"]
    verdict: Verdict | None


class CutEvent(TypedDict):
    """A host's time budget ended the job."""

    event: Literal["cut"]
    text: str


Event = CallEvent | StartEvent | StepEvent | FinishEvent | VerdictEvent | CutEvent


def apply_event(trace: Trace, event: Event) -> None:
    """Bring `trace` up to date. assets/js/trace/events.js does the same, and one fixture tests both."""
    if event["event"] == "start":
        trace.update(event["trace"])
    elif event["event"] == "step":
        lane, step = trace["lanes"][event["lane"]], event["step"]
        lane["steps"].append(step)
        lane["nfe"] += len(step["calls"])
        lane["seconds"] = step["calls"][-1]["seconds"]
        if "tuned_calls" in event:  # a program may have stored the events of an earlier release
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
    trace = cast(Trace, {})  # the start event fills it
    for event in events:
        apply_event(trace, event)
    return trace
