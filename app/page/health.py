"""Two routes that say whether the server is there: one for whatever supervises it, and one for the page."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable

from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from app.hosting.config import HostConfig
from app.hosting.model_pool import ModelPool
from decoding.assets import asset

BEAT_SECONDS = 1


def health_route(pool: ModelPool) -> Route:
    """`/health` fails once the GPU has, so that a supervisor can restart the server."""

    async def answer(_: object) -> JSONResponse:
        fault = pool.device_fault
        return JSONResponse({"status": "failing", "cause": fault}, 503) if fault else JSONResponse({"status": "ok"})

    return Route("/health", answer)


def heartbeat_route(config: HostConfig, is_serving: Callable[[], bool]) -> Route:
    """`/heartbeat` repeats a digest of the settings and the scripts, by which a page sees that it is out of date."""
    digest = hashlib.sha256(repr(config).encode())
    for script in sorted(asset("js").rglob("*.js")):
        digest.update(script.read_bytes())
    beat = f'data: "{digest.hexdigest()[:16]}"\n\n'

    async def beats() -> AsyncIterator[str]:
        while is_serving():  # A server that is asked to stop waits for its open streams.
            yield beat
            await asyncio.sleep(BEAT_SECONDS)

    async def answer(_: object) -> StreamingResponse:
        headers = {"X-Accel-Buffering": "no", "Cache-Control": "no-store"}
        return StreamingResponse(beats(), headers=headers, media_type="text/event-stream")

    return Route("/heartbeat", answer)
