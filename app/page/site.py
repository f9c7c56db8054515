"""`Site` builds the whole page, and serves it."""

import errno
import html
import os
import secrets
import socket
import sys
import time
from contextlib import suppress

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from app.exports.standalone import MASTHEAD, plotly_script, stylesheet
from app.hosting.config import HostConfig
from app.hosting.queue import JobQueue
from app.page.benchmark_tab import benchmark_tab
from app.page.gradio_gaps import GradioGaps, OpenStreams
from app.page.health import health_route, heartbeat_route
from app.page.lab_tab import lab_tab, learn_tab
from app.page.race_api import race_endpoint
from app.page.race_tab import race_tab
from decoding import InputError, limits
from decoding.assets import asset

LARGEST_REQUEST = limits.MAX_FILE_BYTES * 3 // 2  # A file travels as base64.
# Gradio keeps state for this many sessions, and each tab and each job is one. Rebuilding an evicted one is slow.
REMEMBERED_TABS = 1000
MOST_CALLERS = 1500  # So many may wait or watch at once. Gradio holds back any more until one leaves.
# The login page gets the theme but not our stylesheet, so each colour needs a value of its own there.
BEFORE_LOGIN = {
    "paper": ("#f8f5ef", "#16161a"), "card": ("#ffffff", "#1f1f25"), "wash": ("#f1ede5", "#2b2b33"),
    "line": ("#e2dcd0", "#35353e"), "line-strong": ("#c4bcab", "#565663"), "ink": ("#221f1a", "#ece9e2"),
    "muted": ("#6a6458", "#a9a59c"), "accent": ("#221f1a", "#ece9e2"),
}  # fmt: skip


def _login_message() -> str:
    hint = "<b>Packed-SS Explorer</b><br>Type any user name, such as guest, and the password from your host."
    if space := html.escape(os.environ.get("SPACE_HOST", "").split(",")[0]):
        # Inside the Hub's frame the login needs third-party cookies, which Safari and private windows refuse.
        hint += f' If this page comes back, <a href="https://{space}" target="_blank">log in at {space}</a>.'
    return hint


def _theme() -> gr.Theme:
    """Return a theme with system fonts, so that nothing is fetched, and with the colours of assets/css."""
    shared = {
        "body_background_fill": "paper", "body_text_color": "ink",
        "body_text_color_subdued": "muted", "background_fill_primary": "card",
        "background_fill_secondary": "paper", "block_background_fill": "card",
        "input_background_fill": "card", "border_color_primary": "line",
        "block_border_color": "line", "input_border_color": "line-strong",
        "block_title_text_color": "ink", "block_info_text_color": "muted",
        "button_primary_background_fill": "accent", "button_primary_background_fill_hover": "ink",
        "button_primary_text_color": "card", "button_secondary_background_fill": "card",
        "button_secondary_background_fill_hover": "wash", "button_secondary_text_color": "ink",
        "button_secondary_border_color": "line-strong", "slider_color": "accent",
        "checkbox_background_color_selected": "accent", "checkbox_label_background_fill": "wash",
        "checkbox_border_color": "line-strong",
    }  # fmt: skip
    both: dict[str, str] = {}
    for name, colour in shared.items():
        light, dark = BEFORE_LOGIN[colour]
        both |= {name: f"var(--{colour}, {light})", f"{name}_dark": f"var(--{colour}, {dark})"}
    theme = gr.themes.Base(
        primary_hue="stone", neutral_hue="stone", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    )
    return theme.set(**both, color_accent="var(--accent)", input_border_width="1px", button_border_width="1px")


class Site:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        self.queue = JobQueue(config)
        self._streams = OpenStreams()
        gr.set_static_paths([asset("js"), asset("recordings"), plotly_script()])
        with gr.Blocks(title="Packed-SS Explorer", fill_width=True, analytics_enabled=False) as demo:
            gr.HTML(MASTHEAD, elem_id="masthead", js_on_load=None, apply_default_css=False)
            with gr.Tabs(elem_id="tabs"):
                with gr.Tab("Race", elem_id="race"):
                    race_tab(self.queue, self._streams)
                with gr.Tab("Learn", elem_id="learn"):
                    learn_tab()
                with gr.Tab("Lab", elem_id="lab"):
                    lab_tab(self.queue, self._streams)
                with gr.Tab("Benchmark", elem_id="benchmark"):
                    benchmark_tab(self.queue, self._streams)
            self._race_defaults = race_endpoint(self.queue, self._streams)
        self.demo: gr.Blocks = demo.queue(max_size=config.queue_size + MOST_CALLERS, api_open=False)

    def launch(self, block: bool = True) -> str:
        """Serve the page at once, and load the default model behind it. Return the page's address."""
        config, host = self.config, self.config.host
        _require_free(host, config.port or int(os.environ.get("GRADIO_SERVER_PORT") or 0))

        def knows_password(_: str, password: str) -> bool:
            return secrets.compare_digest(password.encode(), str(config.password).encode())

        # Gradio limits uploads, but reads any other request whole.
        size_limit = Middleware(RequestBodyLimitMiddleware, LARGEST_REQUEST)
        middleware = [size_limit, Middleware(GradioGaps, self._streams, self._race_defaults)]
        routes = [health_route(self.queue.worker.pool), heartbeat_route(config, lambda: self.demo.is_running)]
        _, address, _ = self.demo.launch(
            server_name=host, server_port=config.port, prevent_thread_lock=True, quiet=True, ssr_mode=False,
            theme=_theme(), css=stylesheet(), favicon_path=asset("icon.svg"), footer_links=["api"],
            auth=knows_password if config.password else None, auth_message=_login_message(),
            max_file_size=1,  # Files travel inside requests, so Gradio's upload route has no use.
            run_history=False, enable_monitoring=False,
            state_session_capacity=REMEMBERED_TABS, max_threads=MOST_CALLERS,
            app_kwargs={"middleware": middleware, "routes": routes},
        )  # fmt: skip
        for notice in config.notices:
            print(notice, file=sys.stderr)
        print(f"Packed-SS Explorer is running on {address}", flush=True)
        self.queue.worker.pool.request(config.default_model, config.hosted(config.default_model).quickest_dtype)
        if block:
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(1)
            self.demo.close(verbose=False)
        return address


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server(
            (host.strip("[]"), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else str(error.strerror).split(" (")[0]
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None
