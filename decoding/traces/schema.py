"""Trace format 1, as the reader enforces it: whatever passes can be drawn."""

from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from decoding import limits

Count = Annotated[int, Field(ge=0, le=10**7)]
Position = Annotated[int, Field(ge=0, le=limits.MAX_NEW_TOKENS)]
Seconds = Annotated[float, Field(ge=0, le=1e7)]
Probability = Annotated[float, Field(ge=0, le=1.001)]
Text = Annotated[str, Field(max_length=10**6)]
Label = Annotated[str, Field(max_length=1000)]
strict = with_config(ConfigDict(strict=True, allow_inf_nan=False))


@strict
class Segment(TypedDict):
    role: Literal["prompt", "last", "draft", "padding", "proposal", "N", "O", "M", "R"]
    tokens: Annotated[list[Count], Field(min_length=1)]
    positions: Count | list[Count]
    sees: Count | list[Count]
    within: Literal["self", "causal", "block"]


@strict
class Call(TypedDict):
    kind: Literal["prefill", "draft", "verify", "both"]
    seconds: Seconds
    cached: Count
    rows: Count
    segments: Annotated[list[Segment], Field(min_length=1)]


def _consistent_call(call: Call) -> Call:
    for segment in call["segments"]:
        for values in (segment["positions"], segment["sees"]):
            if isinstance(values, list) and len(values) != len(segment["tokens"]):
                raise ValueError("a segment's lists differ in length")
    sizes = [(segment["role"] == "prompt", len(segment["tokens"])) for segment in call["segments"]]
    if call["rows"] != sum(size for _, size in sizes):
        raise ValueError("its row count is not that of its segments")
    if call["rows"] - (sizes[0][1] if sizes[0][0] else 0) > limits.MAX_ROWS + limits.MAX_WIDTH:
        raise ValueError("it has more rows than any call can")
    return call


@strict
class Cell(TypedDict):
    position: Position
    id: Count
    p: NotRequired[Probability]
    q: NotRequired[Probability]
    u: NotRequired[Probability]


Cells = Annotated[list[Cell], Field(max_length=limits.MAX_WIDTH + 1)]


@strict
class Branch(TypedDict):
    after: Annotated[int, Field(ge=0, le=limits.MAX_WIDTH)]
    chosen: bool
    cells: Cells


@strict
class Emitted(TypedDict):
    position: Position
    id: Count
    origin: Literal["draft", "correction", "bonus", "fill", "plain", "unverified"]


@strict
class Step(TypedDict):
    calls: Annotated[list[Annotated[Call, AfterValidator(_consistent_call)]], Field(min_length=1, max_length=2)]
    draft: Cells
    verifier: Cells
    branches: Annotated[list[Branch], Field(max_length=limits.MAX_WIDTH + 1)]
    accepted: Annotated[int, Field(ge=0, le=limits.MAX_WIDTH)]
    emitted: Annotated[list[Emitted], Field(max_length=limits.MAX_WIDTH + 1)]
    kept: Annotated[list[Position], Field(max_length=limits.MAX_WIDTH)]
    end: Position


@strict
class Lane(TypedDict):
    schedule: Literal["ar", "linear", "quadratic", "packed", "branched", "native"]
    width: Annotated[int, Field(ge=1, le=limits.MAX_WIDTH)] | None
    max_rows: Count | None
    tokens: list[Count]
    text: Text
    nfe: Count
    seconds: Seconds
    model_seconds: NotRequired[Seconds]
    rows: NotRequired[list[Count]]
    stop_reason: Literal["eos", "length"] | None
    steps: list[Step]


def _consistent_lane(lane: Lane) -> Lane:
    clock = [call["seconds"] for step in lane["steps"] for call in step["calls"]]
    if len(clock) != lane["nfe"]:
        raise ValueError("its NFE is not the number of its calls")
    if clock != sorted(clock) or (clock and abs(clock[-1] - lane["seconds"]) > 1e-6):
        raise ValueError("its clock does not match its calls")
    if any(step["accepted"] > len(step["draft"]) for step in lane["steps"]):
        raise ValueError("a step accepts more tokens than it drafted")
    emitted = {token["position"]: token["id"] for step in lane["steps"] for token in step["emitted"]}
    if lane["stop_reason"]:
        if not clock or lane["seconds"] < 1e-9:
            raise ValueError("it finished without a call")
        if lane["tokens"] != [emitted.get(position) for position in range(lane["steps"][-1]["end"])]:
            raise ValueError("its tokens are not those that its steps emitted")
    return lane


@strict
class ModelNotes(TypedDict):
    name: Label
    revision: Label | None
    layout: Literal["block", "aligned", "adapted"]
    adapter: bool
    device: Label
    hardware: Label
    dtype: Label
    mode: Label
    notice: Text | None


@strict
class Settings(TypedDict):
    temperature: Annotated[float, Field(ge=0, le=limits.MAX_TEMPERATURE)]
    top_k: Count | None
    top_p: Probability | None
    seed: Annotated[int, Field(ge=0, le=limits.MAX_SEED)]
    max_new_tokens: Position
    order: Literal["ltr", "confidence"]


@strict
class Race(TypedDict):
    format: Literal[1]
    recorded: Label
    prompt: Text | list[Count]
    prompt_length: Count
    unknown_words: list[Text]
    model: ModelNotes
    settings: Settings
    vocabulary: dict[Label, Label | Annotated[list[Annotated[int, Field(ge=0, le=255)]], Field(max_length=1000)]]
    lanes: Annotated[list[Annotated[Lane, AfterValidator(_consistent_lane)]], Field(min_length=1, max_length=6)]


def _every_token_spelled(race: Race) -> Race:
    for step in (step for lane in race["lanes"] for step in lane["steps"]):
        cells = [*step["draft"], *step["verifier"], *(cell for branch in step["branches"] for cell in branch["cells"])]
        shown = [cell["id"] for cell in cells] + [token["id"] for token in step["emitted"]]
        if missing := [token for token in shown if str(token) not in race["vocabulary"]]:
            raise ValueError(f"token {missing[0]} is not in its vocabulary")
    return race


Trace: TypeAdapter[Race] = TypeAdapter(Annotated[Race, AfterValidator(_every_token_spelled)])
