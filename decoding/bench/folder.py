"""A benchmark folder: responses land on disk as they finish, and ranks share one file under a lock."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from filelock import FileLock, Timeout
from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from decoding.bench.experiment import BENCHMARK_FORMAT, response_key
from decoding.core.conversation import Message, Prompt
from decoding.errors import InputError
from decoding.files import Json, explain_write_errors, first_fault, is_newer, parse_json, write_atomically
from decoding.limits import MAX_JSON_VALUES, Count, Label, Seconds, Text
from decoding.traces.schema import RunDetails, Settings, strict

RESPONSES, RUN, KEPT_PROMPTS = "responses.jsonl", "run.json", "run-prompts.json"
MACHINE = ("processor", "cores", "threads")
"""These parts of a run's environment must stay the same until it ends."""


@strict
class Response(Settings, RunDetails):
    format: Literal[1]
    model: Label
    adapter: bool
    task: Label
    prompt_index: Count
    prompt: Text
    messages: NotRequired[list[Message]]
    raw: NotRequired[bool]
    chat_template_kwargs: NotRequired[dict[str, Any]]
    schedule: Label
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
    correct: bool | None


@strict
class Skipped(TypedDict):
    prompt_index: Count
    reason: Text


@strict
class RunNotes(TypedDict):
    format: Literal[1]
    settings: dict[str, Any]
    wording: NotRequired[Literal[1, 2]]
    model: dict[str, Any]
    environment: dict[str, Any]
    skipped: list[Skipped]
    left_out: NotRequired[list[Text]]
    made_with: NotRequired[dict[Label, Label]]
    code: NotRequired[dict[Label, Label]]
    row_costs: NotRequired[list[Any]]
    today: NotRequired[Label]
    total: Count
    responses: NotRequired[list[Response]]
    """Only in the page's results.json, which holds a whole run in one file."""


@strict
class KeptPrompts(TypedDict):
    origin: dict[str, Any]
    prompts: Annotated[list[Any], Field(min_length=1)]


def _checked(shape: TypeAdapter[Any], text: str, where: str, most_values: float = math.inf) -> Json:
    try:
        content = parse_json(text, most_values=most_values)
        if isinstance(content, dict) and "lanes" in content:  # first, since a race's formats are numbered apart
            raise InputError("it is a saved race, which opens in the Race tab, under Share")
        if is_newer(content, BENCHMARK_FORMAT):
            raise InputError("it was saved by a newer release, so upgrade Packed-SS Explorer")
        checked: Json = shape.validate_python(content)
    except ValidationError as error:
        raise InputError(f"{where} is not a benchmark record ({first_fault(error)}). Open its results.") from None
    except ValueError as error:
        raise InputError(f"{where} cannot be read: {error}.") from None
    return checked


_RESPONSE, _RUN, _KEPT = TypeAdapter(Response), TypeAdapter(RunNotes), TypeAdapter(KeptPrompts)


def parse_run_and_responses(text: str, name: str, most_values: float = MAX_JSON_VALUES) -> tuple[Json, list[Json]]:
    run = _checked(_RUN, text, name, most_values)
    return run, _distinct(run.pop("responses", []), name)


def _distinct(responses: list[Json], name: str) -> list[Json]:
    if len({response_key(response) for response in responses}) < len(responses):
        raise InputError(f"{name} repeats a response, as if two runs were joined. Open one run at a time.")
    return responses


def parse_responses(lines: Iterable[str], name: str = RESPONSES) -> list[Json]:
    """Read lines that keep their endings. A last line that a kill or a full disk cut short is passed over."""
    responses = []
    for number, line in enumerate(lines, 1):
        if line.strip() and (line.endswith("\n") or _is_json(line)):
            responses.append(_checked(_RESPONSE, line, f"Line {number} of {name}", MAX_JSON_VALUES))
    return _distinct(responses, name)


def _is_json(line: str) -> bool:
    try:
        parse_json(line)
    except ValueError:
        return False
    return True


def holds_a_run(folder: Path) -> bool:
    """Whether the folder's run.json begins as those of every release do. It may still be damaged further on."""
    try:
        with open(folder / RUN, encoding="utf-8-sig", errors="replace") as file:
            return bool(re.match(r'\{\s*"format": \d+,\s*"settings":', file.read(2048)))
    except OSError:
        return False


class ResultFolder:
    def __init__(self, path: Path, given_up: Sequence[Path] = ()) -> None:
        """`given_up` are files in it that are somebody else's, and that the user has allowed to be replaced."""
        self.path, self._given_up = path, given_up
        self.is_read_only = path.is_dir() and not os.access(path, os.W_OK)
        self.lock = nullcontext() if self.is_read_only else FileLock(path / ".locks" / "responses")

    @contextmanager
    def claimed(self, run: Json, rank: int) -> Iterator[None]:
        """Start or resume `run` as this rank. A second copy of the command is refused."""
        with ExitStack() as claim:
            with explain_write_errors(self.path):
                (self.path / ".locks").mkdir(parents=True, exist_ok=True)
                try:
                    claim.enter_context(FileLock(self.path / ".locks" / f"rank-{rank}", timeout=0))
                except Timeout:
                    raise InputError(
                        f"A benchmark is already running in {self.path}. Wait, or choose another --out."
                    ) from None
                with self.lock:
                    self._start_or_resume(run)
            yield

    def _start_or_resume(self, run: Json) -> None:
        for path in self._given_up:
            path.unlink(missing_ok=True)
        self._given_up = ()
        if not (self.path / RUN).exists():
            write_atomically(self.path / RUN, json.dumps(run, indent=2) + "\n")
        self.require_same(run)  # another rank, or another command, may have begun it meanwhile
        with open(self.path / RESPONSES, "ab+") as file:
            file.seek(0)
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def require_same(self, run: Json) -> None:
        """Refuses to take another experiment's results for this one's, or to add to them with other code."""
        if not (saved := self.begun()):
            return
        then, now = saved.get("made_with", {}), run["made_with"]
        # An earlier release recorded fewer parts. `require_same_answers` stands in for the others.
        parts = then.keys() | now.keys() if "code" in saved else then.keys() & now.keys()
        settings = [
            f"{k} was {saved['settings'].get(k)}, now {v}"
            for k, v in run["settings"].items()
            if saved["settings"].get(k) != v
        ]
        changed = sorted(part for part in parts if then.get(part) != now.get(part))
        if saved.get("wording") != run["wording"] and any(each.startswith("prompts_sha256") for each in settings):
            raise InputError(
                f"{self.path} holds a run on other prompts, or on these as the first release worded them. What it has "
                "still opens in the page. Choose another --out to measure afresh."
            )
        if settings:
            raise InputError(
                f"{self.path} holds a run with other settings: {'; '.join(settings)}. "
                "Repeat those settings to resume it, or choose another --out."
            )
        if changed:
            raise InputError(
                f"{self.path} holds results from before a change to {' and '.join(changed)}. "
                "Choose another --out to measure afresh, or undo the change to resume."
            )
        is_unfinished = len(self.responses()) < saved["total"]
        machine = [
            f"{part} was {saved['environment'][part]}, now {run['environment'][part]}"
            for part in MACHINE
            if saved["environment"].get(part, run["environment"][part]) != run["environment"][part]
        ]
        if machine and is_unfinished:
            raise InputError(
                f"{self.path} holds an unfinished run from another machine ({'; '.join(machine)}), and times from two "
                "cannot be compared. Finish it as it began, or choose another --out to measure afresh."
            )
        renewed = [part for part, version in run["code"].items() if saved.get("code", {}).get(part) != version]
        if renewed and is_unfinished:
            raise InputError(
                f"{self.path} holds an unfinished run from before a change to {' and '.join(renewed)}. What it has "
                "still opens in the page. Choose another --out to measure afresh."
            )

    def run(self) -> Json:
        return _checked(_RUN, self._read(RUN), RUN)

    def begun(self) -> Json | None:
        return self.run() if (self.path / RUN).is_file() and self.path / RUN not in self._given_up else None

    def kept_prompts(self) -> Json | None:
        if not (self.begun() and (self.path / KEPT_PROMPTS).is_file()):
            return None
        return _checked(_KEPT, self._read(KEPT_PROMPTS), KEPT_PROMPTS)

    def keep_prompts(self, origin: Json, prompts: list[Prompt]) -> None:
        """So that resuming never depends on how a later release reads the file."""
        if not (self.path / KEPT_PROMPTS).exists():
            write_atomically(self.path / KEPT_PROMPTS, json.dumps({"origin": origin, "prompts": prompts}))

    def _read(self, name: str) -> str:
        return (self.path / name).read_text(encoding="utf-8-sig", errors="replace")

    def responses(self) -> list[Json]:
        if not (self.path / RESPONSES).exists():
            return []
        with self.lock, open(self.path / RESPONSES, encoding="utf-8-sig", errors="replace", newline="\n") as file:
            return parse_responses(file)

    def append(self, response: Json) -> None:
        path = self.path / RESPONSES
        with explain_write_errors(path), self.lock, open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps(response) + "\n")
            file.flush()
            os.fsync(file.fileno())
