"""The queue for the model. It is bounded by the work that waits, so many short jobs fit, or a few long ones."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import closing
from functools import partial
from traceback import format_tb

from app.hosting.broadcast import Broadcast, Order, Seat
from app.hosting.config import HostConfig
from app.hosting.pacing import let_the_browser_draw
from decoding import ExplorerError, RunError
from decoding.files import Json

VISITORS_SHARE = 0.25
SESSIONLESS_SHARE = 0.5
CROWD = 3
"""So many people who ask for the same race need not queue for it: it takes turns with whatever is running."""
MOST_AT_ONCE = 7
KEPT_RACES, KEPT_SECONDS = 32, 900
SENDING_SECONDS = 0.01  # after each batch, so that sending it is on no lane's clock
SECONDS_A_SEAT = 0.06
"""Between one person's frames, for each person who is seated. Gradio spends about 10 ms of a core on a frame."""
QUIET_SECONDS = 4  # after that pause, the longest wait for news before a frame is sent anyway
log = logging.getLogger(__name__)


def _in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} minutes"


class Line:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        self.waiting: list[Broadcast] = []
        self.running: list[Broadcast] = []
        self._finished: deque[Broadcast] = deque(maxlen=KEPT_RACES)
        self._lock = threading.RLock()

    def require_room(self, order: Order, visitor: str | None) -> None:
        """A job is never refused for its own length alone: the host's time budget deals with that."""
        with self._lock:
            if self._shared(order):
                return
            others, config = [job for job in self.waiting if job.audience()], self.config
        own = [job.order for job in others if job.owner.visitor == visitor]
        most_jobs, share = config.jobs_per_visitor, VISITORS_SHARE
        if visitor is None:
            most_jobs, share = max(most_jobs, config.queue_size // 2), SESSIONLESS_SHARE
        if len(own) >= most_jobs:
            raise RunError(f"You already have {len(own)} jobs waiting, which is the limit here. Wait for one to end.")
        if own and sum(each.seconds() for each in [*own, order]) > share * config.queue_seconds:
            raise RunError("Your waiting jobs are already your share of this host's queue. Wait for one to end.")
        lengths = [job.order.seconds() for job in others]
        # One visitor's very long job must not close the queue to everyone else.
        ahead = sum(min(length, VISITORS_SHARE * config.queue_seconds) for length in lengths)
        if ahead >= config.queue_seconds or len(others) >= config.queue_size:
            raise RunError(f"The queue is full: about {_in_words(sum(lengths))} of work is waiting. Try again shortly.")

    def join(self, order: Order, seat: Seat) -> Broadcast:
        with self._lock:
            job = self._shared(order)
            if job is None:
                self.require_room(order, seat.visitor)
                job = Broadcast(order, seat, self._turn_for(seat.visitor))
                self.waiting = sorted([*self.waiting, job], key=lambda each: each.turn)
            job.seats.append(seat)
            self._start_what_is_due()
        return job

    def leave(self, job: Broadcast, seat: Seat) -> None:
        with self._lock:
            job.seats.remove(seat)
            self._start_what_is_due()

    def is_held_up_by(self, seat: Seat) -> bool:
        return bool(self.waiting) and any(seat in job.seats for job in self.running)

    async def attend(self, order: Order, seat: Seat) -> AsyncGenerator[Broadcast, None]:
        """Joins, and gives the job whenever there is news of it, until it has ended or the visitor has left."""
        news, loop = asyncio.Event(), asyncio.get_running_loop()
        seat.wake = partial(loop.call_soon_threadsafe, news.set)
        job = self.join(order, seat)
        try:
            while not seat.has_left():
                news.clear()
                has_ended = job.ended_at is not None
                is_starting = job.began_at is not None and len(job.chunks) < 2
                if has_ended and job.error and not job.chunks and seat is not job.owner:
                    # It may have failed for its owner alone, such as on their quota.
                    job, failed = self.join(order, seat), job
                    self.leave(failed, seat)
                    continue
                yield job
                if has_ended:
                    return
                seated = sum(len(each.seats) for each in self.running + self.waiting)
                await asyncio.sleep(0 if is_starting else SECONDS_A_SEAT * (seated - 1))
                await asyncio.wait([waking := asyncio.ensure_future(news.wait())], timeout=QUIET_SECONDS)
                waking.cancel()
        finally:
            self.leave(job, seat)

    def place(self, job: Broadcast) -> Json | None:
        """A waiting job's place, and the seconds until it should begin. None if it is not waiting."""
        with self._lock:
            if job not in self.waiting:
                return None
            ahead = [other for other in self.waiting[: self.waiting.index(job)] if other.audience()]
            now = time.monotonic()
            spent = now - min((other.began_at or now for other in self.running), default=now)
            left = max(0.0, sum(other.order.seconds() for other in self.running) - spent)
        return {"place": len(ahead) + 1, "seconds": left + sum(other.order.seconds() for other in ahead)}

    def public_race(self, name: str | None = None) -> Broadcast | None:
        """The one of that name. Without a name, one that is running, or else the latest that finished."""
        with self._lock:
            public = (job for job in [*self.running, *reversed(self._finished)] if job.order.is_public and job.chunks)
            return next((job for job in public if name in (None, job.name)), None)

    def _shared(self, order: Order) -> Broadcast | None:
        """A finished race is shown again only while others need the model. Otherwise a new one is measured."""
        wanted = [job for job in self.running + self.waiting if job.audience()]
        recent = (job for job in reversed(self._finished) if time.monotonic() - (job.ended_at or 0) < KEPT_SECONDS)
        offered = [*wanted, *recent] if wanted and order.key else []
        return next((job for job in offered if job.order.key == order.key), None)

    def _turn_for(self, visitor: str | None) -> int:
        own = [job.turn for job in self.waiting if visitor is not None and job.owner.visitor == visitor]
        return max(own) + 1 if own else min((job.turn for job in self.waiting), default=0)

    def _start_what_is_due(self) -> None:
        self.waiting = [job for job in self.waiting if job.seats]
        for job in list(self.waiting):
            is_crowd = job.order.can_take_turns and job.audience() >= CROWD and len(self.running) < MOST_AT_ONCE
            if is_crowd or (not self.running and job.audience()):
                self.waiting.remove(job)
                self.running.append(job)
                job.began_at = time.monotonic()
                threading.Thread(target=job.context.run, args=(self._run, job), daemon=True).start()

    def _run(self, job: Broadcast) -> None:
        is_abandoned = False

        def cancelled() -> bool:
            nonlocal is_abandoned
            is_abandoned = is_abandoned or all(seat.has_left() for seat in list(job.seats))
            return is_abandoned

        try:
            job.wake()
            with closing(job.order.work(cancelled)) as batches:
                for batch in filter(None, batches):
                    job.say(batch)
                    is_alone = job.seats == [job.owner] and self.running + self.waiting == [job]
                    if job.owner.is_paced and is_alone:
                        let_the_browser_draw()
                    else:
                        time.sleep(SENDING_SECONDS)
        except ExplorerError as error:
            job.error = error
        except Exception as error:  # the message might quote a prompt, so only its class and place are logged
            log.error("A job failed: %s\n%s", type(error).__name__, "".join(format_tb(error.__traceback__)))
            job.error = RunError(f"The server failed ({type(error).__name__}). Try again.")
        with self._lock:
            self.running.remove(job)
            job.ended_at = time.monotonic()
            if job.order.key and not (job.error or is_abandoned):
                self._finished.append(job)
            self._start_what_is_due()
        for other in [job, *self.waiting]:
            other.wake()
