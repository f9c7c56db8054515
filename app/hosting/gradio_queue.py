"""What we need of Gradio's queue that it has no public interface for.

Nothing else touches its internals, and tests/hosting/test_queue.py tries each on the installed Gradio.
"""

from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio.context import LocalContext


def watch_for_departure() -> Callable[[], bool]:
    """Called in a queued handler: returns a test of whether its caller has since cancelled it, or hung up."""
    blocks, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    assert blocks is not None
    running = blocks._queue.active_jobs

    def departed() -> bool:
        return not any(event._id == event_id and event.alive for events in running for event in events or ())

    return departed


def limit_waiting_jobs(demo: gr.Blocks, per_visitor: int, queue_size: int) -> None:
    """Refuse a job if its visitor has too many waiting. A visitor is a tab or a client, never an address.

    Calls without a session, such as curl's, cannot be told apart, so together they may fill half of the queue.
    """
    queue: Any = demo._queue
    push = queue.push

    async def push_within_limit(body: Any, request: Any, username: str | None) -> Any:
        waiting = [event for line in queue.event_queue_per_concurrency_id.values() for event in line.queue]
        if body.session_hash is None:  # Gradio then uses the event's own id as its session
            own, most = sum(event.session_hash == event._id for event in waiting), max(per_visitor, queue_size // 2)
        else:
            own, most = sum(event.session_hash == body.session_hash for event in waiting), per_visitor
        if own < most:
            return await push(body, request, username)
        # Of Gradio's refusals, only this kind carries its message to the caller.
        message = f"You already have {own} jobs waiting, which is this host's limit. Wait for one to finish."
        refusal = {"__type__": "validate", "is_valid": False, "parameter_name": "queue", "message": message}
        return False, [refusal], "validator_error"

    queue.push = push_within_limit


def let_callers_omit(demo: gr.Blocks, api_name: str, last_defaults: list[Any]) -> None:
    """Gradio wants a value for every parameter, so a new one would otherwise break each caller that sends a list."""
    blocks: Any = demo
    preprocess = blocks.preprocess_data

    async def with_defaults(block_fn: Any, inputs: list[Any], *arguments: Any, **options: Any) -> Any:
        missing = len(block_fn.inputs) - len(inputs)
        if block_fn.api_name == api_name and 0 < missing <= len(last_defaults):
            inputs = [*inputs, *last_defaults[-missing:]]
        return await preprocess(block_fn, inputs, *arguments, **options)

    blocks.preprocess_data = with_defaults
