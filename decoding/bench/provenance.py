"""Record what made a benchmark's results, beyond its settings.

Each part has a name such as "the weights", which an error can put after the words "a change to".
"""

from collections.abc import Sequence

from decoding.core.settings import LaneSettings
from decoding.models.fingerprints import digest
from decoding.models.model import Model
from decoding.schedules import SCHEDULES
from decoding.schedules.registry import SOURCES, is_built_in
from decoding.schedules.tree.guide import Guide, general_guide


def made_with(model: Model, lanes: Sequence[LaneSettings]) -> dict[str, str]:
    """Return a digest of the weights, the drafter and every other part that these lanes use.

    A benchmark's folder stores them, and is not resumed if one has changed.
    """
    names = {lane.schedule for lane in lanes}
    plug_ins = sorted(name for name in names if not is_built_in(name))
    parts = model.digests() | {f"the plug-in '{name}'": digest([SOURCES.get(name, b"")]) for name in plug_ins}
    if plug_ins or names & {"tree", "lookup"}:  # These two rate their guesses with a guide, and a plug-in may.
        guides = [guide for guide in (model.guide, general_guide()) if isinstance(guide, Guide)]
        arrays = [array for guide in guides for _, array in sorted(guide.arrays().items())]
        parts["the guide"] = digest(array.tobytes() for array in arrays)
    if model.draft_model and any(SCHEDULES[name].needs_draft_model for name in names):
        parts["the draft model"] = model.draft_model.weights_id
        parts |= {f"{part} of the draft model": value for part, value in model.draft_model.digests().items()}
    return parts


def code_versions(model: Model, lanes: Sequence[LaneSettings]) -> dict[str, str]:
    """Return the versions of the lanes' schedules and of the engine, leaving out any that is still at its first.

    A version rises when the calls or their cost change, so one summary must not mix two versions.
    """
    schedules = (SCHEDULES[lane.schedule] for lane in lanes)
    versions = {schedule.title: str(schedule.version) for schedule in schedules if schedule.version > 1}
    if model.engine.version:
        versions["the engine"] = model.engine.version
    return versions
