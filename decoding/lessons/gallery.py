"""The gallery lists the recorded races that ship with the page."""

import json
from collections.abc import Sequence

from decoding.assets import asset
from decoding.files import Json
from decoding.models.model import Model
from decoding.races.runner import run_lane
from decoding.races.settings import RaceOptions


def gallery() -> dict[str, Json]:
    """Return each recorded race's settings, by name. A race with no `prompt` is run on the typical problem."""
    return dict(json.loads(asset("gallery.json").read_text(encoding="utf-8")))


def typical_problem(model: Model, questions: Sequence[str], options: RaceOptions) -> str:
    """Return the question with the median ratio of Packed-SS's calls to Linear-SS's, so that none is cherry-picked."""
    lanes = {lane.schedule: lane for lane in options.lanes(model.profile)}

    def ratio(question: str) -> float:
        ids = model.prompt_ids(question, options.max_new_tokens)
        return run_lane(model, ids, lanes["packed"]).nfe / run_lane(model, ids, lanes["linear"]).nfe

    return sorted(questions, key=ratio)[len(questions) // 2]
