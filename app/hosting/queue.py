"""The one queue is fair between visitors, and is bounded mainly by the estimated work that waits.

All of it runs on the server's event loop, so no two threads ever touch its lists.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress

from app.hosting.config import HostConfig
from app.hosting.job import Job, Subscriber
from app.hosting.worker import Worker
from decoding import RunError
from decoding.engines.hardware import choose_device, on_zero_gpu

VISITORS_SHARE = 0.25
"""One visitor's waiting jobs may fill this share of the queue."""
SESSIONLESS_SHARE = 0.5
"""Callers without a session, such as curl, cannot be told apart, so they have this share between them."""
CROWD = 3
"""A race with this many subscribers does not wait, but takes turns with whatever is running."""
MOST_RUNNING = 7
"""With more jobs taking turns than this, each would crawl, and each holds caches of its own."""
KEPT_RACES = 32
KEPT_SECONDS = 900
"""A finished race may be shown again for this long."""
QUIET_SECONDS = 1
"""A subscriber hears from its job at least this often."""
SHORTEST_ROUND = 0.25
LONGEST_ROUND = 0.6
"""In a round, each running job has one turn on the model. These bound a round's seconds."""
ROUND_SECONDS_A_SUBSCRIBER = 0.01
SENDING_SECONDS = 0.008
SENDING_SECONDS_A_SUBSCRIBER = 0.001
"""After a turn the model rests for the sum of these, which is about what Gradio takes to send the frames."""
DRAWING_SECONDS = 0.2
"""It rests this long for a lone browser on the same cores, so that the browser can draw."""


def _in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} minutes"


class JobQueue:
    def __init__(self, config: HostConfig) -> None:
        self.config, self.worker = config, Worker(config)
        self.waiting: list[Job] = []
        self.running: dict[Job, asyncio.Task[None]] = {}
        self._finished: deque[Job] = deque(maxlen=KEPT_RACES)
        self._turn = asyncio.Lock()

    def require_capacity(self, job: Job, visitor: str | None) -> None:
        """Refuse a job that does not fit. Its own length is never the reason, since the time budget deals with that."""
        if self._same_as(job):
            return
        # On ZeroGPU our jobs do their waiting in the platform's queue.
        config, waiting = self.config, list(self.running) if on_zero_gpu() else self.waiting
        own = [other for other in waiting if other.visitor == visitor and not other.is_cancelled]
        most_jobs, share = config.jobs_per_visitor, VISITORS_SHARE
        if visitor is None:
            most_jobs, share = max(most_jobs, config.queue_size // 2), SESSIONLESS_SHARE
        if len(own) >= most_jobs:
            raise RunError(f"You already have {len(own)} jobs waiting, which is the limit here. Wait for one to end.")
        if own and sum(map(self._seconds, [*own, job])) > share * config.queue_seconds:
            raise RunError("Your waiting jobs are already your share of this host's queue. Wait for one to end.")
        lengths = [self._seconds(other) for other in waiting]
        # One visitor's very long job must not close the queue to everyone else.
        counted = sum(min(length, VISITORS_SHARE * config.queue_seconds) for length in lengths)
        if counted >= config.queue_seconds or len(waiting) >= config.queue_size:
            raise RunError(f"The queue is full: about {_in_words(sum(lengths))} of work is waiting. Try again shortly.")

    async def follow(self, asked: Job, subscriber: Subscriber) -> AsyncGenerator[Job, None]:
        """Yield the job that serves `asked` whenever there is news of it, until it ends or the subscriber hangs up."""
        job = self.subscribe(asked, subscriber)

        def leave(_: object = None) -> None:
            self.unsubscribe(job, subscriber)

        subscriber.hung_up.add_done_callback(leave)
        try:
            while not subscriber.hung_up.done():
                subscriber.news.clear()
                has_ended = job.ended_at is not None
                yield job
                if has_ended:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(subscriber.news.wait(), QUIET_SECONDS)
        finally:
            subscriber.hung_up.remove_done_callback(leave)
            leave()

    def subscribe(self, asked: Job, subscriber: Subscriber) -> Job:
        """Return the job that the subscriber now follows: an equal one if there is one, and otherwise `asked`."""
        job = self._same_as(asked) or asked
        if job is asked:
            self.require_capacity(job, subscriber.visitor)
            job.visitor, job.priority = subscriber.visitor, self._next_priority(subscriber.visitor)
            self.waiting = sorted([*self.waiting, job], key=lambda each: each.priority)
        job.subscribers.append(subscriber)
        self._start_what_is_due()
        return job

    def unsubscribe(self, job: Job, subscriber: Subscriber) -> None:
        job.subscribers = [other for other in job.subscribers if other is not subscriber]
        if not job.subscribers and job.ended_at is None:
            job.is_cancelled = True
            self.waiting = [other for other in self.waiting if other is not job]

    def place(self, job: Job) -> tuple[int, float] | None:
        """Return a waiting job's place, counted from 1, and the seconds until it should start."""
        if job not in self.waiting:
            return None
        ahead = self.waiting[: self.waiting.index(job)]
        left = sum(max(0.0, self._seconds(other) - other.seconds) for other in self.running)
        return len(ahead) + 1, left + sum(map(self._seconds, ahead))

    def public_race(self, name: str | None = None) -> Job | None:
        """Return the public race of that name. Without a name, return a running one, or else the latest."""
        public = (job for job in [*self.running, *reversed(self._finished)] if job.is_public and job.chunks)
        return next((job for job in public if name in (None, job.name)), None)

    def _seconds(self, job: Job) -> float:
        return min(self.worker.estimates[job.model.name].seconds(job.size), self.config.job_seconds or math.inf)

    def _same_as(self, asked: Job) -> Job | None:
        """Find an equal job. A finished one counts only while the model is busy; otherwise a new one is measured."""
        unfinished = [job for job in [*self.running, *self.waiting] if not job.is_cancelled]
        # On ZeroGPU a shared job would be charged to one visitor, who may since have pressed Stop.
        if not (asked.key and unfinished) or on_zero_gpu():
            return None
        recent = [job for job in reversed(self._finished) if time.monotonic() - (job.ended_at or 0) < KEPT_SECONDS]
        return next((job for job in unfinished + recent if job.key == asked.key), None)

    def _next_priority(self, visitor: str | None) -> int:
        own = [job.priority for job in self.waiting if visitor is not None and job.visitor == visitor]
        return max(own) + 1 if own else min((job.priority for job in self.waiting), default=0)

    def _may_take_turns(self, job: Job) -> bool:
        """Return whether so many want this race that it should run beside the others, and not wait for them."""
        # A GPU's captured graphs serve one race at a time, and only the default model is sure to be loaded.
        can_interleave = choose_device(self.config.device) == "cpu" and job.model.name == self.config.default_model
        return len(job.subscribers) >= CROWD and len(self.running) < MOST_RUNNING and can_interleave

    def _start_what_is_due(self) -> None:
        for job in list(self.waiting):
            # On ZeroGPU the task starts inside its visitor's request, which is where `spaces` finds whose quota pays.
            if on_zero_gpu() or not self.running or self._may_take_turns(job):
                self.waiting.remove(job)
                self.running[job] = asyncio.create_task(self._run(job))

    async def _run(self, job: Job) -> None:
        await self.worker.run(job, self._take_turn)  # It never raises: a failure becomes the job's error.
        del self.running[job]
        job.ended_at = time.monotonic()
        if job.key and not (job.error or job.is_cancelled):
            self._finished.append(job)
        job.wake_subscribers()
        self._start_what_is_due()

    @asynccontextmanager
    async def _take_turn(self, job: Job) -> AsyncIterator[float]:
        """Give `job` the model for so many seconds. Then the model rests, so that sending is on no lane's clock."""
        if on_zero_gpu():
            yield SHORTEST_ROUND
            return
        async with self._turn:
            # A fuller room takes longer to send to, so it gets fewer and larger batches.
            subscribers = sum(len(each.subscribers) for each in self.running)
            round_seconds = min(max(SHORTEST_ROUND, ROUND_SECONDS_A_SUBSCRIBER * subscribers), LONGEST_ROUND)
            chunks_before = len(job.chunks)
            yield round_seconds / len(self.running)
            if len(job.chunks) > chunks_before:
                await asyncio.sleep(self._rest_seconds(job))

    def _rest_seconds(self, job: Job) -> float:
        is_alone = not self.waiting and len(self.running) == len(job.subscribers) == 1
        if is_alone and job.subscribers[0].shares_cores:
            return DRAWING_SECONDS
        return SENDING_SECONDS + SENDING_SECONDS_A_SUBSCRIBER * len(job.subscribers)
