"""A view is a `gr.HTML` whose contents a JavaScript module owns. It asks the server for things through services."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from app.exports.standalone import plotly_script, shared_facts
from app.hosting.faults import log_fault
from decoding import ExplorerError
from decoding.assets import asset
from decoding.files import Json

Service = Callable[[Any], Any]
"""A service is a function that a view calls by name, without queueing.

A plain function runs on a thread, and a coroutine on the event loop.
"""

NOT_UNDERSTOOD = "The page sent a request that the server does not understand. Reload it."


def file_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix(), safe='/:')}"


def view(tab: str, data: Json, services: Sequence[Service]) -> gr.HTML:
    """Start assets/js/TAB/tab.js. The template is constant, so no user's text passes through Gradio's templating."""
    urls = {"assets": file_url(asset()) + "/", "plotly": file_url(plotly_script())}
    script = f"""
        const base = new URL(".", location.href);
        import(new URL({json.dumps(urls["assets"] + "js/bridge/mount.js")}, base)).then(({{ mount }}) =>
            mount({{ root: element.querySelector(".ps"), base, server, ...JSON.parse(props.given) }}));
    """
    return gr.HTML(
        None,
        # Gradio searches the script's text for every new session, so the data travels beside it.
        given=json.dumps({"tab": tab, "urls": urls, "data": data, "facts": shared_facts()}),
        html_template='<div class="ps"></div>',
        js_on_load=script,
        apply_default_css=False,
        server_functions=[_as_server_function(service) for service in services],
        elem_id=f"{tab}-view",
    )


@contextmanager
def reply_to_the_page() -> Iterator[Json]:
    """Yield a reply to fill in. If the request turns out to be bad, the reply's "error" says why."""
    reply: Json = {}
    try:
        yield reply
    except ExplorerError as error:
        reply["error"] = error.in_page
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        log_fault("A request failed", error)  # The fault may be ours, so the host is told.
        reply["error"] = NOT_UNDERSTOOD


def _as_server_function(service: Service) -> Service:
    def on_a_thread(argument: Any) -> Json:
        with reply_to_the_page() as reply:
            reply["value"] = service(argument)
        return reply

    async def on_the_event_loop(argument: Any) -> Json:
        with reply_to_the_page() as reply:
            reply["value"] = await service(argument)
        return reply

    return wraps(service)(on_the_event_loop if inspect.iscoroutinefunction(service) else on_a_thread)
