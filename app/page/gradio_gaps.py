"""Three promises that Gradio has no setting for. One middleware keeps them, by watching and amending HTTP requests.

It touches none of Gradio's objects. Its one change to an answer is a header that asks a proxy not to buffer a stream.
tests/hosting runs it on both ends of the version range.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

RESULT_STREAM = re.compile(r"/gradio_api/(?:queue/data|call/(?:v2/)?\w+/(?P<event>\w+))$")


@dataclass(frozen=True)
class Stream:
    """The connection on which a caller reads its results."""

    has_session: bool
    hung_up: asyncio.Future[None]


class OpenStreams:
    """Gradio never tells a handler whether its caller is reading, or has hung up. This does."""

    def __init__(self) -> None:
        self.by_session: dict[str, Stream] = {}
        self.changed = asyncio.Condition()
        self.awaited = 0

    async def wait_for(self, session: str, seconds: float) -> Stream | None:
        """Return the session's stream as soon as it is open, or None if it does not open in time."""
        self.awaited += 1
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(seconds), self.changed:
                    await self.changed.wait_for(lambda: session in self.by_session)
            finally:
                self.awaited -= 1
        return self.by_session.get(session)


class GradioGaps:
    def __init__(self, app: ASGIApp, streams: OpenStreams, race_defaults: Sequence[Any]) -> None:
        self._app, self._streams, self._race_defaults = app, streams, race_defaults

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope.get("method"), scope.get("path", "")
        if method == "GET" and (found := RESULT_STREAM.search(path)):
            await self._watch_stream(found["event"], scope, receive, send)
            return
        if method == "GET" and path == "/":
            # A proxy that was told nothing sends our own address as the Host, and Gradio would hand that to the
            # browser as the place to call. A relative address is right at the root and under any sub-path.
            MutableHeaders(scope=scope)["x-gradio-server"] = "."
        if method == "POST" and path.rstrip("/").endswith("/gradio_api/call/race"):
            receive = await self._with_defaults(Request(scope, receive))
        await self._app(scope, receive, send)

    async def _with_defaults(self, request: Request) -> Receive:
        """Complete a list of `/race`'s arguments. Gradio wants every one, so a new one would break each such caller."""
        body = await request.body()
        with suppress(ValueError, KeyError, TypeError):  # Gradio explains a malformed request.
            given = json.loads(body)["data"]
            # A session would hide which stream is this call's, and `/race` keeps no state, so it is left out.
            body = json.dumps({"data": given + list(self._race_defaults[len(given) :])}).encode()
        unsent: list[Message] = [{"type": "http.request", "body": body}]

        async def amended() -> Message:
            return unsent.pop() if unsent else await request.receive()

        return amended

    async def _watch_stream(self, event: str | None, scope: Scope, receive: Receive, send: Send) -> None:
        # Gradio names the session of a call that has none after the call's event.
        session = event or Request(scope).query_params.get("session_hash", "")
        stream, is_complete = Stream(event is None, asyncio.get_running_loop().create_future()), False

        async def watched_receive() -> Message:
            message = await receive()
            if message["type"] == "http.disconnect" and not (is_complete or stream.hung_up.done()):
                stream.hung_up.set_result(None)
            return message

        async def watched_send(message: Message) -> None:
            nonlocal is_complete
            if message["type"] == "http.response.start" and message["status"] == 200:
                MutableHeaders(scope=message)["X-Accel-Buffering"] = "no"  # nginx would wait for a full buffer.
                async with self._streams.changed:
                    self._streams.by_session[session] = stream
                    self._streams.changed.notify_all()
            is_complete = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        try:
            await self._app(scope, watched_receive, watched_send)
        finally:
            if self._streams.by_session.get(session) is stream:
                del self._streams.by_session[session]
