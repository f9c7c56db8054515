"""The work that needs a model. A job is checked, plain data; running it yields plain events."""

from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import Any, NamedTuple

from decoding import Model
from decoding.bench.experiment import Experiment, describe_experiment, run_experiment
from decoding.core.settings import LaneSettings
from decoding.engines.timing import ROW_COUNTS, engine_costs
from decoding.lessons.monotonicity import measure_monotonicity
from decoding.races.racing import RacePlan, run_race
from decoding.races.runner import WARM_UP_CALLS
from decoding.schedules import SCHEDULES

JobEvent = Mapping[str, Any]
JobEvents = Generator[JobEvent, None, None]
JobSize = tuple[float, int]
"""(model calls, prompt rows), for estimating a job's time."""

COST_REPEATS = 7
CHARACTERS_A_TOKEN = 4


class Job(NamedTuple):
    run: Callable[[Model], JobEvents]
    size: JobSize


def expected_size(lanes: list[LaneSettings], prompt_tokens: int, prompts: int = 1) -> JobSize:
    """Pessimistic: every lane reaches its cap, with a drafter no better than on the paper's hardest task."""
    schedules = [SCHEDULES[lane.schedule] for lane in lanes]
    a_token = [0.7 if schedule.kind == "speculative" and schedule.needs_drafter else 1 for schedule in schedules]
    calls = sum(calls * lane.max_new_tokens + WARM_UP_CALLS for calls, lane in zip(a_token, lanes, strict=True))
    return prompts * calls, prompts * prompt_tokens * (len(lanes) + 1)


def tokens_in(prompt: object) -> int:
    """A guess, for a prompt that no model has seen yet."""
    return len(str(prompt)) // CHARACTERS_A_TOKEN


def race_job(plan: RacePlan) -> Job:
    return Job(partial(run_race, plan=plan), expected_size(plan.lanes, len(plan.encoded.ids)))


def theorem_job(plan: RacePlan) -> Job:
    return Job(
        partial(measure_monotonicity, plan=plan), (3.5 * plan.lanes[0].max_new_tokens, 3 * len(plan.encoded.ids))
    )


def _measure_costs(model: Model) -> JobEvents:
    yield {"event": "progress", "fraction": None}
    timings = engine_costs(model.engine, model.vocab, ROW_COUNTS, COST_REPEATS)
    points = [(rows, timing.ms) for rows, timing in zip(ROW_COUNTS, timings, strict=True)]
    yield {"event": "cost", "points": points, "model": model.describe(), "busy": any(t.busy for t in timings)}


COST_JOB = Job(_measure_costs, (len(ROW_COUNTS) * (COST_REPEATS + 3), 0))


def _benchmark(experiment: Experiment, model: Model) -> JobEvents:
    yield {"event": "run", "run": describe_experiment(model, experiment)}
    for response in run_experiment(model, experiment):
        yield {"event": "response", "response": response} if response else {"event": "call"}


def benchmark_job(experiment: Experiment) -> Job:
    longest = max(tokens_in(item.prompt) for item in experiment.items.values())
    return Job(partial(_benchmark, experiment), expected_size(experiment.lanes, longest, len(experiment.items)))
