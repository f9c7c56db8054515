"""These are the types of a benchmark's stored files, for mypy and for the reader that validates them.

docs/formats.md describes the files. A field that is not required may be absent from an earlier release's.
"""

from typing import Annotated, Any, Final, Literal, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from decoding.core.conversation import Message
from decoding.limits import Count, Label, Seconds, Text
from decoding.traces.schema import RunDetails, Settings, strict

BENCHMARK_FORMAT: Final = 1


@strict
class Response(Settings, RunDetails):
    """A response is one lane's answer to one prompt, with its timings. It is one line of responses.jsonl."""

    format: Literal[1]
    model: Label
    adapter: bool
    task: Label
    prompt_index: Count
    prompt: Text
    """This is the last turn's text. If the prompt has more than that, `messages` holds all of it."""
    messages: NotRequired[list[Message]]
    raw: NotRequired[bool]
    chat_template_kwargs: NotRequired[dict[str, Any]]
    schedule: Label
    """This names one of our schedules, or another library's decoder. The latter has no `engine` or `dtype`."""
    title: NotRequired[Label]
    engine: NotRequired[Label | None]
    dtype: NotRequired[Label | None]
    tuned_calls: NotRequired[Count]
    width: Count | None
    max_rows: Count | None
    repeat: Count
    rank: Count
    tokens: Annotated[list[Count], Field(min_length=1)]
    text: Text
    nfe: Annotated[int, Field(ge=1, le=10**7)]
    seconds: Annotated[float, Field(ge=1e-9, le=1e7)]
    model_seconds: Seconds
    stop_reason: Literal["eos", "length"]
    rows_per_call: Count
    """This counts the rows of the largest call after the prompt's."""
    correct: bool | None


class ResponseKey(NamedTuple):
    """No two responses of a run have the same key."""

    prompt_index: int
    schedule: str
    width: int | None
    repeat: int


def response_key(response: Response) -> ResponseKey:
    return ResponseKey(response["prompt_index"], response["schedule"], response["width"], response["repeat"])


@strict
class Skipped(TypedDict):
    """This names a prompt that the model could not run, such as one that is too long."""

    prompt_index: Count
    reason: Text


@strict
class RunNotes(TypedDict):
    """These are the contents of run.json: what a run measures, with what, and on which machine."""

    format: Literal[1]
    settings: dict[str, Any]
    """A folder is resumed only under equal settings."""
    wording: NotRequired[Literal[1, 2]]
    """This is the version of the tasks' prompts. See `decoding.prompts.wording`."""
    model: dict[str, Any]
    environment: dict[str, Any]
    skipped: list[Skipped]
    left_out: NotRequired[list[Text]]
    """These sentences tell the reader of a report about prompts, or parts of them, that were not used."""
    made_with: NotRequired[dict[Label, Label]]
    """This holds a digest of each part of the model. See `provenance.made_with`."""
    code: NotRequired[dict[Label, Label]]
    """This holds the versions of our schedules and engine. See `provenance.code_versions`."""
    row_costs: NotRequired[list[Any]]
    today: NotRequired[Label]
    """If the chat template reads the date, this is the one that it was given."""
    total: Count
    """The finished run has this many responses."""
    responses: NotRequired[list[Response]]
    """Only the page's results.json has these, because it holds a whole run in one file."""


@strict
class KeptPrompts(TypedDict):
    """These are the contents of run-prompts.json: the prompts of a user's file, and the request that read them."""

    origin: dict[str, Any]
    prompts: Annotated[list[Any], Field(min_length=1)]
