"""How long a job will hold the model: its calls on the model of cost, corrected by what jobs have really taken."""

import threading

from app.hosting.config import HostConfig
from app.hosting.jobs import JobSize
from decoding.core.cost import CostCurve, ModelSize
from decoding.costs.measuring import usual_rates
from decoding.costs.pricing import priced_curve
from decoding.engines.hardware import choose_device
from decoding.models.locating import catalog_entry

USUAL_ROWS, USUAL_CONTEXT, USUAL_LAYERS = 6, 128, 30
UNKNOWN_PARAMETERS = 1e8
FIRST_GUESS_CALLS = 100  # it counts for this much work
MEMORY = 0.9  # the share of its weight that the record keeps at each new job


class Estimates:
    def __init__(self, config: HostConfig) -> None:
        self._longest, self._lock = config.job_seconds or float("inf"), threading.Lock()
        machine = usual_rates(on_cpu=choose_device(config.device) == "cpu")
        self._curves: dict[str, CostCurve] = {}
        self._records: dict[str, tuple[float, float]] = {}
        """For each model, the seconds that recent jobs took, and those that its curve gave them."""
        for name, hosted in config.models.items():
            entry = catalog_entry(hosted.source)
            weights = int(entry.parameters if entry else UNKNOWN_PARAMETERS)
            size = ModelSize(USUAL_LAYERS, weights, weights, 0, 0)
            self.use_curve(name, priced_curve(machine, size, 1, USUAL_CONTEXT, [USUAL_ROWS, USUAL_CONTEXT]))

    def use_curve(self, model: str, curve: CostCurve) -> None:
        """A model's measured curve takes the place of the priced one, once it is loaded."""
        if curve.one_row_ms and curve != self._curves.get(model):
            self._curves[model] = curve
            self._records[model] = (self._priced(model, (FIRST_GUESS_CALLS, 0)),) * 2

    def seconds(self, model: str, size: JobSize) -> float:
        took, priced = self._records[model]
        return min(self._longest, self._priced(model, size) * took / priced)

    def learn(self, model: str, size: JobSize, seconds: float) -> None:
        with self._lock:
            took, priced = self._records[model]
            self._records[model] = (MEMORY * took + seconds, MEMORY * priced + self._priced(model, size))

    def _priced(self, model: str, size: JobSize) -> float:
        calls, prompt_rows = size
        return calls * self._curves[model].seconds(USUAL_ROWS) + self._curves[model].seconds(prompt_rows)
