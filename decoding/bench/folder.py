"""Read and write a benchmark's folder. Each response is on disk as it finishes, and ranks share files under a lock."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from decoding.bench.resuming import require_same_conditions, require_same_experiment
from decoding.bench.schema import BENCHMARK_FORMAT, KeptPrompts, Response, RunNotes, response_key
from decoding.core.conversation import Prompt
from decoding.errors import InputError
from decoding.files import Json, explain_write_errors, first_fault, is_newer, parse_json, write_atomically
from decoding.limits import MAX_JSON_VALUES

RESPONSES = "responses.jsonl"
RUN = "run.json"
KEPT_PROMPTS = "run-prompts.json"

Stored = TypeVar("Stored")
_RESPONSE_SCHEMA = TypeAdapter(Response)
_RUN_SCHEMA = TypeAdapter(RunNotes)
_KEPT_PROMPTS_SCHEMA = TypeAdapter(KeptPrompts)


def _parse(schema: TypeAdapter[Stored], text: str, where: str, most_values: float = math.inf) -> Stored:
    """Parse and validate one JSON value. An error calls it `where`."""
    try:
        content = parse_json(text, most_values=most_values)
        # This test goes first, because a race's formats are numbered apart from a benchmark's.
        if isinstance(content, dict) and "lanes" in content:
            raise InputError("it is a saved race, which opens in the Race tab, under Share")
        if is_newer(content, BENCHMARK_FORMAT):
            raise InputError("it was saved by a newer release, so upgrade Packed-SS Explorer")
        return schema.validate_python(content)
    except ValidationError as error:
        raise InputError(f"{where} is not a benchmark record ({first_fault(error)}). Open its results.") from None
    except ValueError as error:
        raise InputError(f"{where} cannot be read: {error}.") from None


def parse_run_and_responses(
    text: str, name: str, most_values: float = MAX_JSON_VALUES
) -> tuple[RunNotes, list[Response]]:
    """Parse the page's results.json, which holds both, or a folder's run.json, which holds no responses."""
    run = _parse(_RUN_SCHEMA, text, name, most_values)
    responses = run.pop("responses", [])
    _require_distinct(responses, name)
    return run, responses


def parse_responses(lines: Iterable[str], name: str = RESPONSES) -> list[Response]:
    """Parse lines that keep their endings. A last line that a kill or a full disk cut short is passed over."""
    responses = []
    for number, line in enumerate(lines, 1):
        if line.strip() and (line.endswith("\n") or _is_json(line)):
            responses.append(_parse(_RESPONSE_SCHEMA, line, f"Line {number} of {name}", MAX_JSON_VALUES))
    _require_distinct(responses, name)
    return responses


def _require_distinct(responses: list[Response], name: str) -> None:
    if len({response_key(response) for response in responses}) < len(responses):
        raise InputError(f"{name} repeats a response, as if two runs were joined. Open one run at a time.")


def _is_json(line: str) -> bool:
    try:
        parse_json(line)
    except ValueError:
        return False
    return True


def holds_a_run(folder: Path) -> bool:
    """Return whether the folder's run.json begins as those of every release do. It may still be damaged further on."""
    try:
        with open(folder / RUN, encoding="utf-8-sig", errors="replace") as file:
            return bool(re.match(r'\{\s*"format": \d+,\s*"settings":', file.read(2048)))
    except OSError:
        return False


class ResultFolder:
    """This is the folder of one run, which need not exist yet.

    `to_replace` lists files in it that are somebody else's, and that the user has allowed the run to replace.
    """

    def __init__(self, path: Path, to_replace: Sequence[Path] = ()) -> None:
        self.path = path
        self._to_replace = to_replace
        self.is_read_only = path.is_dir() and not os.access(path, os.W_OK)
        self.lock = nullcontext() if self.is_read_only else FileLock(path / ".locks" / "responses")

    @contextmanager
    def claimed(self, run: RunNotes, rank: int) -> Iterator[None]:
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

    def _start_or_resume(self, run: RunNotes) -> None:
        for path in self._to_replace:
            path.unlink(missing_ok=True)
        self._to_replace = ()
        if not (self.path / RUN).exists():
            write_atomically(self.path / RUN, json.dumps(run, indent=2) + "\n")
        self.require_same(run)  # Another rank, or another command, may have begun a run meanwhile.
        # A last line that was cut short is dropped, so that the next response starts a line of its own.
        with open(self.path / RESPONSES, "ab+") as file:
            file.seek(0)
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def require_same(self, run: RunNotes) -> None:
        """Refuse a folder that holds another experiment than `run`, or one that cannot be finished as it began."""
        saved = self.begun()
        if not saved:
            return
        require_same_experiment(self.path, saved, run)
        if len(self.responses()) < saved["total"]:
            require_same_conditions(self.path, saved, run)

    def run(self) -> RunNotes:
        """Return the folder's run.json, which must exist."""
        return _parse(_RUN_SCHEMA, self._read(RUN), RUN)

    def begun(self) -> RunNotes | None:
        """Return the folder's run.json, or None if no run has begun here."""
        path = self.path / RUN
        return self.run() if path.is_file() and path not in self._to_replace else None

    def kept_prompts(self) -> KeptPrompts | None:
        if not (self.begun() and (self.path / KEPT_PROMPTS).is_file()):
            return None
        return _parse(_KEPT_PROMPTS_SCHEMA, self._read(KEPT_PROMPTS), KEPT_PROMPTS)

    def keep_prompts(self, origin: Json, prompts: list[Prompt]) -> None:
        """Store the prompts of a user's file, so that resuming never depends on how a later release reads that file."""
        if not (self.path / KEPT_PROMPTS).exists():
            write_atomically(self.path / KEPT_PROMPTS, json.dumps(KeptPrompts(origin=origin, prompts=prompts)))

    def _read(self, name: str) -> str:
        return (self.path / name).read_text(encoding="utf-8-sig", errors="replace")

    def responses(self) -> list[Response]:
        if not (self.path / RESPONSES).exists():
            return []
        with self.lock, open(self.path / RESPONSES, encoding="utf-8-sig", errors="replace", newline="\n") as file:
            return parse_responses(file)

    def append(self, response: Response) -> None:
        path = self.path / RESPONSES
        with explain_write_errors(path), self.lock, open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps(response) + "\n")
            file.flush()
            os.fsync(file.fileno())
