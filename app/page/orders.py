"""From the settings that a visitor sends to an order for the model's queue."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from app.hosting.broadcast import Order
from app.hosting.jobs import Job, JobSize
from app.hosting.scheduler import Scheduler
from decoding import InputError, Model
from decoding.core.settings import LaneSettings
from decoding.errors import unknown_name
from decoding.files import Json
from decoding.races.settings import RaceOptions


@dataclass(frozen=True)
class Chosen:
    model: str
    adapter: bool
    dtype: str | None
    options: RaceOptions
    lanes: list[LaneSettings]


def read_settings(scheduler: Scheduler, settings: Json) -> Chosen:
    """`settings` has the keywords of `/race`. All that can be refused without the model is, before any waiting."""
    scheduler.require_sound_device()
    config = scheduler.config
    hosted = config.hosted(name := settings.get("model") or config.default_model)
    if settings.get("adapter") and not hosted.profile.optional_adapter:
        raise InputError(f"adapter is Nemotron's proposal-only LoRA, and {name} has none. Leave it out.")
    dtype = settings.get("dtype") or None
    if dtype and not hosted.dtypes:
        raise InputError(f"This host offers {name} in one precision only. Leave dtype out.")
    if dtype and dtype not in hosted.dtypes:
        raise unknown_name("dtype", dtype, hosted.dtypes)
    given = {key: settings[key] for key in RaceOptions.__dataclass_fields__ if settings.get(key) is not None}
    options = replace(RaceOptions(max_new_tokens=config.default_new_tokens), **given)
    options.template_options()
    lanes = options.lanes(hosted.profile)
    if (cap := lanes[0].max_new_tokens) > config.max_new_tokens:
        raise InputError(f"This host allows at most {config.max_new_tokens:,} new tokens, not {cap:,}.")
    return Chosen(name, bool(settings.get("adapter")), dtype, options, lanes)


def order_of(
    scheduler: Scheduler, chosen: Chosen, make_job: Callable[[Model], Job], size: JobSize, fall_back: bool = False
) -> Order:
    work = partial(scheduler.work, chosen.model, chosen.adapter, make_job, fall_back=fall_back, dtype=chosen.dtype)
    return Order(work, partial(scheduler.estimates.seconds, chosen.model, size))
