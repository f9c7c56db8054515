"""Programs race through the `/race` endpoint, which returns the whole trace."""

import asyncio
import inspect
from contextlib import aclosing
from dataclasses import replace
from typing import Any

import gradio as gr
from gradio.events import api

from app.hosting.job import Subscriber, events_in
from app.hosting.queue import JobQueue
from app.page.gradio_gaps import OpenStreams
from app.page.race_tab import race_job
from decoding import ExplorerError, RunError, collect
from decoding.files import Json

MOST_UNREAD_CALLS = 500
UNREAD_SECONDS = 3600


def race_endpoint(queue: JobQueue, streams: OpenStreams) -> list[Any]:
    """Add the endpoint, and return the defaults of its arguments in order."""

    async def race(
        request: gr.Request,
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
        sent = dict(locals(), only_this_model=model is not None)
        try:
            return await _trace_of(queue, streams, str(request.session_hash), sent)
        except ExplorerError as error:
            raise gr.Error(str(error), print_exception=False) from None

    api(race, api_name="race", concurrency_limit=None)
    _request, _prompt, *optional = inspect.signature(race).parameters.values()
    return ["", *(parameter.default for parameter in optional)]


async def _trace_of(queue: JobQueue, streams: OpenStreams, session: str, sent: Json) -> Json:
    queue.worker.pool.require_sound_device()
    # A program measures, so it gets a race of its own, which nobody else sees.
    job = replace(race_job(queue.config, sent), key=None, is_public=False)
    # A race starts only once its caller reads. One that nobody fetches then takes neither the model nor memory.
    patience = UNREAD_SECONDS if streams.awaited < MOST_UNREAD_CALLS else 1
    stream = await streams.wait_for(session, patience)
    if stream is None:
        raise RunError("Nobody came for this race's result, so it was not run. Ask for it again.")
    async with aclosing(queue.follow(job, Subscriber(session if stream.has_session else None, stream.hung_up))) as news:
        async for _ in news:
            pass
    if job.is_cancelled:
        raise RunError("The caller hung up, so this race was stopped.")
    if job.error:
        raise job.error
    trace = await asyncio.to_thread(collect, events_in(job.chunks))
    if "cut_short" in trace and "lanes" not in trace:
        raise RunError(f"{trace['cut_short']} It had not got past warming up. Try it again.")
    return dict(trace)
