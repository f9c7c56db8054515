"""The Race tab, and the `/race` endpoint."""

import html
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import gradio as gr
from gradio.events import api

from app.commands.record import gallery
from app.hosting.jobs import RaceJob
from app.hosting.scheduler import Batches, Scheduler
from app.page import services
from app.page.controls import Controls, new_problem
from app.page.views import AT_ONCE, MODEL_QUEUE, JobStream, Json, Values, queue_note, refusal, view
from decoding import ExplorerError, collect
from decoding.limits import MAX_FILE_BYTES
from decoding.races.racing import RaceOptions, plan_race
from decoding.races.settings import DEFAULT_SCHEDULES

# A dropdown fires `input` whenever it loses focus, and only a real change may reset the settings.
ON_MODEL_INPUT = """(chosen, shown) => {
    if (chosen !== shown) document.querySelector('#race-tab-view .ps').dispatchEvent(new Event('model-chosen'));
    return chosen;
}"""


def _race(
    scheduler: Scheduler,
    name: str,
    adapter: bool,
    prompt: str,
    options: RaceOptions,
    cancelled: Callable[[], bool],
    fall_back: bool,
) -> Batches:
    return scheduler.work(name, adapter, lambda model: RaceJob(plan_race(model, prompt, options)), cancelled, fall_back)


def race_tab(scheduler: Scheduler) -> Controls:
    controls = Controls(scheduler.config)
    controls.start_at_defaults()
    note = queue_note()

    def model_status(_: object) -> Json:
        return scheduler.pool.status(scheduler.config.default_model)

    data = {
        "gallery": {name: {key: spec[key] for key in ("title", "about")} for name, spec in gallery().items()},
        "models": list(scheduler.config.models),
        "maxFileBytes": MAX_FILE_BYTES,
    }
    asked = [model_status, services.open_race, services.page_shell]
    stage = view("race-tab", data, asked, ["restore", "rerun", "switch_model"])
    jobs = JobStream(scheduler, stage, note)

    def check(values: Values) -> None:
        scheduler.check(values[controls.model], values[controls.prompt], controls.options(values))

    def race(values: Values, cancelled: Callable[[], bool]) -> Batches:
        name, adapter, prompt = (values[control] for control in (controls.model, controls.adapter, controls.prompt))
        return _race(scheduler, name, adapter, prompt, controls.options(values), cancelled, fall_back=True)

    def load(values: Values, cancelled: Callable[[], bool]) -> Batches:
        return scheduler.work(values[controls.model], False, None, cancelled)

    def restore(event: gr.EventData) -> Values:
        try:
            return controls.updates(event._data if isinstance(event._data, dict) else {})
        except ExplorerError as error:
            return {stage: refusal(error)}

    def restore_or_stop(event: gr.EventData) -> Values:
        updates = restore(event)
        if stage in updates:
            raise gr.Error(html.escape(updates[stage]["refusal"]), title="Cannot replay", print_exception=False)
        return updates

    stage.restore(restore, None, [*controls.outputs, stage], **AT_ONCE)
    rerun = stage.rerun(restore_or_stop, None, controls.outputs, **AT_ONCE | {"queue": True})
    controls.model.input(None, [controls.model, controls.shown_model], controls.shown_model, js=ON_MODEL_INPUT)
    switched = stage.switch_model(
        controls.switch_model, {controls.model, controls.prompt, controls.lanes}, controls.outputs, **AT_ONCE
    )
    jobs.on([controls.race.click, controls.prompt.submit, rerun.success], controls.inputs, check, race, "race_live")
    jobs.on([switched.success], {controls.model}, lambda _: None, load, "load_model")
    jobs.stop_on(controls.stop.click)
    for number, button in enumerate(controls.examples):
        button.click(partial(controls.example, number), controls.model, controls.prompt, **AT_ONCE)
    controls.new_problem.click(new_problem, None, controls.prompt, **AT_ONCE)
    return controls


def race_endpoint(scheduler: Scheduler) -> None:
    def race(
        prompt: str,
        model: str | None = None,
        schedules: list[str] | None = None,
        width: int | dict[str, int] | None = None,
        max_new_tokens: int | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int = 0,
        order: str = "ltr",
        max_rows: int | None = None,
        adapter: bool = False,
    ) -> dict[str, Any]:
        """Race decoding schedules on a prompt, greedily by default, and return the trace."""
        cap = scheduler.config.default_new_tokens if max_new_tokens is None else max_new_tokens
        lanes = DEFAULT_SCHEDULES if schedules is None else schedules
        options = RaceOptions(lanes, width, cap, temperature, top_k, top_p, seed, order, max_rows)
        name = scheduler.config.default_model if model is None else model
        try:
            scheduler.check(name, prompt, options)
            if adapter and not scheduler.config.hosted(name).profile.optional_adapter:
                raise ExplorerError(f"adapter is Nemotron's proposal-only LoRA, and {name} has none. Leave it out.")
            with closing(
                _race(scheduler, name, bool(adapter), prompt, options, lambda: False, model is None)
            ) as batches:
                return collect(event for batch in batches for event in batch)
        except ExplorerError as error:
            raise gr.Error(str(error), print_exception=False) from None

    api(race, api_name="race", **MODEL_QUEUE)
