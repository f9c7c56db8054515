"""On ZeroGPU a whole job runs in one call to a forked GPU worker, and only plain data crosses over."""

import math
import os
from collections.abc import Callable

import gradio as gr

from app.hosting.jobs import Job, JobEvents
from decoding import ExplorerError, RunError
from decoding.engines.hardware import clear_device_errors, use_one_thread

RunJob = Callable[[str, bool, Job], JobEvents]
"""(model name, whether its optional adapter is on, the job)."""

# Estimates, not measurements: the paper's eager calls take 22 ms on 3B and 29 ms on 8B.
CALL_SECONDS = {"classroom": 0.004, "classroom-anyorder": 0.004, "nemotron-8b": 0.03}
USUAL_CALL_SECONDS = 0.022
PROMPT_ROW_SECONDS = 1e-4
START_SECONDS = 10  # the platform's timer includes starting CUDA, and moving every offered model to the card
OUR_ERROR = "Packed-SS Explorer"
NO_QUOTA_NEEDED = "The recorded races, the Learn tab and the Lab's masks and cost model need no GPU time."
REFUSALS = {
    "runs limit": "You have used today's ZeroGPU runs, which it counts as well as seconds. Signing in gives more.",
    "exceeded your": "Your ZeroGPU quota is too low for this request. It refills daily, and signing in gives more.",
    "larger than the maximum": "ZeroGPU will not give you this much time at once. Use fewer new tokens or prompts.",
    "too many ZeroGPU credits": "Your other ZeroGPU jobs are still running. Try again when one has ended.",
    "Space app has reached": "This Space has used its ZeroGPU time for callers who are not signed in. Try again later.",
    "No GPU": "ZeroGPU has no GPU free just now. Try again in a moment.",
    "Expired": "Your ZeroGPU pass has expired. Reload the page.",
    "aborted": "ZeroGPU stopped this job, probably because it ran longer than was asked for. Use fewer new tokens.",
}
"""Words in the platform's messages (spaces/zero/client.py and wrappers.py), and what they mean for a visitor."""


def cause_of(error: gr.Error) -> str:
    known = (cause for words, cause in REFUSALS.items() if words in str(error.message))
    return next(known, f"The GPU worker did not finish ({error.title}). Try again in a moment.")


def gpu_seconds(name: str, adapter: bool, job: Job) -> int:
    calls, prompt_rows = job.size
    return math.ceil(
        START_SECONDS + calls * CALL_SECONDS.get(name, USUAL_CALL_SECONDS) + prompt_rows * PROMPT_ROW_SECONDS
    )


def through_gpu_worker(run_job: RunJob, longest: int) -> RunJob:
    import spaces

    server = os.getpid()

    @spaces.GPU(duration=gpu_seconds)  # type: ignore[untyped-decorator]
    def in_worker(name: str, adapter: bool, job: Job) -> JobEvents:
        if os.getpid() != server:
            use_one_thread()  # OpenMP's threads do not survive a fork, and waiting for them never ends
        try:
            with clear_device_errors():
                yield from run_job(name, adapter, job)
        except ExplorerError as error:
            # Only Gradio's own error keeps its message across the fork. After it the worker is never used again,
            # which matters if CUDA has failed in it.
            raise gr.Error(error.in_page, title=OUR_ERROR, print_exception=False) from None

    def from_server(name: str, adapter: bool, job: Job) -> JobEvents:
        if (seconds := gpu_seconds(name, adapter, job)) > longest:
            raise RunError(
                f"That could take {seconds} s of GPU time, and this host allows one request {longest}. "
                "Use fewer new tokens, lanes or prompts."
            )
        try:
            yield from in_worker(name, adapter, job)
        except gr.Error as error:
            if error.title == OUR_ERROR:
                raise RunError(error.message) from None
            raise RunError(f"{cause_of(error)} {NO_QUOTA_NEEDED}") from None

    return from_server
