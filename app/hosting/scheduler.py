"""Where visitors' jobs are checked, run one at a time and stopped."""

import contextvars
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from app.hosting.config import FALLBACK_MODEL, HostConfig
from app.hosting.jobs import Job
from app.hosting.model_pool import ModelPool
from app.hosting.zerogpu import RunJob, through_gpu_worker
from decoding import InputError, LoadError, Model
from decoding.engines.hardware import on_zero_gpu
from decoding.limits import check_prompt_text
from decoding.races.racing import Events, RaceOptions

Json = dict[str, Any]
Batches = Generator[list[Json], None, None]

BATCH_SECONDS = 0.25
REMEMBERED_VISITORS = 10_000


class Tickets:
    """A visitor's newest request, Stop or departure cancels whatever they asked for earlier."""

    def __init__(self) -> None:
        self._oldest_valid: OrderedDict[str, float] = OrderedDict()
        self._lock = threading.Lock()

    def issue(self, visitor: str) -> int:
        ticket = time.time_ns() // 1000
        self.cancel_before(visitor, ticket)
        return ticket

    def cancel_before(self, visitor: str, ticket: float) -> None:
        with self._lock:
            self._oldest_valid[visitor] = max(ticket, self._oldest_valid.pop(visitor, 0))
            if len(self._oldest_valid) > REMEMBERED_VISITORS:
                self._oldest_valid.popitem(last=False)

    def cancelled(self, visitor: str, ticket: float) -> bool:
        return ticket < self._oldest_valid.get(visitor, 0)


class Scheduler:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        # One thread does all model work. Gradio would resume a generator on any of its threads, each with an OpenMP
        # team of its own to start up on some lane's clock.
        self._worker = ThreadPoolExecutor(1, "model")
        self.pool = ModelPool(config, self._worker)
        self.tickets = Tickets()
        self._in_gpu_worker: RunJob | None = None
        if on_zero_gpu():
            models = self.pool.load_all()  # a plain dict: a forked worker must not wait on the server's locks
            self._in_gpu_worker = through_gpu_worker(
                lambda name, adapter, job: job.run(self._visitors_model(models[name], adapter))
            )

    def check(self, name: object, prompt: object, options: RaceOptions) -> None:
        """All that can be refused without the model, before any waiting."""
        if not isinstance(prompt, str):
            raise InputError("The prompt must be text.")
        check_prompt_text(prompt)
        self.check_options(name, options)

    def check_options(self, name: object, options: RaceOptions) -> None:
        cap = options.lanes(self.config.hosted(name).profile)[0].max_new_tokens
        if cap > self.config.max_new_tokens:
            raise InputError(f"This host allows at most {self.config.max_new_tokens:,} new tokens, not {cap:,}.")

    def work(
        self,
        name: str,
        adapter: bool,
        make_job: Callable[[Model], Job] | None,
        cancelled: Callable[[], bool] = lambda: False,
        fall_back: bool = False,
    ) -> Batches:
        """Wait for the model, then run the job: a few batches of events a second. Without a job, only load."""
        self.config.hosted(name)
        loading = self.pool.request(name)
        while not wait([loading.result], BATCH_SECONDS).done:
            if cancelled():
                return
            yield [{"event": "status", **loading.status()}]
        if failure := loading.result.exception():
            if not (fall_back and name == "smollm2-135m" and FALLBACK_MODEL in self.config.models):
                raise LoadError(str(failure))
            yield [{"event": "notice", "text": f"{failure} This race runs on {FALLBACK_MODEL} instead."}]
            yield from self.work(FALLBACK_MODEL, False, make_job, cancelled)
        elif make_job and not cancelled():
            model = self._visitors_model(loading.result.result(), adapter)
            job = make_job(model)
            events = self._in_gpu_worker(name, adapter, job) if self._in_gpu_worker else job.run(model)
            yield from self._batches(events, cancelled)

    def _visitors_model(self, model: Model, adapter: bool) -> Model:
        return replace(model if adapter else model.without_adapter(), longest_prompt=self.config.max_prompt_tokens)

    def _batches(self, events: Events, cancelled: Callable[[], bool]) -> Batches:
        context = contextvars.copy_context()  # ZeroGPU finds the visitor's quota through it
        ended = False

        def next_batch() -> list[Json]:
            nonlocal ended
            batch: list[Json] = []
            deadline = time.monotonic() + BATCH_SECONDS
            while not ended and time.monotonic() < deadline:
                event = None if cancelled() else next(events, None)
                ended = event is None
                if event and event["event"] != "call":
                    batch.append(event)
            return batch

        try:
            while not ended:
                yield self._worker.submit(context.run, next_batch).result()
        finally:
            self._worker.submit(context.run, events.close)
