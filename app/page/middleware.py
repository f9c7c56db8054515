"""What the server changes in Gradio's answers."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class BehindAProxy:
    """Makes the page work behind a proxy that was told nothing about it, at the root or under a sub-path.

    Such a proxy sends our own address as the Host, and Gradio hands that to the browser as the place to call. But the
    browser knows where it found the page. nginx would also hold back a stream until its buffer was full.
    """

    AMENDMENTS = (
        # Gradio's first script after its configuration.
        (
            b"<script data-gradio-mode>",
            b'<script data-gradio-mode>window.gradio_config.root = new URL(".", location.href).href.slice(0, -1);',
        ),
        # The script that sizes a frame is found from a copy of that address.
        (b'new URL(root || "/",', b"new URL(window.gradio_config.root,"),
        (b'href="/manifest.json"', b'href="manifest.json"'),
    )

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = False

        async def amended(message: Message) -> None:
            nonlocal is_page
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                kind = headers.get("content-type", "")
                if kind.startswith("text/event-stream"):
                    headers["X-Accel-Buffering"] = "no"
                if is_page := kind.startswith("text/html"):
                    del headers["content-length"]
            elif is_page:
                for written, wanted in self.AMENDMENTS:
                    message["body"] = message.get("body", b"").replace(written, wanted, 1)
            await send(message)

        await self._app(scope, receive, amended)
