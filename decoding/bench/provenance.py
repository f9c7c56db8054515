"""What made a benchmark's results, beyond its settings. Each part's name fits the words "a change to ..."."""

from collections.abc import Sequence

from decoding.core.settings import LaneSettings
from decoding.models.fingerprints import digest
from decoding.models.model import Model
from decoding.schedules import SCHEDULES
from decoding.schedules.registry import SOURCES, is_built_in
from decoding.schedules.tree.guide import Guide, general_guide


def made_with(model: Model, lanes: Sequence[LaneSettings]) -> dict[str, str]:
    """What the results are about. If any of it has changed, a folder's results are another experiment's."""
    names = {lane.schedule for lane in lanes}
    plug_ins = sorted(name for name in names if not is_built_in(name))
    parts = model.digests() | {f"the plug-in '{name}'": digest([SOURCES.get(name, b"")]) for name in plug_ins}
    if plug_ins or names & {"tree", "lookup"}:
        guides = (guide for guide in (model.guide, general_guide()) if isinstance(guide, Guide))
        parts["the guide"] = digest(array.tobytes() for guide in guides for _, array in sorted(guide.arrays().items()))
    if model.draft_model and any(SCHEDULES[name].needs_draft_model for name in names):
        parts["the draft model"] = model.draft_model.weights_id
        parts |= {f"{part} of the draft model": value for part, value in model.draft_model.digests().items()}
    return parts


def code_versions(model: Model, lanes: Sequence[LaneSettings]) -> dict[str, str]:
    """Our own code that has ever changed its calls or their cost. Two versions must not be mixed in one summary."""
    schedules = (SCHEDULES[lane.schedule] for lane in lanes)
    versions = {schedule.title: str(schedule.version) for schedule in schedules if schedule.version > 1}
    return versions | ({"the engine": model.engine.version} if model.engine.version else {})
