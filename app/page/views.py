"""The bridge to the browser's views: a `gr.HTML` that a JavaScript module owns, and jobs that stream into it."""

import base64
import json
import logging
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import wraps
from pathlib import Path
from traceback import format_tb
from typing import Any
from urllib.parse import quote

import gradio as gr

from app.exports.standalone import plotly_script
from app.hosting.pacing import let_the_browser_draw, shares_cores_with
from app.hosting.scheduler import Batches, Scheduler
from decoding import ExplorerError
from decoding.assets import asset

Json = dict[str, Any]
Values = dict[Any, Any]
"""Component -> its value."""
Work = Callable[[Values, Callable[[], bool]], Batches]

MODEL_QUEUE: Json = {"concurrency_id": "model", "concurrency_limit": 1}
AT_ONCE: Json = {"queue": False, "show_progress": "hidden", "api_visibility": "private"}
log = logging.getLogger(__name__)


def file_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix(), safe='/:')}"


def view(module: str, data: Json, services: Sequence[Callable[[Any], Any]] = (), events: Sequence[str] = ()) -> gr.HTML:
    """The template is constant, so no text from a user or a model ever passes through Gradio's templating."""
    urls = {"assets": file_url(asset()) + "/", "plotly": file_url(plotly_script())}
    # Gradio finds a custom event by seeing its name, in quotes, in this script.
    triggers = ", ".join(f"{name}: (data) => trigger('{name}', data)" for name in events)
    script = f"""
        const base = (window.gradio_config?.root ?? location.origin).replace(/\\/?$/, "/");
        import(new URL({json.dumps(urls["assets"] + "js/mount.js")}, base)).then(({{ mount }}) => mount({{
            module: {json.dumps(module)}, root: element.querySelector(".ps"), base, urls: {json.dumps(urls)},
            data: {json.dumps(data)}, server: {"server" if services else "null"}, emit: {{ {triggers} }},
            frame: () => props.value, onFrame: (listener) => watch("value", listener),
        }}));
    """
    return gr.HTML(
        None,
        html_template='<div class="ps"></div>',
        js_on_load=script,
        apply_default_css=False,
        server_functions=[_reporting_errors(service) for service in services] or None,
        elem_id=f"{module}-view",
    )


def _reporting_errors(service: Callable[[Any], Any]) -> Callable[[Any], Json]:
    @wraps(service)
    def call(argument: Any) -> Json:
        try:
            return {"value": service(argument)}
        except ExplorerError as error:
            return {"error": str(error)}
        except (KeyError, TypeError, ValueError):
            return {"error": "The page sent a request that the server does not understand. Reload it."}

    return call


def _frame(ticket: float, chunks: list[str], state: str, error: str | None = None) -> Json:
    """`chunks` only grows, so Gradio sends each once, and a browser that skips a frame loses nothing."""
    return {"ticket": ticket, "chunks": list(chunks), "state": state, "error": error}


def _chunk(events: list[Json]) -> str:
    """Compressed, because in the browser Gradio serialises the whole value again for every frame."""
    return base64.b64encode(zlib.compress(json.dumps(events, separators=(",", ":")).encode(), 3)).decode()


def refusal(error: ExplorerError) -> Json:
    """The time makes a repeated refusal a new value, which the view then sees."""
    return {"refusal": str(error), "at": time.time()}


class JobStream:
    """Runs a tab's jobs in the model queue and streams their events to its view."""

    def __init__(self, scheduler: Scheduler, output: gr.HTML, queue_note: gr.HTML) -> None:
        self._scheduler, self._output, self._queue_note = scheduler, output, queue_note
        self._ticket = gr.Number(0, visible=False)
        self._running: list[Any] = []

    def on(
        self, triggers: Sequence[Any], inputs: set[Any], check: Callable[[Values], None], work: Work, name: str
    ) -> None:
        tickets = self._scheduler.tickets

        def admit(values: Values, request: gr.Request) -> tuple[Any, Json]:
            """Bad input is refused before it waits, and leaves what is running alone."""
            try:
                check(values)
            except ExplorerError as error:
                raise gr.Error(str(error), visible=False, print_exception=False) from None
            ticket = tickets.issue(str(request.session_hash))
            return ticket, _frame(ticket, [], "waiting")

        def explain(values: Values) -> Any:
            """Gradio shows no error of an unqueued event, so the view is told separately."""
            try:
                check(values)
            except ExplorerError as error:
                return refusal(error)
            return gr.skip()

        def stream(values: Values, request: gr.Request) -> Iterator[Json]:
            ticket, visitor = values[self._ticket] or 0, str(request.session_hash)
            chunks: list[str] = []
            take_turns = shares_cores_with(request.client and request.client.host, self._scheduler.config.device)
            try:
                check(values)  # this endpoint can be called without the one before it
                with closing(work(values, lambda: tickets.cancelled(visitor, ticket))) as batches:
                    for batch in batches:
                        if batch:
                            chunks.append(_chunk(batch))
                        yield _frame(ticket, chunks, "running")
                        if batch and take_turns:
                            let_the_browser_draw()
                yield _frame(ticket, chunks, "ended")
            except ExplorerError as error:
                yield _frame(ticket, chunks, "ended", str(error))
            except Exception as error:  # the message might quote a prompt, so only its class and place are logged
                log.error("%s failed: %s\n%s", name, type(error).__name__, "".join(format_tb(error.__traceback__)))
                yield _frame(ticket, chunks, "ended", f"The server failed ({type(error).__name__}). Try again.")

        for number, trigger in enumerate(triggers):
            admitted = trigger(admit, inputs, [self._ticket, self._output], trigger_mode="multiple", **AT_ONCE)
            admitted.failure(explain, inputs, self._output, **AT_ONCE)
            running = admitted.success(
                stream,
                inputs | {self._ticket},
                self._output,
                api_name=name + f"_{number}" * bool(number),
                api_visibility="undocumented",
                show_progress="minimal",
                show_progress_on=self._queue_note,
                trigger_mode="multiple",
                **MODEL_QUEUE,
            )
            running.failure(None, js=self._tell_view("refused"))
            self._running.append(running)

    def stop_on(self, trigger: Any) -> None:
        def stop(ticket: float | None, request: gr.Request) -> None:
            self._scheduler.tickets.cancel_before(str(request.session_hash), (ticket or 0) + 1)

        trigger(stop, self._ticket, **AT_ONCE)
        trigger(None, js=self._tell_view("stopped"), cancels=self._running)

    def _tell_view(self, what: str) -> str:
        return f"() => {{ document.querySelector('#{self._output.elem_id} .ps').dispatchEvent(new Event('{what}')); }}"


def queue_note() -> gr.HTML:
    """Gradio draws the visitor's place in the queue over this."""
    return gr.HTML("", elem_classes="queue-note", js_on_load=None, padding=False)
