"""Decide whether a command may take up the results in a folder.

In each function, `saved` is the folder's run.json, and `run` is what the command would write there.
"""

from pathlib import Path

from decoding.bench.migrations import comparable_parts, wording_of
from decoding.bench.schema import RunNotes
from decoding.errors import InputError

MACHINE = ("processor", "cores", "threads")
"""These parts of a run's environment must stay the same until it ends."""


def require_same_experiment(folder: Path, saved: RunNotes, run: RunNotes) -> None:
    """Refuse to take another experiment's results for this one's. The settings and the model must be the same."""
    then, now = saved["settings"], run["settings"]
    changed_settings = [key for key in now if then.get(key) != now[key]]
    if "prompts_sha256" in changed_settings and wording_of(saved) != wording_of(run):
        raise InputError(
            f"{folder} holds a run on other prompts, or on these as the first release worded them. What it has "
            "still opens in the page. Choose another --out to measure afresh."
        )
    if changed_settings:
        changes = "; ".join(f"{key} was {then.get(key)}, now {now[key]}" for key in changed_settings)
        raise InputError(
            f"{folder} holds a run with other settings: {changes}. "
            "Repeat those settings to resume it, or choose another --out."
        )
    then, now = saved.get("made_with", {}), run["made_with"]
    changed_parts = sorted(part for part in comparable_parts(saved, run) if then.get(part) != now.get(part))
    if changed_parts:
        raise InputError(
            f"{folder} holds results from before a change to {' and '.join(changed_parts)}. "
            "Choose another --out to measure afresh, or undo the change to resume."
        )


def require_same_conditions(folder: Path, saved: RunNotes, run: RunNotes) -> None:
    """Refuse to add to an unfinished run on another machine or with other code, since the times would not compare."""
    then, now = saved["environment"], run["environment"]
    changed_machine = [part for part in MACHINE if part in then and then[part] != now[part]]
    if changed_machine:
        changes = "; ".join(f"{part} was {then[part]}, now {now[part]}" for part in changed_machine)
        raise InputError(
            f"{folder} holds an unfinished run from another machine ({changes}), and times from two "
            "cannot be compared. Finish it as it began, or choose another --out to measure afresh."
        )
    changed_code = [part for part, version in run["code"].items() if saved.get("code", {}).get(part) != version]
    if changed_code:
        raise InputError(
            f"{folder} holds an unfinished run from before a change to {' and '.join(changed_code)}. What it has "
            "still opens in the page. Choose another --out to measure afresh."
        )
