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
    """Return a digest of each part that is measured. If one changes, a folder's results are another experiment's."""
    names = {lane.schedule for lane in lanes}
    plug_ins = sorted(name for name in names if not is_built_in(name))
    parts = model.digests() | {f"the plug-in '{name}'": digest([SOURCES.get(name, b"")]) for name in plug_ins}
    if plug_ins or names & {"tree", "lookup"}:
        guides = [guide for guide in (model.guide, general_guide()) if isinstance(guide, Guide)]
        arrays = [array for guide in guides for _, array in sorted(guide.arrays().items())]
        parts["the guide"] = digest(array.tobytes() for array in arrays)
    if model.draft_model and any(SCHEDULES[name].needs_draft_model for name in names):
        parts["the draft model"] = model.draft_model.weights_id
        parts |= {f"{part} of the draft model": value for part, value in model.draft_model.digests().items()}
    return parts


def code_versions(model: Model, lanes: Sequence[LaneSettings]) -> dict[str, str]:
    """Return the version of each of our schedules, and of the engine, if its calls or their cost have ever changed.

    Two versions must not be mixed in one summary.
    """
    schedules = (SCHEDULES[lane.schedule] for lane in lanes)
    versions = {schedule.title: str(schedule.version) for schedule in schedules if schedule.version > 1}
    if model.engine.version:
        versions["the engine"] = model.engine.version
    return versions
