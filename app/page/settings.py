"""The settings that a visitor sends are checked here, against what this host offers."""

from dataclasses import dataclass, replace

from app.hosting.config import HostConfig
from app.hosting.model_pool import ModelChoice
from decoding import InputError
from decoding.core.settings import LaneSettings
from decoding.errors import unknown_name
from decoding.files import Json
from decoding.races.settings import RaceOptions


@dataclass(frozen=True)
class Settings:
    model: ModelChoice
    options: RaceOptions
    lanes: list[LaneSettings]


def read_settings(config: HostConfig, sent: Json) -> Settings:
    """Refuse all that can be refused without the model, so before any waiting. `sent` has the keywords of `/race`."""
    name = sent.get("model") or config.default_model
    hosted = config.hosted(name)
    if sent.get("adapter") and not hosted.profile.optional_adapter:
        raise InputError(f"adapter is Nemotron's proposal-only LoRA, and {name} has none. Leave it out.")
    dtype = sent.get("dtype") or None
    if dtype and not hosted.dtypes:
        raise InputError(f"This host offers {name} in one precision only. Leave dtype out.")
    if dtype and dtype not in hosted.dtypes:
        raise unknown_name("dtype", dtype, hosted.dtypes)
    given = {key: sent[key] for key in RaceOptions.__dataclass_fields__ if sent.get(key) is not None}
    options = replace(RaceOptions(max_new_tokens=config.default_new_tokens), **given)
    options.template_options()
    lanes = options.lanes(hosted.profile)
    if (cap := lanes[0].max_new_tokens) > config.max_new_tokens:
        raise InputError(f"This host allows at most {config.max_new_tokens:,} new tokens, not {cap:,}.")
    return Settings(ModelChoice(name, bool(sent.get("adapter")), dtype), options, lanes)
