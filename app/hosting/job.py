"""A job is one request for a model's time, with all that it has produced so far and the visitors who follow it."""

import asyncio
import base64
import json
import secrets
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from app.hosting.estimates import JobSize
from app.hosting.model_pool import ModelChoice
from decoding import ExplorerError, Model

JobEvent = Mapping[str, Any]
JobEvents = Generator[JobEvent, None, None]
ModelCalls = Callable[[Model], JobEvents]
"""The part of a job that needs the device. It must be picklable, because ZeroGPU runs it in another process."""
OnDevice = Callable[[ModelCalls], JobEvents]


@dataclass(eq=False)
class Subscriber:
    """One open connection that follows a job."""

    visitor: str | None
    """The name of a browser tab or of an API client. Callers without a session, such as curl, have none."""
    hung_up: asyncio.Future[None]
    shares_cores: bool = False
    """Whether the visitor's browser runs on the same cores as the model."""
    news: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(eq=False)
class Job:
    model: ModelChoice
    work: Callable[[Model, OnDevice], JobEvents]
    """A generator function that runs in the server, and hands its model calls to its second argument."""
    size: JobSize
    key: str | None = None
    """Jobs with the same key would give the same result, so one run serves them all."""
    is_public: bool = False
    """Whether visitors who did not ask for this job may watch it."""

    name: str = field(default_factory=lambda: secrets.token_hex(8))
    visitor: str | None = None
    priority: int = 0
    """The queue is sorted by this, lowest first, so that everyone's first job goes before anyone's second."""
    subscribers: list[Subscriber] = field(default_factory=list)
    chunks: list[str] = field(default_factory=list)
    """Each batch of events, compressed once for all subscribers."""
    seconds: float = 0.0
    """The time for which this job has had the model."""
    is_cancelled: bool = False
    ended_at: float | None = None
    error: ExplorerError | None = None

    def publish(self, events: list[JobEvent]) -> None:
        packed = zlib.compress(json.dumps(events, separators=(",", ":")).encode(), 3)
        self.chunks.append(base64.b64encode(packed).decode())
        self.wake_subscribers()

    def wake_subscribers(self) -> None:
        for subscriber in self.subscribers:
            subscriber.news.set()


def events_in(chunks: list[str]) -> Iterator[Any]:
    for chunk in chunks:
        yield from json.loads(zlib.decompress(base64.b64decode(chunk)))
