"""The Learn and Lab tabs. Only the lab's two measurements need a model."""

from functools import partial

from app.hosting.broadcast import Order
from app.hosting.jobs import CostJob, TheoremJob, expected_size
from app.hosting.scheduler import Scheduler
from app.page import services
from app.page.choices import lab_data, read_settings
from app.page.views import view, view_with_jobs
from decoding import Model
from decoding.files import Json
from decoding.lessons.teaching import mask_choices
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions

THEOREM_TOKENS = 96


def learn_tab() -> None:
    view("learn", {"masks": mask_choices()}, [services.masks])


def lab_tab(scheduler: Scheduler) -> None:
    def prepare(request: Json) -> Order:
        chosen = read_settings(scheduler.config, request["settings"])
        work = partial(scheduler.work, chosen.model, dtype=chosen.dtype)
        seconds = partial(scheduler.estimates.seconds, chosen.model)
        if request["measure"] == "cost":
            return Order(partial(work, False, lambda _: CostJob()), partial(seconds, CostJob().size()))
        lanes = chosen.options.lanes(scheduler.config.hosted(chosen.model).profile)
        width = next((lane.width for lane in lanes if lane.schedule == "packed"), None)
        options = RaceOptions(["packed"], width, min(THEOREM_TOKENS, scheduler.config.max_new_tokens))
        scheduler.check(chosen.model, chosen.prompt, options)

        def make_job(model: Model) -> TheoremJob:
            return TheoremJob(plan_race(model, chosen.prompt, options))

        return Order(partial(work, chosen.adapter, make_job), partial(seconds, expected_size(lanes, chosen.prompt)))

    view_with_jobs("lab", lab_data(), [services.masks, services.model_size], scheduler, prepare)
