"""The work that needs a model. A job is checked, plain data; running it yields plain events."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any

from decoding import Model
from decoding.bench.call_cost import ROW_COUNTS
from decoding.bench.experiment import Experiment, describe_experiment, run_experiment
from decoding.core.settings import LaneSettings
from decoding.engines.timing import engine_costs
from decoding.lessons.monotonicity import measure_monotonicity
from decoding.races.racing import RacePlan, run_race
from decoding.races.runner import WARM_UP_CALLS
from decoding.schedules import SCHEDULES

JobEvent = Mapping[str, Any]
JobEvents = Generator[JobEvent, None, None]
COST_REPEATS = 7
CHARACTERS_A_TOKEN = 4


def expected_calls(lanes: list[LaneSettings]) -> float:
    """Pessimistic: every lane reaches its cap, with a drafter no better than on the paper's hardest task."""
    schedules = [SCHEDULES[lane.schedule] for lane in lanes]
    a_token = [0.7 if schedule.kind == "speculative" and schedule.needs_drafter else 1 for schedule in schedules]
    return sum(calls * lane.max_new_tokens + WARM_UP_CALLS for calls, lane in zip(a_token, lanes, strict=True))


def expected_size(lanes: list[LaneSettings], prompt: object, prompts: int = 1) -> tuple[float, int]:
    """(model calls, prompt rows) of a job that no model has seen yet."""
    return prompts * expected_calls(lanes), prompts * len(str(prompt)) // CHARACTERS_A_TOKEN * (len(lanes) + 1)


@dataclass(frozen=True)
class RaceJob:
    plan: RacePlan

    def run(self, model: Model) -> JobEvents:
        return run_race(model, self.plan)

    def size(self) -> tuple[float, int]:
        """(model calls, prompt rows), for estimating its time."""
        return expected_calls(self.plan.lanes), len(self.plan.prompt_ids) * (len(self.plan.lanes) + 1)


@dataclass(frozen=True)
class TheoremJob:
    plan: RacePlan

    def run(self, model: Model) -> JobEvents:
        return measure_monotonicity(model, self.plan)

    def size(self) -> tuple[float, int]:
        return 3.5 * self.plan.lanes[0].max_new_tokens, 3 * len(self.plan.prompt_ids)


@dataclass(frozen=True)
class CostJob:
    def run(self, model: Model) -> JobEvents:
        yield {"event": "progress", "fraction": None}
        timings = engine_costs(model.engine, model.vocab, ROW_COUNTS, COST_REPEATS)
        points = [(rows, timing.ms) for rows, timing in zip(ROW_COUNTS, timings, strict=True)]
        yield {"event": "cost", "points": points, "model": model.describe(), "busy": any(t.busy for t in timings)}

    def size(self) -> tuple[float, int]:
        return len(ROW_COUNTS) * (COST_REPEATS + 3), 0


@dataclass(frozen=True)
class BenchmarkJob:
    experiment: Experiment

    def run(self, model: Model) -> JobEvents:
        yield {"event": "run", "run": describe_experiment(model, self.experiment)}
        for response in run_experiment(model, self.experiment):
            yield {"event": "response", "response": response} if response else {"event": "call"}

    def size(self) -> tuple[float, int]:
        items, lanes = self.experiment.items.values(), self.experiment.lanes
        return len(items) * expected_calls(lanes), sum(len(item.prompt) // 3 for item in items) * 2 * len(lanes)


Job = RaceJob | TheoremJob | CostJob | BenchmarkJob
