"""Where visitors' jobs are checked, given the model and stopped."""

import contextvars
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from app.hosting.broadcast import Batches, Cancelled
from app.hosting.config import HostConfig
from app.hosting.estimates import Estimates
from app.hosting.jobs import Job, JobEvent, JobEvents
from app.hosting.line import Line
from app.hosting.model_pool import ModelPool
from app.hosting.zerogpu import RunJob, through_gpu_worker
from decoding import LoadError, Model
from decoding.engines.hardware import clear_device_errors, on_zero_gpu
from decoding.errors import DeviceError

BATCH_SECONDS = 0.25
REMEMBERED_VIEWS = 10_000


class Tickets:
    """A view's newest request replaces whatever it asked for earlier. Its tab's other views are not affected."""

    def __init__(self) -> None:
        self._newest: OrderedDict[str, int] = OrderedDict()
        self._lock = threading.Lock()

    def issue(self, view: str) -> int:
        with self._lock:
            # The clock keeps tickets rising across a restart of the server.
            ticket = self._newest[view] = max(time.time_ns() // 1000, self._newest.pop(view, 0) + 1)
            if len(self._newest) > REMEMBERED_VIEWS:
                self._newest.popitem(last=False)
            return ticket

    def withdraw(self, view: str, ticket: int) -> None:
        """End that job, whether or not it has arrived yet. A later one is not affected."""
        with self._lock:
            if self._newest.get(view) == ticket:
                self._newest[view] += 1

    def replaced(self, view: str, ticket: float) -> bool:
        return ticket < self._newest.get(view, 0)


@dataclass(eq=False)
class _Running:
    events: JobEvents
    cancelled: Cancelled
    context: contextvars.Context
    """ZeroGPU finds the visitor's quota through it."""
    seconds: float = 0.0
    """For which it has had the model."""
    ended: bool = False

    def end(self) -> None:
        self.ended = True
        self.context.run(self.events.close)


class Scheduler:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        # One thread does all model work. Gradio would resume a generator on any of its threads, each with an OpenMP
        # team of its own to start up on some lane's clock.
        self._worker = ThreadPoolExecutor(1, "model")
        self.pool = ModelPool(config, self._worker)
        self.tickets, self.estimates = Tickets(), Estimates(config)
        self.line = Line(config)
        self._in_gpu_worker: RunJob | None = None
        if on_zero_gpu():
            models = self.pool.load_all()  # a plain dict: a forked worker must not wait on the server's locks
            self._in_gpu_worker = through_gpu_worker(
                lambda name, adapter, job: job.run(self._visitors_model(models[name], adapter)), config.gpu_seconds
            )

    def work(
        self,
        name: str,
        adapter: bool,
        make_job: Callable[[Model], Job],
        cancelled: Cancelled = lambda: False,
        fall_back: bool = False,
        dtype: str | None = None,
    ) -> Batches:
        """Wait for the model, then run the job: a few batches of events a second."""
        self.require_sound_device()
        hosted, loading = self.config.hosted(name), self.pool.request(name, dtype)
        while not wait([loading.result], BATCH_SECONDS).done:
            if cancelled():
                return
            yield [{"event": "status", **loading.status()}]
        failure = loading.result.exception()
        if failure and dtype == "int8" != hosted.usual_dtype and "int8" in str(failure):
            yield [{"event": "notice", "text": f"{failure} This race runs in {hosted.usual_dtype} instead."}]
            yield from self.work(name, adapter, make_job, cancelled, fall_back)
        elif failure:
            stand_in = self.config.stand_in_for(name) if fall_back else None
            if stand_in is None:
                raise LoadError(str(failure))
            yield [{"event": "notice", "text": f"{failure} This race runs on {stand_in} instead."}]
            yield from self.work(stand_in, False, make_job, cancelled, fall_back)
        elif not cancelled():
            model = self._visitors_model(loading.result.result(), adapter)
            job = make_job(model)
            if not self._in_gpu_worker:  # there, only a worker has a GPU to measure
                self.estimates.use_curve(name, model.cost_curve)
            events = self._in_gpu_worker(name, adapter, job) if self._in_gpu_worker else job.run(model)
            running = _Running(events, cancelled, contextvars.copy_context())
            try:
                while not running.ended:
                    yield self._worker.submit(self._next_batch, running).result()
            finally:
                self._worker.submit(running.end)
            if not cancelled() and not self._is_over_budget(running.seconds):
                self.estimates.learn(name, job.size, running.seconds)

    def require_sound_device(self) -> None:
        if self.pool.device_fault:
            raise DeviceError(self.pool.device_fault)

    def _visitors_model(self, model: Model, adapter: bool) -> Model:
        return replace(model if adapter else model.without_adapter(), longest_prompt=self.config.max_prompt_tokens)

    def _is_over_budget(self, seconds: float) -> bool:
        return 0 < self.config.job_seconds < seconds

    def _next_batch(self, job: _Running) -> list[JobEvent]:
        """This runs on the model's thread, so jobs that run at once take turns, and none is on another's clock."""
        self.require_sound_device()
        batch: list[JobEvent] = []
        started = time.monotonic()
        while not job.ended and (spent := time.monotonic() - started) < BATCH_SECONDS:
            event = None if job.cancelled() else self._next_event(job)
            if event and event["event"] != "call":
                batch.append(event)
            if event is None:
                job.end()
            elif self._is_over_budget(job.seconds + spent) and event["event"] not in ("finish", "verdict"):
                limit = f"This host allows a job {self.config.job_seconds} s, so this one was cut short."
                batch.append({"event": "cut", "text": limit})
                job.end()
        job.seconds += time.monotonic() - started
        return batch

    def _next_event(self, job: _Running) -> JobEvent | None:
        try:
            with clear_device_errors():
                return job.context.run(next, job.events, None)
        except DeviceError as error:
            self.pool.device_fault = error.in_page
            raise
