"""The whole page, and its server."""

import errno
import os
import secrets
import socket
import sys
from functools import partial

import gradio as gr
from starlette.middleware import Middleware

from app.exports.standalone import MASTHEAD, plotly_script, stylesheet
from app.hosting.config import HostConfig
from app.hosting.gradio_queue import Line, let_callers_omit, require_known_gradio
from app.hosting.scheduler import Scheduler
from app.page.benchmark_tab import benchmark_tab
from app.page.job_sizes import waiting_job
from app.page.lab_tab import lab_tab, learn_tab
from app.page.middleware import BehindAProxy, Health, RequestSizeLimit
from app.page.race_tab import race_endpoint, race_tab
from decoding import InputError
from decoding.assets import asset

REMEMBERED_TABS = 64  # Gradio keeps a copy of each tab's components and last race, for 10,000 tabs by default
ESTIMATE_SECONDS = 3  # between Gradio's own estimates, which go to every waiting caller
LOGIN_HINT = "Type any user name, such as guest, and the password from your host."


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
        primary_hue="stone", neutral_hue="stone", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    )
    return theme.set(**both, color_accent="var(--accent)", input_border_width="1px", button_border_width="1px")


class Site:
    def __init__(self, config: HostConfig) -> None:
        self.config, self.scheduler = config, Scheduler(config)
        gr.set_static_paths([asset("js"), asset("recordings"), plotly_script()])
        with gr.Blocks(title="Packed-SS Explorer", fill_width=True, analytics_enabled=False) as demo:
            gr.HTML(MASTHEAD, elem_id="masthead", js_on_load=None, apply_default_css=False)
            with gr.Tabs(elem_id="tabs"):
                with gr.Tab("Race", elem_id="race"):
                    race_tab(self.scheduler)
                with gr.Tab("Learn", elem_id="learn"):
                    learn_tab()
                with gr.Tab("Lab", elem_id="lab"):
                    lab_tab(self.scheduler)
                with gr.Tab("Benchmark", elem_id="benchmark"):
                    benchmark_tab(self.scheduler)
            race_endpoint(self.scheduler)
        self.demo: gr.Blocks = demo.queue(ESTIMATE_SECONDS, max_size=config.queue_size, api_open=False)
        require_known_gradio(self.demo)
        let_callers_omit(self.demo, "race", [False, None, None])  # raw, chat_template_kwargs and dtype
        self.scheduler.waiting = Line(self.demo, config, partial(waiting_job, self.scheduler)).waiting

    def launch(self, block: bool = True) -> str:
        """Serve the page, at once; the default model loads behind it. Returns the address."""
        config, host = self.config, self.config.host
        _require_free(host, config.port or int(os.environ.get("GRADIO_SERVER_PORT") or 0))

        def knows_password(_: str, password: str) -> bool:
            return secrets.compare_digest(password.encode(), str(config.password).encode())

        middleware = [Middleware(RequestSizeLimit), Middleware(Health, self._device_fault), Middleware(BehindAProxy)]
        _, address, _ = self.demo.launch(
            server_name=host, server_port=config.port, prevent_thread_lock=True, quiet=True, ssr_mode=False,
            theme=_theme(), css=stylesheet(), favicon_path=asset("icon.svg"), footer_links=["api"],
            auth=knows_password if config.password else None, auth_message=LOGIN_HINT,
            max_file_size=1,  # files travel inside requests, so Gradio's upload route has no use
            run_history=False, enable_monitoring=False,
            state_session_capacity=REMEMBERED_TABS,
            app_kwargs={"middleware": middleware},
        )  # fmt: skip
        for notice in config.notices:
            print(notice, file=sys.stderr)
        print(f"Packed-SS Explorer is running on {address}", flush=True)
        self.scheduler.pool.request(config.default_model, config.hosted(config.default_model).quickest_dtype)
        if block:
            self.demo.block_thread()
        return address

    def _device_fault(self) -> str | None:
        return self.scheduler.pool.device_fault


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server(
            (host.strip("[]"), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else str(error.strerror).split(" (")[0]
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None
