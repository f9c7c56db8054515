"""The bridge to the browser's views: a `gr.HTML` that a JavaScript module owns, and jobs that stream into it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from app.exports.standalone import plotly_script, shared_facts
from app.hosting.broadcast import Broadcast, Order
from app.hosting.gradio_queue import callers_seat
from app.hosting.pacing import shares_cores_with
from app.hosting.scheduler import Scheduler
from decoding import ExplorerError
from decoding.assets import asset
from decoding.files import Json

Service = Callable[[Any], Any]
"""A function that the view calls by name, without queueing."""
PrepareJob = Callable[[Json], Order]
"""Checks a view's request, and raises at once if it is bad."""

NOT_UNDERSTOOD = "The page sent a request that the server does not understand. Reload it."


def file_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix(), safe='/:')}"


def view(room: str, data: Json, services: Sequence[Service], events: Sequence[str] = ()) -> gr.HTML:
    """Starts assets/js/ROOM/tab.js. The template is constant, so no user's text passes through Gradio's templating."""
    urls = {"assets": file_url(asset()) + "/", "plotly": file_url(plotly_script())}
    # Gradio finds a custom event by seeing its name, in quotes, in this script.
    triggers = ", ".join(f"{name}: (data) => trigger('{name}', data)" for name in events)
    script = f"""
        const base = (window.gradio_config?.root ?? location.origin).replace(/\\/?$/, "/");
        import(new URL({json.dumps(urls["assets"] + "js/bridge/mount.js")}, base)).then(({{ mount }}) => mount({{
            room: {json.dumps(room)}, root: element.querySelector(".ps"), base, urls: {json.dumps(urls)},
            data: {json.dumps(data)}, facts: {json.dumps(shared_facts())}, server, emit: {{ {triggers} }},
            frame: () => props.value, onFrame: (listener) => watch("value", listener),
        }}));
    """
    return gr.HTML(
        None,
        html_template='<div class="ps"></div>',
        js_on_load=script,
        apply_default_css=False,
        server_functions=[_reporting_errors(service) for service in services],
        elem_id=f"{room}-view",
    )


def _reporting_errors(service: Service) -> Callable[[Any], Json]:
    @wraps(service)
    def call(argument: Any) -> Json:
        try:
            return {"value": service(argument)}
        except ExplorerError as error:
            return {"error": error.in_page}
        except (KeyError, TypeError, ValueError):
            return {"error": NOT_UNDERSTOOD}

    return call


def view_with_jobs(
    room: str, data: Json, services: Sequence[Service], scheduler: Scheduler, prepare: PrepareJob
) -> gr.HTML:
    """A view that runs jobs in the model's queue. assets/js/state/jobs.js is the other end."""
    line = scheduler.line

    def admit(asked: Json) -> int:
        """Bad input is refused before it waits, and leaves what is running alone."""
        line.require_room(prepare(asked["request"]), str(asked["view"]))
        return scheduler.tickets.issue(str(asked["view"])[:64])

    def withdraw(asked: Json) -> None:
        scheduler.tickets.withdraw(str(asked["view"])[:64], int(asked["ticket"]))

    async def stream(event: gr.EventData, request: gr.Request) -> AsyncIterator[Json]:
        asked, seat, arrived = event._data, callers_seat(line.is_held_up_by), time.monotonic()
        owner, ticket, has_hung_up = str(asked["view"])[:64], asked["ticket"], seat.has_left
        seat.has_left = lambda: has_hung_up() or scheduler.tickets.replaced(owner, ticket)
        seat.is_paced = shares_cores_with(request.client and request.client.host, scheduler.config.device)
        blank = {"ticket": ticket, "chunks": [], "paced": seat.is_paced, "ended": True}

        def frame(job: Broadcast) -> Json:
            """`chunks` only grows, so Gradio sends each once, and a browser that skips a frame loses nothing."""
            ended_at, place = job.ended_at, line.place(job)
            age = max(0.0, arrived - (ended_at or arrived))
            return blank | {
                "chunks": list(job.chunks),
                "ended": ended_at is not None,
                "error": job.error and job.error.in_page,
                "line": place and place | {"canWatch": bool(line.public_race())},
                "shared": {"age": age} if seat is not job.owner or len(job.seats) > 1 else None,
            }

        try:
            order = await asyncio.to_thread(prepare, asked["request"])  # this endpoint can be called without `admit`
            async with aclosing(line.attend(order, seat)) as news:
                async for job in news:
                    yield frame(job)
        except ExplorerError as error:
            yield blank | {"error": error.in_page}
        except (KeyError, TypeError, ValueError):
            yield blank | {"error": NOT_UNDERSTOOD}
        if seat.has_left():
            yield gr.skip()  # Gradio sends a job's last frame again, which could replace one of the job after it

    output = view(room, data, [admit, withdraw, *services], ["run_job"])
    running = output.run_job(
        stream,
        None,
        output,
        api_name=f"{room}_job",
        api_visibility="undocumented",
        show_progress="hidden",
        trigger_mode="multiple",
        concurrency_limit=None,  # our own line decides who has the model
    )
    running.failure(
        None, js=f"() => {{ document.querySelector('#{room}-view .ps').dispatchEvent(new Event('lost')); }}"
    )
    return output
