"""These types define a trace, for mypy, for the reader and for the browser. Whatever passes them can be drawn.

docs/formats.md says what each key means. The browser's types and the static site's JSON Schema are generated from this
file. The `_consistent` checks cannot be, so assets/js/trace/reader.js repeats them, and tests/data/shared-rules.json
tests both.
"""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # Before Python 3.12, pydantic needs this one.

from decoding import limits
from decoding.core.conversation import Message
from decoding.core.rows import Role, Within
from decoding.core.schedule import Colour, Kind
from decoding.core.settings import Order
from decoding.errors import InputError
from decoding.limits import Count, Label, Seconds, Text
from decoding.models.model import ModelNotes

NEWEST_FORMAT = 3
CLOCK_TOLERANCE = 1e-6
"""A call's clock is stored rounded, so it may differ from its lane's by this many seconds."""

Position = Annotated[int, Field(ge=0, le=limits.MAX_NEW_TOKENS)]
Probability = Annotated[float, Field(ge=0, le=1.001)]
Parent = Annotated[int, Field(ge=-1, le=limits.MAX_ROWS)]
"""A parent is the index of an earlier entry in the same list, or -1 for the verified text."""
Width = Annotated[int, Field(ge=1, le=limits.MAX_WIDTH)]
Spellings = dict[Label, Label | Annotated[list[Annotated[int, Field(ge=0, le=255)]], Field(max_length=1000)]]
"""This maps a token's id to its text, or to its bytes if it is only part of a character."""
CallKind = Literal["prefill", "draft", "verify", "both"]
Origin = Literal["draft", "correction", "bonus", "fill", "plain", "unverified"]
StopReason = Literal["eos", "length"]
strict = with_config(ConfigDict(strict=True, allow_inf_nan=False))


@strict
class SegmentTrace(TypedDict):
    """A segment is a run of a call's rows that have one role, with their part of the attention mask."""

    role: Role
    tokens: Annotated[list[Count], Field(min_length=1)]
    positions: Count | list[Count]
    sees: Count | list[Count]
    within: Within
    parents: NotRequired[list[Parent]]


@strict
class DraftCallTrace(TypedDict):
    """This is one call of the draft model, with the seconds that it took."""

    rows: Count
    took: Seconds


@strict
class CallTrace(TypedDict):
    """This is one call of the main model. `seconds` is the lane's clock when the call ended."""

    kind: CallKind
    seconds: Seconds
    cached: Count
    rows: Count
    segments: Annotated[list[SegmentTrace], Field(min_length=1)]
    planning: NotRequired[Seconds]
    draft_calls: NotRequired[Annotated[list[DraftCallTrace], Field(max_length=limits.MAX_DRAFT_CALLS)]]


def _parents_come_first(parents: list[int]) -> bool:
    return all(parent < node for node, parent in enumerate(parents))


def _consistent_call(call: CallTrace) -> CallTrace:
    for segment in call["segments"]:
        for values in (segment["positions"], segment["sees"]):
            if isinstance(values, list) and len(values) != len(segment["tokens"]):
                raise ValueError("a segment's lists differ in length")
        if not _parents_come_first(segment.get("parents", [])):
            raise ValueError("a row of a tree comes before its parent")
    if call["rows"] != sum(len(segment["tokens"]) for segment in call["segments"]):
        raise ValueError("its row count is not that of its segments")
    first = call["segments"][0]
    prompt_rows = len(first["tokens"]) if first["role"] == "prompt" else 0
    if call["rows"] - prompt_rows > limits.MAX_ROWS + limits.MAX_WIDTH:
        raise ValueError("it has more rows than any call can")
    return call


@strict
class Cell(TypedDict):
    """A cell is a token at a position, with the verifier's p, the drafter's q and the acceptance draw u."""

    position: Position
    id: Count
    p: NotRequired[Probability]
    q: NotRequired[Probability]
    u: NotRequired[Probability]
    source: NotRequired[Label]


@strict
class TreeNode(Cell):
    parent: Parent


Cells = Annotated[list[Cell], Field(max_length=limits.MAX_WIDTH + 1)]


@strict
class BranchTrace(TypedDict):
    """A branch is a group of masks that drafted from the verified text and the first `after` draft tokens."""

    after: Annotated[int, Field(ge=0, le=limits.MAX_WIDTH)]
    chosen: bool
    cells: Cells


@strict
class Emitted(TypedDict):
    """This token was added to the answer. A correction has the `rank` that the drafter had given it."""

    position: Position
    id: Count
    origin: Origin
    rank: NotRequired[Count]


@strict
class Step(TypedDict):
    """A step is one iteration of a lane: its calls, the draft that it verified, and the tokens that it added."""

    calls: Annotated[
        list[Annotated[CallTrace, AfterValidator(_consistent_call)]],
        Field(min_length=1, max_length=limits.MAX_IDLE_CALLS + 1),
    ]
    draft: Cells
    verifier: Cells
    branches: Annotated[list[BranchTrace], Field(max_length=limits.MAX_WIDTH + 1)]
    accepted: Annotated[int, Field(ge=0, le=limits.MAX_WIDTH)]
    emitted: Annotated[list[Emitted], Field(max_length=limits.MAX_WIDTH + 1)]
    kept: Annotated[list[Position], Field(max_length=limits.MAX_WIDTH)]
    end: Position
    own_draft: NotRequired[bool]
    tree: NotRequired[Annotated[list[TreeNode], Field(max_length=limits.MAX_ROWS)]]
    path: NotRequired[list[Count]]


def shown_tokens(step: Step) -> set[int]:
    """Return the id of every token that a view of this step can show."""
    cells = [
        *step["draft"],
        *step["verifier"],
        *step.get("tree", []),
        *(cell for branch in step["branches"] for cell in branch["cells"]),
    ]
    return {cell["id"] for cell in cells} | {token["id"] for token in step["emitted"]}


@strict
class LaneDescription(TypedDict):
    key: Label
    label: Label
    tagline: Label
    colour: Colour
    kind: Kind


CallsByRows = list[Annotated[list[Count], Field(min_length=2, max_length=2)]]
"""Each pair is a number of rows, and how many calls had that many."""


@strict
class AfterPrompt(TypedDict):
    """This sums up a lane's work after its first call, which is what a projection replays."""

    tokens: Count
    calls: CallsByRows
    draft_calls: CallsByRows
    planning: Seconds


@strict
class RunDetails(TypedDict):
    """A race's lane and a benchmark's response both hold these fields of `Run`. Earlier releases wrote none."""

    draft_calls: NotRequired[Count]
    draft_seconds: NotRequired[Seconds]
    first_token_seconds: NotRequired[Seconds | None]
    planning_seconds: NotRequired[Seconds]
    drafted: NotRequired[Count]
    accepted: NotRequired[Count]
    reached: NotRequired[list[Count]]
    passed: NotRequired[list[Count]]
    busy: NotRequired[bool]
    after_prompt: NotRequired[AfterPrompt | None]


@strict
class LaneResult(RunDetails):
    tokens: list[Count]
    text: Text
    nfe: Count
    tuned_calls: NotRequired[Count]
    seconds: Seconds
    model_seconds: NotRequired[Seconds]
    rows: NotRequired[list[Count]]
    stop_reason: StopReason | None


@strict
class LaneTrace(LaneDescription, LaneResult):
    schedule: Label
    width: Width | None
    max_rows: Count | None
    steps: list[Step]


def _consistent_lane(lane: LaneTrace) -> LaneTrace:
    clock = [call["seconds"] for step in lane["steps"] for call in step["calls"]]
    if len(clock) != lane["nfe"]:
        raise ValueError("its NFE is not the number of its calls")
    if clock != sorted(clock) or (clock and abs(clock[-1] - lane["seconds"]) > CLOCK_TOLERANCE):
        raise ValueError("its clock does not match its calls")
    if any(step["accepted"] > len(step["draft"]) for step in lane["steps"]):
        raise ValueError("a step accepts more tokens than it drafted")
    for step in lane["steps"]:
        if not _parents_come_first([node["parent"] for node in step.get("tree", [])]):
            raise ValueError("a node of a tree comes before its parent")
    emitted = {token["position"]: token["id"] for step in lane["steps"] for token in step["emitted"]}
    if lane["stop_reason"]:
        if not clock or lane["seconds"] < 1e-9:
            raise ValueError("it finished without a call")
        if lane["tokens"] != [emitted.get(position) for position in range(lane["steps"][-1]["end"])]:
            raise ValueError("its tokens are not those that its steps emitted")
    return lane


@strict
class Settings(TypedDict):
    temperature: Annotated[float, Field(ge=0, le=limits.MAX_TEMPERATURE)]
    top_k: Count | None
    top_p: Probability | None
    seed: Annotated[int, Field(ge=0, le=limits.MAX_SEED)]
    max_new_tokens: Position
    order: Order


class Verdict(TypedDict):
    """The verdict is a finished race's result in words. After a tie, `winner` is the fastest of the tied lanes."""

    winner: str | None
    fair: bool
    headline: str
    reasons: list[str]
    outputs: str
    ending: str
    divergences: dict[str, int]
    setup: str
    looping: NotRequired[list[str]]
    busy: NotRequired[bool]


@strict
class Trace(TypedDict):
    format: Literal[1, 2, 3]
    recorded: Label
    prompt: Text | list[Count]
    messages: NotRequired[list[Message]]
    raw: NotRequired[bool]
    chat_template_kwargs: NotRequired[dict[str, Any]]
    left_out: NotRequired[list[Text]]
    model_input: NotRequired[Text]
    prompt_length: Count
    unknown_words: list[Text]
    model: ModelNotes
    settings: Settings
    vocabulary: Spellings
    lanes: Annotated[
        list[Annotated[LaneTrace, AfterValidator(_consistent_lane)]], Field(min_length=1, max_length=limits.MAX_LANES)
    ]
    verdict: Verdict | None
    cut_short: NotRequired[Label]


def _consistent_trace(trace: Trace) -> Trace:
    lanes = trace["lanes"]
    if len({lane["key"] for lane in lanes}) < len(lanes):
        raise ValueError("two of its lanes have the same key")
    for lane in lanes:
        for step in lane["steps"]:
            if missing := [token for token in shown_tokens(step) if str(token) not in trace["vocabulary"]]:
                raise ValueError(f"token {min(missing)} is not in its vocabulary")
    return trace


TRACE_SCHEMA: TypeAdapter[Trace] = TypeAdapter(Annotated[Trace, AfterValidator(_consistent_trace)])


def require_trace(trace: object, caller: str) -> None:
    """Raise `InputError` unless the public function named `caller` was given a trace."""
    if not isinstance(trace, dict) or "lanes" not in trace:
        raise InputError(f"{caller} needs a trace, from decoding.collect(decoding.race(...)) or decoding.read_trace().")
