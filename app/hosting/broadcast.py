"""One job, all that it has said so far, and the people who wait for it or watch it."""

import base64
import contextvars
import json
import secrets
import zlib
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

from app.hosting.jobs import JobEvent
from decoding import ExplorerError

Batches = Generator[list[JobEvent], None, None]
Cancelled = Callable[[], bool]


@dataclass(frozen=True)
class Order:
    """A request that has been checked."""

    work: Callable[[Cancelled], Batches]
    seconds: Callable[[], float]
    """Its estimate, which improves while it waits."""
    key: str | None = None
    """Orders with the same key would give the same result, so one run serves them all."""
    is_public: bool = False
    """Whether people who did not ask for it may watch it."""
    can_take_turns: bool = False
    """Whether it can run between the batches of another job."""


@dataclass(eq=False)
class Seat:
    visitor: str | None
    """A tab or a client, never an address. None for calls without a session, such as curl's, which all look alike."""
    has_left: Cancelled
    wake: Callable[[], object] = lambda: None
    """Called from any thread when there is news."""
    is_paced: bool = False
    """Whether its browser shares the model's cores."""


@dataclass(eq=False)
class Broadcast:
    order: Order
    owner: Seat
    turn: int = 0
    """Jobs run in the order of their turns, so that everyone's first goes before anyone's second."""
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    """ZeroGPU finds the owner's quota through it."""
    seats: list[Seat] = field(default_factory=list)
    chunks: list[str] = field(default_factory=list)
    began_at: float | None = None
    ended_at: float | None = None
    error: ExplorerError | None = None

    def audience(self) -> int:
        return sum(not seat.has_left() for seat in list(self.seats))

    def say(self, events: list[JobEvent]) -> None:
        """Compressed, because in the browser Gradio serialises the whole value again for every frame."""
        packed = zlib.compress(json.dumps(events, separators=(",", ":")).encode(), 3)
        self.chunks.append(base64.b64encode(packed).decode())
        self.wake()

    def wake(self) -> None:
        for seat in list(self.seats):
            seat.wake()


def events_in(chunks: list[str]) -> Iterator[Any]:
    for chunk in chunks:
        yield from json.loads(zlib.decompress(base64.b64decode(chunk)))
