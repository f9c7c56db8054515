"""How a tab runs a job: it calls an endpoint of Gradio's HTTP API, and reads frames until the job ends or it hangs up.

assets/js/bridge/job-stream.js is the other end.
"""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing

import gradio as gr
import psutil
from gradio.events import api

from app.hosting.job import Job, Subscriber
from app.hosting.queue import JobQueue
from app.page.gradio_gaps import OpenStreams
from app.page.views import Service, reply_to_the_page
from decoding.engines.hardware import choose_device, model_threads
from decoding.files import Json

MakeJob = Callable[[Json], Job]
"""It turns a tab's request into a job, and raises at once if the request is bad."""

LISTENING_SECONDS = 30  # A page opens its stream straight after its call, unless it was closed in between.


def shares_cores_with(address: str | None, device: str | None) -> bool:
    """Return whether a browser at this address would take a core from the model whenever it draws."""
    has_spare_core = (psutil.cpu_count() or 1) > model_threads()
    return address in ("127.0.0.1", "::1") and choose_device(device) == "cpu" and not has_spare_core


def job_endpoint(tab: str, queue: JobQueue, streams: OpenStreams, make_job: MakeJob) -> Service:
    """Add the endpoint TAB_job. Return the service `admit`, by which the tab checks a request before it sends it."""

    async def checked(asked: Json) -> tuple[Job, str]:
        queue.worker.pool.require_sound_device()
        return await asyncio.to_thread(make_job, asked["request"]), str(asked["visitor"])[:64]

    async def admit(asked: Json) -> None:
        queue.require_capacity(*await checked(asked))

    async def stream(asked: str, request: gr.Request) -> AsyncIterator[dict]:  # type: ignore[type-arg]
        """`asked` is JSON text, which Gradio does not search for files."""
        connection = await streams.wait_for(str(request.session_hash), LISTENING_SECONDS)
        if connection is None:
            return
        with reply_to_the_page() as refusal:
            job, visitor = await checked(json.loads(asked))
            shares_cores = shares_cores_with(request.client and request.client.host, queue.config.device)
            async with aclosing(frames(queue, job, Subscriber(visitor, connection.hung_up, shares_cores))) as news:
                async for frame in news:
                    yield frame
        if refusal:
            yield {"chunks": [], "ended": True} | refusal

    # Our queue decides who has the model, so Gradio's lets every call in.
    api(stream, api_name=f"{tab}_job", api_visibility="undocumented", concurrency_limit=None)
    return admit


async def frames(queue: JobQueue, asked: Job, subscriber: Subscriber) -> AsyncGenerator[Json, None]:
    """Yield a frame at least once a second. Each holds only the chunks that this subscriber has not had."""
    sent, arrived = 0, time.monotonic()
    async with aclosing(queue.follow(asked, subscriber)) as news:
        async for job in news:
            frame: Json = {"chunks": job.chunks[sent:], "ended": job.ended_at is not None}
            frame["paced"], sent = subscriber.shares_cores, len(job.chunks)
            if job.error:
                frame["error"] = job.error.in_page
            if place := queue.place(job):
                frame["waiting"] = {"place": place[0], "seconds": place[1], "canWatch": bool(queue.public_race())}
            if job is not asked or len(job.subscribers) > 1:
                frame["shared"] = {"age": max(0.0, arrived - (job.ended_at or arrived))}
            yield frame
