"""The Race tab, and the `/race` endpoint."""

import asyncio
import json
from contextlib import aclosing
from dataclasses import asdict, replace
from typing import Any

import gradio as gr
from gradio.events import api

from app.hosting.broadcast import Order, events_in
from app.hosting.gradio_queue import callers_seat
from app.hosting.jobs import expected_size, race_job, tokens_in
from app.hosting.scheduler import Scheduler
from app.page import services
from app.page.choices import examples_for, race_data
from app.page.orders import order_of, read_settings
from app.page.views import view_with_jobs
from decoding import ExplorerError, RunError, collect
from decoding.engines.hardware import choose_device
from decoding.files import Json
from decoding.prompts.checking import checked_prompt
from decoding.races.racing import plan_race


def _race(scheduler: Scheduler, settings: Json, fall_back: bool) -> Order:
    config, chosen = scheduler.config, read_settings(scheduler, settings)
    prompt = checked_prompt(settings.get("prompt", ""), chosen.options.raw)
    size = expected_size(chosen.lanes, tokens_in(prompt))
    # An example is the host's text, not a visitor's.
    is_example = prompt in examples_for(config.hosted(chosen.model).profile).values()
    return replace(
        order_of(scheduler, chosen, lambda model: race_job(plan_race(model, prompt, chosen.options)), size, fall_back),
        key=json.dumps([prompt, asdict(chosen)], sort_keys=True),
        is_public=(is_example and not chosen.options.chat_template_kwargs) or config.open_room,
        # A GPU's captured graphs serve one race at a time, and only the default model is sure to be loaded.
        can_take_turns=choose_device(config.device) == "cpu" and chosen.model == config.default_model,
    )


def race_tab(scheduler: Scheduler) -> None:
    config = scheduler.config

    def model_status(_: object) -> Json:
        status = scheduler.pool.status(config.default_model, config.hosted(config.default_model).quickest_dtype)
        return status | {"standIn": config.stand_in_for(config.default_model)}

    def room_race(asked: Json) -> Json | None:
        """More of a race that anybody may watch, for those who wait."""
        job = scheduler.line.public_race(asked.get("name"))
        if job is None:
            return None
        return {"name": job.name, "ended": bool(job.ended_at), "chunks": job.chunks[int(asked["seen"]) :]}

    def prepare(settings: Json) -> Order:
        return _race(scheduler, settings, fall_back=not settings.get("only_this_model"))

    asked = [model_status, room_race, services.new_problem, services.open_race, services.page_shell]
    view_with_jobs("race", race_data(config), asked, scheduler, prepare)


def race_endpoint(scheduler: Scheduler) -> None:
    async def race(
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
        line = scheduler.line
        try:
            # A program measures, so it gets a race of its own, which nobody else sees.
            own = replace(_race(scheduler, settings, fall_back=model is None), key=None, is_public=False)
            chunks: list[str] = []
            async with aclosing(line.attend(own, callers_seat(line.is_held_up_by))) as news:
                async for job in news:
                    if job.error:
                        raise job.error
                    chunks = job.chunks
            trace = await asyncio.to_thread(collect, events_in(chunks))
            if not trace.get("verdict") and "cut_short" not in trace:
                raise RunError("Nobody was reading this race while others waited, so it was stopped. Run it again.")
            if "cut_short" in trace and "lanes" not in trace:
                raise RunError(f"{trace['cut_short']} It had not got past warming up. Try it again.")
        except ExplorerError as error:
            raise gr.Error(str(error), print_exception=False) from None
        return dict(trace)

    api(race, api_name="race", concurrency_limit=None)
