"""The Learn and Lab tabs. Only the lab's two measurements need a model."""

from collections.abc import Callable

from app.hosting.jobs import CostJob, TheoremJob
from app.hosting.scheduler import Batches, Scheduler
from app.page import services
from app.page.controls import Controls
from app.page.views import JobStream, Values, queue_note, view
from decoding import Model
from decoding.races.racing import RaceOptions, plan_race

THEOREM_TOKENS = 96


def learn_tab() -> None:
    view("learn-tab", {}, [services.masks, services.by_hand])


def lab_tab(scheduler: Scheduler, controls: Controls) -> None:
    note = queue_note()
    lab = view("lab-tab", {}, [services.masks], ["measure_cost", "measure_theorem", "halt"])
    jobs = JobStream(scheduler, lab, note)
    inputs = {controls.model, controls.adapter, controls.prompt, controls.widths["packed"]}

    def options(values: Values) -> RaceOptions:
        return RaceOptions(
            ["packed"], values[controls.widths["packed"]], min(THEOREM_TOKENS, scheduler.config.max_new_tokens)
        )

    def check(values: Values) -> None:
        scheduler.check(values[controls.model], values[controls.prompt], options(values))

    def theorem(values: Values, cancelled: Callable[[], bool]) -> Batches:
        def make_job(model: Model) -> TheoremJob:
            return TheoremJob(plan_race(model, values[controls.prompt], options(values)))

        return scheduler.work(values[controls.model], values[controls.adapter], make_job, cancelled)

    def cost(values: Values, cancelled: Callable[[], bool]) -> Batches:
        return scheduler.work(values[controls.model], False, lambda _: CostJob(), cancelled)

    jobs.on([lab.measure_theorem], inputs, check, theorem, "measure_theorem")
    jobs.on([lab.measure_cost], {controls.model}, lambda _: None, cost, "measure_cost")
    jobs.stop_on(lab.halt)
