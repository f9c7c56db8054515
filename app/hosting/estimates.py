"""The one estimate of a job's time. It bounds the queue, tells visitors their wait, and sizes a ZeroGPU request."""

from collections.abc import Sequence
from typing import NamedTuple

from app.hosting.config import HostConfig, HostedModel
from decoding.core.cost import CostCurve, ModelSize
from decoding.core.settings import LaneSettings
from decoding.costs.measuring import usual_rates
from decoding.costs.pricing import priced_curve
from decoding.engines.hardware import choose_device, on_zero_gpu
from decoding.models.locating import catalog_entry
from decoding.races.runner import WARM_UP_CALLS
from decoding.schedules import SCHEDULES

BYTES_A_TOKEN = 4
DRAFTED_CALLS_A_TOKEN = 0.7  # No drafter in the paper does worse than this, on its hardest task.
# Until a model is loaded and measured, a call is priced as if it had this shape.
USUAL_ROWS = 6
USUAL_CONTEXT = 128
USUAL_LAYERS = 30
USUAL_PARAMETERS = 1e8
FIRST_GUESS_CALLS = 100  # The first guess weighs as much as a real job of this many calls.
DECAY = 0.9  # Earlier jobs keep this share of their weight when a new one ends.
# ZeroGPU has no card to measure until a job runs. The paper's eager calls take 22 ms on 3B and 29 ms on 8B.
ZERO_GPU_CALL_MS = {"classroom": 4, "classroom-anyorder": 4, "nemotron-8b": 30}
ZERO_GPU_USUAL_CALL_MS = 22
ZERO_GPU_FREE_ROWS = 220  # A longer prompt costs in proportion to its rows.


class JobSize(NamedTuple):
    calls: float
    prompt_rows: int = 0


def size_of(lanes: Sequence[LaneSettings], prompts: Sequence[object]) -> JobSize:
    """Return the size of a job in which every lane answers every prompt, and no answer ends before its cap."""
    calls = 0.0
    for lane in lanes:
        calls_a_token = DRAFTED_CALLS_A_TOKEN if SCHEDULES[lane.schedule].needs_drafter else 1
        calls += WARM_UP_CALLS + calls_a_token * lane.max_new_tokens
    tokens = sum(len(str(prompt).encode(errors="replace")) for prompt in prompts) // BYTES_A_TOKEN
    return JobSize(len(prompts) * calls, tokens * (len(lanes) + 1))


def _first_curve(hosted: HostedModel, device: str) -> CostCurve:
    if on_zero_gpu():
        milliseconds = ZERO_GPU_CALL_MS.get(hosted.source, ZERO_GPU_USUAL_CALL_MS)
        return CostCurve.of({1: milliseconds, ZERO_GPU_FREE_ROWS: milliseconds})
    entry = catalog_entry(hosted.source)
    weights = int(entry.parameters if entry else USUAL_PARAMETERS)
    size = ModelSize(USUAL_LAYERS, weights, weights, 0, 0)
    return priced_curve(usual_rates(on_cpu=device == "cpu"), size, 1, USUAL_CONTEXT, [USUAL_ROWS, USUAL_CONTEXT])


class Estimate:
    """It prices a job's calls on one model's cost curve, and corrects that by what recent jobs really took."""

    def __init__(self, config: HostConfig, model: str) -> None:
        self._taken_seconds = self._priced_seconds = 0.0
        self._start_from(_first_curve(config.models[model], choose_device(config.device)))

    def seconds(self, size: JobSize) -> float:
        return self._priced(size) * self._taken_seconds / self._priced_seconds

    def learn(self, size: JobSize, seconds: float) -> None:
        self._taken_seconds = DECAY * self._taken_seconds + seconds
        self._priced_seconds = DECAY * self._priced_seconds + self._priced(size)

    def use_measured(self, curve: CostCurve) -> None:
        if curve.one_row_ms and curve != self._curve:
            self._start_from(curve)

    def _start_from(self, curve: CostCurve) -> None:
        self._curve = curve
        self._taken_seconds = self._priced_seconds = self._priced(JobSize(FIRST_GUESS_CALLS))

    def _priced(self, size: JobSize) -> float:
        return size.calls * self._curve.seconds(USUAL_ROWS) + self._curve.seconds(size.prompt_rows)
