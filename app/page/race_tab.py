"""The Race tab turns a visitor's settings into a job that races the lanes."""

import json
from dataclasses import asdict, replace
from functools import partial

from app.hosting.config import HostConfig
from app.hosting.estimates import size_of
from app.hosting.job import Job, JobEvents, OnDevice
from app.hosting.queue import JobQueue
from app.page import services
from app.page.choices import examples_for, race_data
from app.page.gradio_gaps import OpenStreams
from app.page.job_endpoint import job_endpoint
from app.page.settings import read_settings
from app.page.views import view
from decoding import Model
from decoding.files import Json
from decoding.prompts.checking import checked_prompt
from decoding.races.racing import plan_race, run_race


def race_job(config: HostConfig, sent: Json) -> Job:
    """Check the keywords of `/race`. With "only_this_model", no other model stands in for one that cannot load."""
    settings = read_settings(config, sent)
    prompt = checked_prompt(sent.get("prompt", ""), settings.options.raw)

    def work(model: Model, on_device: OnDevice) -> JobEvents:
        yield from on_device(partial(run_race, plan=plan_race(model, prompt, settings.options)))

    # An example is the host's text, and not a visitor's.
    is_example = prompt in examples_for(config.hosted(settings.model.name).profile).values()
    return Job(
        replace(settings.model, may_fall_back=not sent.get("only_this_model")),
        work,
        size_of(settings.lanes, [prompt]),
        key=json.dumps([prompt, asdict(settings)], sort_keys=True),
        is_public=(is_example and not settings.options.chat_template_kwargs) or config.open_room,
    )


def race_tab(queue: JobQueue, streams: OpenStreams) -> None:
    config = queue.config

    async def model_status(_: object) -> Json:
        status = queue.worker.pool.status(config.default_model, config.hosted(config.default_model).quickest_dtype)
        return status | {"standIn": config.stand_in_for(config.default_model)}

    async def public_race(asked: Json) -> Json | None:
        """Return more of a race that anybody may watch, for a visitor who waits."""
        job = queue.public_race(asked.get("name"))
        if job is None:
            return None
        return {"name": job.name, "ended": bool(job.ended_at), "chunks": job.chunks[int(asked["seen"]) :]}

    admit = job_endpoint("race", queue, streams, partial(race_job, config))
    offered = [admit, model_status, public_race, services.new_problem, services.open_race, services.page_shell]
    view("race", race_data(config), offered)
