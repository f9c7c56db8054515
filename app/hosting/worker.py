"""The worker gets a job its model, and runs it in batches of events."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial

from app.hosting.config import HostConfig
from app.hosting.estimates import Estimate
from app.hosting.faults import log_fault
from app.hosting.job import Job, JobEvent, JobEvents, ModelCalls
from app.hosting.model_pool import ModelPool
from app.hosting.zerogpu import ZeroGpu
from decoding import ExplorerError, Model, RunError
from decoding.engines.hardware import explain_device_errors, on_zero_gpu
from decoding.errors import DeviceError, Int8Error

TakeTurn = Callable[[Job], AbstractAsyncContextManager[float]]
LOADING_POLL_SECONDS = 0.25
ENDINGS = ("finish", "verdict", "responses")
"""A job is not cut short after these events, since the next one sums them up at no cost."""


class Worker:
    def __init__(self, config: HostConfig) -> None:
        self.config = config
        # One thread does all model work. Each new thread would start an OpenMP team of its own on some lane's clock.
        self._thread = ThreadPoolExecutor(1, "model")
        self.pool = ModelPool(config, self._thread)
        self.estimates = {name: Estimate(config, name) for name in config.models}
        self._zero_gpu = ZeroGpu(config, self.pool.load_all()) if on_zero_gpu() else None

    async def run(self, job: Job, take_turn: TakeTurn) -> None:
        """Publish the job's events until it ends. Whatever goes wrong becomes the job's error, and no other job's."""
        try:
            if model := await self._model_for(job):
                await self._run_on(model, job, take_turn)
        except ExplorerError as error:
            job.error = error
            if isinstance(error, DeviceError):
                self.pool.device_fault = error.in_page
        except Exception as error:
            job.error = RunError(f"The server failed ({type(error).__name__}). Try again.")
            # `spaces` raises when a visitor stops waiting for a card.
            if not job.is_cancelled:
                log_fault("A job failed", error)

    async def _model_for(self, job: Job) -> Model | None:
        """Wait for the job's model, or for one that may stand in for it. Return None if the job is cancelled first."""
        self.pool.require_sound_device()
        choice = job.model
        loading = self.pool.request(choice.name, choice.dtype)
        while not (loading.result.done() or job.is_cancelled):
            job.publish([{"event": "status", **loading.status()}])
            await asyncio.sleep(LOADING_POLL_SECONDS)
        if job.is_cancelled:
            return None
        failure, usual_dtype = loading.result.exception(), self.config.models[choice.name].usual_dtype
        if failure is None:
            return choice.applied_to(loading.result.result(), self.config)
        if isinstance(failure, Int8Error) and choice.dtype not in (None, usual_dtype):
            job.model, instead = replace(choice, dtype=None), f"in {usual_dtype}"
        elif choice.may_fall_back and (stand_in := self.config.stand_in_for(choice.name)):
            job.model, instead = replace(choice, name=stand_in, adapter=False, dtype=None), f"on {stand_in}"
        else:
            raise failure
        job.publish([{"event": "notice", "text": f"{failure} This race runs {instead} instead."}])
        return await self._model_for(job)

    async def _run_on(self, model: Model, job: Job, take_turn: TakeTurn) -> None:
        estimate = self.estimates[job.model.name]

        def on_device(calls: ModelCalls) -> JobEvents:
            if self._zero_gpu:
                return self._zero_gpu.run(job.model, calls, estimate.seconds(job.size))
            estimate.use_measured(model.cost_curve)
            return calls(model)

        # On ZeroGPU a job's thread only waits for a process elsewhere, so each job has its own.
        thread = ThreadPoolExecutor(1, "zerogpu") if self._zero_gpu else self._thread
        loop, request_context = asyncio.get_running_loop(), contextvars.copy_context()
        events, has_ended = job.work(model, on_device), False
        try:
            while not has_ended:
                async with take_turn(job) as seconds:
                    step = partial(self._next_batch, job, events, seconds)
                    batch, has_ended = await loop.run_in_executor(thread, request_context.run, step)
                    if batch:
                        job.publish(batch)
        finally:
            await loop.run_in_executor(thread, request_context.run, events.close)
        # What ZeroGPU is asked for must stay on the safe side, so there the estimate learns nothing.
        if not (self._zero_gpu or job.is_cancelled or self._is_over_budget(job)):
            estimate.learn(job.size, job.seconds)

    def _is_over_budget(self, job: Job) -> bool:
        return 0 < self.config.job_seconds < job.seconds

    @explain_device_errors()
    def _next_batch(self, job: Job, events: JobEvents, seconds: float) -> tuple[list[JobEvent], bool]:
        """Run the job for about `seconds`. Return its events, and whether it has ended."""
        self.pool.require_sound_device()
        batch: list[JobEvent] = []
        deadline = time.monotonic() + seconds
        while (started := time.monotonic()) < deadline:
            event = None if job.is_cancelled else next(events, None)
            if event is None:
                return batch, True
            if event["event"] == "status":  # The job is waiting, which the visitor should know and not pay for.
                return [*batch, event], False
            job.seconds += time.monotonic() - started
            if event["event"] != "call":  # A bare call is only a chance to stop.
                batch.append(event)
            if self._is_over_budget(job) and event["event"] not in ENDINGS:
                text = f"This host allows a job {self.config.job_seconds} s, so this one was cut short."
                return [*batch, {"event": "cut", "text": text}], True
        return batch, False
