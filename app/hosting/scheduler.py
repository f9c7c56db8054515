"""Where visitors' jobs are checked, run one at a time and stopped."""

import contextvars
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from app.hosting.config import FALLBACK_MODEL, HostConfig
from app.hosting.estimates import Estimates
from app.hosting.jobs import Job, JobEvent, JobEvents
from app.hosting.model_pool import ModelPool
from app.hosting.waiting import Waiting
from app.hosting.zerogpu import RunJob, through_gpu_worker
from decoding import InputError, LoadError, Model
from decoding.engines.hardware import clear_device_errors, on_zero_gpu
from decoding.errors import DeviceError
from decoding.files import Json
from decoding.prompts.checking import checked_prompt
from decoding.races.settings import RaceOptions

Batches = Generator[list[JobEvent], None, None]
Cancelled = Callable[[], bool]

BATCH_SECONDS = 0.25
HANDOVER_SECONDS = 0.05  # Gradio's, between one job and the next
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
    deadline: float = float("inf")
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
        self.waiting: Callable[[], list[Waiting]] = list
        """The jobs in the server's queue, once there is one."""
        self._free_at = 0.0
        self._current: _Running | None = None
        self._in_gpu_worker: RunJob | None = None
        if on_zero_gpu():
            models = self.pool.load_all()  # a plain dict: a forked worker must not wait on the server's locks
            self._in_gpu_worker = through_gpu_worker(
                lambda name, adapter, job: job.run(self._visitors_model(models[name], adapter))
            )

    def check(self, name: object, prompt: object, options: RaceOptions) -> None:
        """All that can be refused without the model, before any waiting."""
        checked_prompt(prompt, options.raw is True)
        self.check_options(name, options)

    def check_options(self, name: object, options: RaceOptions) -> None:
        self._require_sound_device()
        cap = options.lanes(self.config.hosted(name).profile)[0].max_new_tokens
        if cap > self.config.max_new_tokens:
            raise InputError(f"This host allows at most {self.config.max_new_tokens:,} new tokens, not {cap:,}.")

    def work(
        self,
        name: str,
        adapter: bool,
        make_job: Callable[[Model], Job] | None,
        cancelled: Cancelled = lambda: False,
        fall_back: bool = False,
        dtype: str | None = None,
    ) -> Batches:
        """Wait for the model, then run the job: a few batches of events a second. Without a job, only load."""
        self._require_sound_device()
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
            if not (fall_back and name == "smollm2-135m" and FALLBACK_MODEL in self.config.models):
                raise LoadError(str(failure))
            yield [{"event": "notice", "text": f"{failure} This race runs on {FALLBACK_MODEL} instead."}]
            yield from self.work(FALLBACK_MODEL, False, make_job, cancelled)
        elif make_job and not cancelled():
            model = self._visitors_model(loading.result.result(), adapter)
            job = make_job(model)
            events = self._in_gpu_worker(name, adapter, job) if self._in_gpu_worker else job.run(model)
            started, running = time.monotonic(), _Running(events, cancelled, contextvars.copy_context())
            self._free_at = started + self.estimates.seconds(name, job.size())
            try:
                yield from self._batches(running)
            finally:
                self._free_at = 0.0
            if not cancelled() and time.monotonic() < running.deadline:
                self.estimates.learn(name, job.size(), time.monotonic() - started)

    def place(self, view: str, ticket: int) -> Json | None:
        """A waiting job's place in the queue, and the seconds until it should begin. None if it is not waiting."""
        seconds = max(0.0, self._free_at - time.monotonic())
        live = (job for job in self.waiting() if not (job.ticket and self.tickets.replaced(*job.ticket)))
        for place, job in enumerate(live, 1):
            if job.ticket == (view, ticket):
                return {"place": place, "seconds": seconds}
            seconds += job.seconds() + HANDOVER_SECONDS
        return None

    def _require_sound_device(self) -> None:
        if self.pool.device_fault:
            raise DeviceError(self.pool.device_fault)

    def _visitors_model(self, model: Model, adapter: bool) -> Model:
        return replace(model if adapter else model.without_adapter(), longest_prompt=self.config.max_prompt_tokens)

    def _batches(self, job: _Running) -> Batches:
        try:
            while not job.ended:
                batch = self._worker.submit(self._next_batch, job).result()
                if batch is None:
                    time.sleep(BATCH_SECONDS)
                yield batch or []
        finally:
            self._worker.submit(job.end)

    def _next_batch(self, job: _Running) -> list[JobEvent] | None:
        """None while another job has the model. This runs on the model's thread alone, so it needs no lock."""
        if job is not self._current and not self._begin(job):
            job.ended = job.cancelled()
            return None
        batch: list[JobEvent] = []
        send_at = time.monotonic() + BATCH_SECONDS
        while not job.ended and (now := time.monotonic()) < send_at:
            event = None if job.cancelled() else self._next_event(job)
            if event and event["event"] != "call":
                batch.append(event)
            if event is None:
                job.end()
            elif now > job.deadline and event["event"] not in ("finish", "verdict"):
                limit = f"This host allows a job {self.config.job_seconds} s, so this one was cut short."
                batch.append({"event": "cut", "text": limit})
                job.end()
        return batch

    def _begin(self, job: _Running) -> bool:
        """Gradio frees a cancelled job's place at once, so the next job makes sure that it has really ended."""
        if job.ended:
            return False
        if earlier := self._current:
            if not (earlier.ended or earlier.cancelled()):
                return False
            earlier.end()
        self._require_sound_device()
        self._current = job
        if self.config.job_seconds:
            job.deadline = time.monotonic() + self.config.job_seconds
        return True

    def _next_event(self, job: _Running) -> JobEvent | None:
        try:
            with clear_device_errors():
                return job.context.run(next, job.events, None)
        except DeviceError as error:
            self.pool.device_fault = error.in_page
            raise
