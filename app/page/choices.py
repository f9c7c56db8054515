"""These functions tell the browser what its controls should offer."""

import json

from pydantic import TypeAdapter

from app.hosting.config import HostConfig
from decoding import limits
from decoding.assets import asset
from decoding.core.profile import Profile
from decoding.costs.pricing import Machine
from decoding.files import Json
from decoding.lessons.gallery import gallery
from decoding.lessons.teaching import mask_choices
from decoding.models.locating import bytes_to_download, bytes_to_hold, catalog_entry
from decoding.races.settings import PAPER_SCHEDULES, default_lanes, shared_width
from decoding.schedules import SCHEDULES
from decoding.schedules.registry import is_built_in

EXAMPLES: dict[str, dict[str, str]] = json.loads(asset("examples.json").read_text(encoding="utf-8"))
PAPER_WIDTHS: dict[str, int] = gallery()["regime"]["options"]["width"]


def examples_for(profile: Profile) -> dict[str, str]:
    if profile.classroom:
        return EXAMPLES["classroom"]
    return EXAMPLES["maths" if profile.any_order else "general"]  # SetDLM was tuned on word problems alone.


def offered_choices(config: HostConfig) -> Json:
    return {
        "models": [_model_choices(name, config) for name in config.models],
        "adapter": config.adapter_on,
        "newTokens": config.default_new_tokens,
        "most": {
            "lanes": limits.MAX_LANES,
            "newTokens": config.max_new_tokens,
            "rows": limits.MAX_ROWS,
            "temperature": limits.MAX_TEMPERATURE,
            "topK": limits.MAX_TOP_K,
            "seed": limits.MAX_SEED,
        },
        "fewestRows": limits.FEWEST_ROWS,
    }


def _default_lanes(profile: Profile) -> list[str]:
    """Return the model's usual lanes and those of plug-ins, since a host who loads a plug-in wants to see it race."""
    wanted = [*default_lanes(profile), *(name for name in SCHEDULES if not is_built_in(name))]
    return [name for name in dict.fromkeys(wanted) if SCHEDULES[name].suits(profile)][: limits.MAX_LANES]


def _model_choices(name: str, config: HostConfig) -> Json:
    hosted = config.models[name]
    profile, entry = hosted.profile, catalog_entry(hosted.source)
    dtype = hosted.quickest_dtype or config.dtype
    return {
        "name": name,
        "about": hosted.about,
        "isBuiltIn": profile.built_in is not None,
        "downloadBytes": bytes_to_download(entry) if entry else 0,
        "memoryBytes": bytes_to_hold(hosted.source, entry, config.device, dtype, config.engine) if entry else 0,
        "dtypes": hosted.dtypes,
        "usualDtype": hosted.usual_dtype,
        "sharedWidth": shared_width(profile),
        "anyOrder": profile.any_order,
        "optionalAdapter": profile.optional_adapter,
        "classroom": profile.classroom,
        "defaultLanes": _default_lanes(profile),
        "examples": examples_for(profile),
        "schedules": [
            {
                "name": schedule.name,
                "title": schedule.title,
                "tagline": schedule.tagline,
                "width": None if schedule.kind == "plain" else schedule.default_width(profile),
                "sharesWidth": schedule.name in PAPER_SCHEDULES,
                "paperWidth": PAPER_WIDTHS.get(schedule.name),
                "maxWidth": schedule.max_width(profile),
                "maxRows": schedule.default_rows(profile),
            }
            for schedule in SCHEDULES.values()
            if schedule.suits(profile)
        ],
    }


def gallery_menu() -> Json:
    return {name: {key: race[key] for key in ("title", "about", "clock")} for name, race in gallery().items()}


def race_data(config: HostConfig) -> Json:
    return {
        "gallery": gallery_menu(),
        "choices": offered_choices(config),
        "notices": config.notices,
        "maxFileBytes": limits.MAX_FILE_BYTES,
        # A login needs a cookie, which some browsers refuse inside the Hub's frame.
        "home": None if config.password else config.hub_page,
    }


def lab_data() -> Json:
    return {"gallery": gallery_menu(), "masks": mask_choices(), "machineRule": TypeAdapter(Machine).json_schema()}
