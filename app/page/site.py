"""The whole page, and its server."""

import errno
import os
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.responses import JSONResponse

from app.exports.standalone import plotly_script, stylesheet
from app.hosting.config import HostConfig
from app.hosting.scheduler import Scheduler
from app.page.benchmark_tab import benchmark_tab
from app.page.lab_tab import lab_tab, learn_tab
from app.page.race_tab import race_endpoint, race_tab
from decoding import InputError
from decoding.assets import asset
from decoding.limits import MAX_FILE_BYTES

UPLOAD_LIFETIME_SECONDS = 1800
LARGEST_REQUEST = MAX_FILE_BYTES * 3 // 2  # a saved race travels as base64
REMEMBERED_TABS = 64  # Gradio keeps a copy of each tab's components and last race, for 10,000 tabs by default
MASTHEAD = (
    "<h1>Packed-SS <span>Explorer</span></h1><p>Self-speculative decoding, one call at a time. After "
    '<a href="https://arxiv.org/abs/2610.33379" target="_blank" rel="noopener">Chen and Cai</a>.</p>'
)


class RequestSizeLimit:
    """Gradio limits uploads, but reads any other request whole."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        declared, received = dict(scope.get("headers", [])).get(b"content-length", b"0"), 0

        async def counted() -> Any:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return {"type": "http.disconnect"} if received > LARGEST_REQUEST else message

        if declared.isdigit() and int(declared) > LARGEST_REQUEST:
            refusal = {"error": f"The request is too large. Files may have up to {MAX_FILE_BYTES >> 20} MB."}
            await JSONResponse(refusal, 413)(scope, receive, send)
        else:
            await self._app(scope, counted, send)


def _theme() -> gr.Theme:
    """System fonts, so that nothing is fetched; colours come from assets/css."""
    shared = {
        "body_background_fill": "var(--paper)", "body_text_color": "var(--ink)",
        "body_text_color_subdued": "var(--muted)", "background_fill_primary": "var(--card)",
        "background_fill_secondary": "var(--paper)", "block_background_fill": "var(--card)",
        "input_background_fill": "var(--card)", "border_color_primary": "var(--line)",
        "block_border_color": "var(--line)", "input_border_color": "var(--line-strong)",
        "block_title_text_color": "var(--ink)", "block_info_text_color": "var(--muted)",
        "button_primary_background_fill": "var(--accent)", "button_primary_background_fill_hover": "var(--ink)",
        "button_primary_text_color": "var(--card)", "button_secondary_background_fill": "var(--card)",
        "button_secondary_background_fill_hover": "var(--wash)", "button_secondary_text_color": "var(--ink)",
        "button_secondary_border_color": "var(--line-strong)", "slider_color": "var(--accent)",
        "checkbox_background_color_selected": "var(--accent)", "checkbox_label_background_fill": "var(--wash)",
        "checkbox_border_color": "var(--line-strong)",
    }  # fmt: skip
    both = shared | {f"{name}_dark": value for name, value in shared.items()}
    theme = gr.themes.Base(
        primary_hue="pink", neutral_hue="stone", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    )
    return theme.set(**both, color_accent="var(--accent)", input_border_width="1px", button_border_width="1px")


class Site:
    def __init__(self, config: HostConfig) -> None:
        self.config, self.scheduler = config, Scheduler(config)
        gr.set_static_paths([asset("js"), asset("recordings"), asset("paper"), plotly_script()])
        cleaning = (UPLOAD_LIFETIME_SECONDS // 6, UPLOAD_LIFETIME_SECONDS)
        with gr.Blocks(
            title="Packed-SS Explorer", fill_width=True, analytics_enabled=False, delete_cache=cleaning
        ) as demo:
            gr.HTML(MASTHEAD, elem_id="masthead", js_on_load=None, apply_default_css=False)
            with gr.Tabs(elem_id="tabs"):
                with gr.Tab("Race", elem_id="race"):
                    controls = race_tab(self.scheduler)
                with gr.Tab("Learn", elem_id="learn"):
                    learn_tab()
                with gr.Tab("Lab", elem_id="lab"):
                    lab_tab(self.scheduler, controls)
                with gr.Tab("Benchmark", elem_id="benchmark"):
                    benchmark_tab(self.scheduler, controls)
            race_endpoint(self.scheduler)

            def visitor_left(request: gr.Request) -> None:
                self.scheduler.tickets.cancel_before(str(request.session_hash), time.time_ns() // 1000)

            demo.unload(visitor_left)
        self.demo: gr.Blocks = demo.queue(max_size=config.queue_size, api_open=False)

    def launch(self, block: bool = True) -> str:
        """Serve the page, at once; the default model loads behind it. Returns the address."""
        config = self.config
        host = config.host or os.environ.get("GRADIO_SERVER_NAME") or "127.0.0.1"
        _require_free(host, config.port or int(os.environ.get("GRADIO_SERVER_PORT") or 0))

        def knows_password(_: str, password: str) -> bool:
            return secrets.compare_digest(password.encode(), str(config.password).encode())

        _, address, _ = self.demo.launch(
            server_name=host, server_port=config.port, prevent_thread_lock=True, quiet=True, ssr_mode=False,
            theme=_theme(), css=stylesheet(), favicon_path=asset("icon.svg"), footer_links=["api"],
            auth=knows_password if config.password else None, auth_message="Any name, and the password from your host.",
            max_file_size=MAX_FILE_BYTES, run_history=False, enable_monitoring=False,
            state_session_capacity=REMEMBERED_TABS,
            app_kwargs={"middleware": [Middleware(RequestSizeLimit)]},
        )  # fmt: skip
        print(f"Packed-SS Explorer is running on {address}", flush=True)
        self.scheduler.pool.request(config.default_model)
        if block:
            self.demo.block_thread()
        return address


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server(
            (host.strip("[]"), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else str(error.strerror).split(" (")[0]
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None
