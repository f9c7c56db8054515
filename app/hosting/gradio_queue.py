"""What we need of Gradio that it has no public interface for.

Nothing else touches its internals. The requirements allow only the version on which tests/hosting has tried each.
"""

import inspect
import time
from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from app.hosting.broadcast import Seat

UNREAD_SECONDS = 3


def callers_seat(holds_up_others: Callable[[Seat], bool]) -> Seat:
    """Called in a queued handler. The caller has left once it has cancelled the call, or hung up.

    A caller of /gradio_api/call may never come for the result, and so never hang up. That counts as leaving only when
    its job holds up others, because it may also come late.
    """
    blocks: Any = LocalContext.blocks.get(None)
    queue, event_id = blocks._queue, LocalContext.event_id.get(None)
    own = next(event for events in queue.active_jobs for event in events or () if event._id == event_id)
    has_session, read_at = own.session_hash != event_id, time.monotonic()

    def has_left() -> bool:
        nonlocal read_at
        messages = queue.pending_messages_per_session.get(own.session_hash)
        if has_session or messages is None or messages.empty():
            read_at = time.monotonic()
        return not own.alive or (time.monotonic() - read_at > UNREAD_SECONDS and holds_up_others(seat))

    seat = Seat(own.session_hash if has_session else None, has_left)
    return seat


def let_callers_omit(demo: gr.Blocks, api_name: str) -> None:
    """Gradio wants a value for every parameter, so a new one would otherwise break each caller that sends a list."""
    blocks: Any = demo
    preprocess = blocks.preprocess_data

    async def with_defaults(block_fn: Any, inputs: list[Any], *arguments: Any, **options: Any) -> Any:
        if block_fn.api_name == api_name and inputs:
            omitted = list(inspect.signature(block_fn.fn).parameters.values())[len(inputs) :]
            inputs = [*inputs, *(parameter.default for parameter in omitted)]
        return await preprocess(block_fn, inputs, *arguments, **options)

    blocks.preprocess_data = with_defaults
