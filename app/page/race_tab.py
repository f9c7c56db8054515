"""The Race tab, and the `/race` endpoint."""

from contextlib import closing
from typing import Any, cast

import gradio as gr
from gradio.events import api

from app.hosting.gradio_queue import MODEL_QUEUE, watch_for_departure
from app.hosting.jobs import RaceJob
from app.hosting.scheduler import Scheduler
from app.page import services
from app.page.choices import race_data, read_settings
from app.page.views import Work, view_with_jobs
from decoding import ExplorerError, Model, RunError, collect
from decoding.files import Json
from decoding.races.racing import plan_race
from decoding.traces.events import Event


def _race(scheduler: Scheduler, settings: Json, fall_back: bool) -> Work:
    chosen = read_settings(scheduler.config, settings)
    scheduler.check(chosen.model, chosen.prompt, chosen.options)

    def make_job(model: Model) -> RaceJob:
        return RaceJob(plan_race(model, chosen.prompt, chosen.options))

    return lambda cancelled: scheduler.work(chosen.model, chosen.adapter, make_job, cancelled, fall_back, chosen.dtype)


def race_tab(scheduler: Scheduler) -> None:
    config = scheduler.config

    def model_status(_: object) -> Json:
        return scheduler.pool.status(config.default_model, config.hosted(config.default_model).quickest_dtype)

    def prepare(settings: Json) -> Work:
        return _race(scheduler, settings, fall_back=not settings.get("only_this_model"))

    asked = [model_status, services.new_problem, services.open_race, services.page_shell]
    view_with_jobs("race", race_data(config), asked, scheduler, prepare)


def race_endpoint(scheduler: Scheduler) -> None:
    def race(
        prompt: str | list[dict[str, Any]] | dict[str, Any],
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
        raw: bool = False,
        chat_template_kwargs: dict[str, Any] | None = None,
        dtype: str | None = None,
    ) -> dict[str, Any]:
        """Race decoding schedules on a prompt, greedily by default, and return the trace."""
        settings = dict(locals())
        try:
            with closing(_race(scheduler, settings, fall_back=model is None)(watch_for_departure())) as batches:
                trace = collect(cast(Event, event) for batch in batches for event in batch)
            if not trace.get("verdict") and "cut_short" not in trace:
                raise RunError("Nobody was reading this race while others waited, so it was stopped. Run it again.")
            if "cut_short" in trace and "lanes" not in trace:
                raise RunError(f"{trace['cut_short']} It had not got past warming up. Try it again.")
        except ExplorerError as error:
            raise gr.Error(str(error), print_exception=False) from None
        return dict(trace)

    api(race, api_name="race", **MODEL_QUEUE)
