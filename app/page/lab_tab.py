"""The Learn and Lab tabs. Only the lab's two measurements need a model."""

from app.hosting.broadcast import Order
from app.hosting.jobs import COST_JOB, expected_size, theorem_job, tokens_in
from app.hosting.scheduler import Scheduler
from app.page import services
from app.page.choices import lab_data
from app.page.orders import order_of, read_settings
from app.page.views import view, view_with_jobs
from decoding.files import Json
from decoding.lessons.teaching import mask_choices
from decoding.prompts.checking import checked_prompt
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions

THEOREM_TOKENS = 96


def learn_tab() -> None:
    view("learn", {"masks": mask_choices()}, [services.masks])


def lab_tab(scheduler: Scheduler) -> None:
    def prepare(request: Json) -> Order:
        chosen = read_settings(scheduler, request["settings"])
        if request["measure"] == "cost":
            return order_of(scheduler, chosen, lambda _: COST_JOB, COST_JOB.size)
        prompt = checked_prompt(request["settings"].get("prompt", ""))
        width = next((lane.width for lane in chosen.lanes if lane.schedule == "packed"), None)
        options = RaceOptions(["packed"], width, min(THEOREM_TOKENS, scheduler.config.max_new_tokens))
        size = expected_size(3 * options.lanes(scheduler.config.hosted(chosen.model).profile), tokens_in(prompt))
        return order_of(scheduler, chosen, lambda model: theorem_job(plan_race(model, prompt, options)), size)

    view_with_jobs("lab", lab_data(), [services.masks, services.model_size], scheduler, prepare)
