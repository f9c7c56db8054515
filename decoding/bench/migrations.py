"""Deal with benchmark folders that earlier releases wrote. A new run needs nothing of this module.

A stored folder is never rewritten. Each function here stands in for something that its run.json does not record.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from decoding.bench.experiment import Experiment, run_experiment
from decoding.bench.schema import Response, RunNotes, response_key
from decoding.errors import InputError
from decoding.models.model import Model
from decoding.schedules import SCHEDULES
from decoding.traces.schema import AfterPrompt

FIRST_WORDING = 1
_SCORED_EITHER_WAY = (
    "Answers are scored by Math-Verify, or by exact match before this run was resumed. "
    "The paper used exact match, which accepts fewer forms."
)
_NOT_CODE_ALONE = "The paper's prompt asks for code alone, and this run's does not, which changes tokens per NFE."
FIRST_WORDING_NOTES = {
    "gsm8k": [_SCORED_EITHER_WAY],
    "math500": [
        _SCORED_EITHER_WAY,
        "This run's prompt asks for a numerical answer; the paper's asks for the final answer.",
    ],
    "humaneval": [_NOT_CODE_ALONE],
    "mbpp": [_NOT_CODE_ALONE],
}
"""For a run in the first release's wording, these replace the usual notes on how a task differs from the paper's."""


def wording_of(run: RunNotes | None) -> int:
    """Return the version of the prompts' wording. The first release did not record it."""
    return run.get("wording", FIRST_WORDING) if run else FIRST_WORDING


def _has_all_digests(run: RunNotes) -> bool:
    """The release that began to record "code" also began to record a digest of every part of the model."""
    return "code" in run


def comparable_parts(saved: RunNotes, run: RunNotes) -> set[str]:
    """Return the parts of the model whose digests must agree. A part that `saved` could not know of is no change."""
    then, now = saved.get("made_with", {}), run["made_with"]
    return then.keys() | now.keys() if _has_all_digests(saved) else then.keys() & now.keys()


def require_same_answers(
    folder: Path, saved: RunNotes, responses: Sequence[Response], model: Model, experiment: Experiment
) -> None:
    """Refuse a folder without digests if the model now answers its first prompt otherwise.

    Such a folder knows its model only by a sample of the weights, which can miss a change.
    """
    if _has_all_digests(saved) or not responses:
        return
    # A schedule that has changed since may draw another sample, which says nothing about the model.
    lanes = [lane for lane in experiment.lanes if _is_unchanged(lane.schedule) or lane.sampling.greedy]
    if not lanes:
        return
    first = min(experiment.items)
    first_prompt_only = replace(
        experiment, items={first: experiment.items[first]}, lanes=lanes, repeats=1, baselines=(), run_code=False
    )
    stored = {response_key(response): response for response in responses}
    for response in filter(None, run_experiment(model, first_prompt_only)):
        before = stored.get(response_key(response))
        if before is None:
            continue
        calls_differ = _is_unchanged(response["schedule"]) and before["nfe"] != response["nfe"]
        if calls_differ or before["tokens"] != response["tokens"]:
            raise InputError(
                f"{folder} holds results from before a change to the model: {response['title']} now answers its "
                "first prompt otherwise. Choose another --out to measure afresh."
            )


def _is_unchanged(schedule: str) -> bool:
    return SCHEDULES[schedule].version == 1


def estimate_after_prompt(response: Response) -> AfterPrompt:
    """Return `after_prompt` for a response that lacks it.

    An earlier release kept only the rows of the largest call, so every call is taken to be that large.
    """
    later_calls = response["nfe"] - 1
    calls = [[response["rows_per_call"], later_calls]] if later_calls > 0 else []
    return {"tokens": len(response["tokens"]) - 1, "calls": calls, "draft_calls": [], "planning": 0}
