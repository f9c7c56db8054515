"""On ZeroGPU a job's model calls run in one forked GPU process, and only plain data crosses over."""

import math
import os

import gradio as gr

from app.hosting.config import HostConfig
from app.hosting.job import JobEvents, ModelCalls
from app.hosting.model_pool import ModelChoice
from decoding import ExplorerError, Model, RunError
from decoding.engines.hardware import explain_device_errors, use_one_thread

START_SECONDS = 10  # The platform's timer includes starting CUDA, and moving every offered model to the card.
OUR_ERROR = "Packed-SS Explorer"
NO_QUOTA_NEEDED = "The recorded races, the Learn tab and the Lab's masks and cost model need no GPU time."
REFUSALS = {
    "runs limit": "You have used today's ZeroGPU runs, which it counts as well as seconds. {sign_in}",
    "exceeded your": "Your ZeroGPU quota is too low for this request. It refills daily. {sign_in}",
    "larger than the maximum": "ZeroGPU will not give you this much time at once. Use fewer new tokens or prompts.",
    "too many ZeroGPU credits": "Your other ZeroGPU jobs are still running. Try again when one has ended.",
    "Space app has reached": "This Space has used its ZeroGPU time for callers who are not signed in. {sign_in}",
    "No GPU": "ZeroGPU has no GPU free just now. Try again in a moment.",
    "Expired": "Your ZeroGPU pass has expired. Reload the page.",
    "aborted": "ZeroGPU stopped this job, probably because it ran longer than was asked for. Use fewer new tokens.",
}
"""The platform has one class for all its errors, so they are told apart by words of `spaces`' own messages."""


def cause_of(error: gr.Error, hub_page: str | None) -> str:
    sign_in = f"Signing in gives more, but only on {hub_page or 'its page at huggingface.co'}."
    known = (cause.format(sign_in=sign_in) for words, cause in REFUSALS.items() if words in str(error.message))
    return next(known, f"The GPU worker did not finish ({error.title}). Try again in a moment.")


class ZeroGpu:
    def __init__(self, config: HostConfig, models: dict[str, Model]) -> None:
        """`models` is a plain dictionary, because a forked process must not wait on the server's locks."""
        import spaces

        server = os.getpid()

        @spaces.GPU(duration=lambda choice, calls, duration: duration)  # type: ignore[untyped-decorator]
        def on_a_card(choice: ModelChoice, calls: ModelCalls, duration: int) -> JobEvents:
            if os.getpid() != server:
                use_one_thread()  # OpenMP's threads do not survive a fork, and waiting for them never ends.
            yield {"event": "status", "text": "Warming up the GPU…", "fraction": None}
            try:
                with explain_device_errors():
                    yield from calls(choice.applied_to(models[choice.name], config))
            except ExplorerError as error:
                # Only Gradio's own error keeps its message across the fork. After it the process is never used
                # again, which matters if CUDA has failed in it.
                raise gr.Error(error.in_page, title=OUR_ERROR, print_exception=False) from None

        self._config, self._on_a_card = config, on_a_card

    def run(self, choice: ModelChoice, calls: ModelCalls, estimated_seconds: float) -> JobEvents:
        duration = math.ceil(START_SECONDS + estimated_seconds)
        if duration > self._config.gpu_seconds:
            raise RunError(
                f"That could take {duration} s of GPU time, and this host allows one request "
                f"{self._config.gpu_seconds}. Use fewer new tokens, lanes or prompts."
            )
        yield {"event": "status", "text": "Waiting for ZeroGPU to find a card…", "fraction": None}
        try:
            yield from self._on_a_card(choice, calls, duration)
        except gr.Error as error:
            if error.title == OUR_ERROR:
                raise RunError(error.message) from None
            raise RunError(f"{cause_of(error, self._config.hub_page)} {NO_QUOTA_NEEDED}") from None
