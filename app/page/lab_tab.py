"""The Learn and Lab tabs. Only the Lab's two measurements need a model."""

from functools import partial

from app.hosting.config import HostConfig
from app.hosting.estimates import JobSize, size_of
from app.hosting.job import Job, JobEvents, OnDevice
from app.hosting.queue import JobQueue
from app.page import services
from app.page.choices import lab_data
from app.page.gradio_gaps import OpenStreams
from app.page.job_endpoint import job_endpoint
from app.page.settings import read_settings
from app.page.views import view
from decoding import Model
from decoding.engines.timing import ROW_COUNTS, engine_costs
from decoding.files import Json
from decoding.lessons.monotonicity import measure_monotonicity
from decoding.lessons.teaching import mask_choices
from decoding.prompts.checking import checked_prompt
from decoding.races.racing import plan_race
from decoding.races.settings import RaceOptions

THEOREM_TOKENS = 96
THEOREM_LANES = 5  # Checking the theorem takes about as many calls as this many lanes of Packed-SS.
COST_REPEATS = 7  # Each number of rows is timed this often, after a few untimed calls.
COST_WARM_UPS = 3


def _measure_costs(model: Model) -> JobEvents:
    yield {"event": "status", "text": "Measuring…", "fraction": None}
    timings = engine_costs(model.engine, model.vocab, ROW_COUNTS, COST_REPEATS)
    points = [(rows, timing.ms) for rows, timing in zip(ROW_COUNTS, timings, strict=True)]
    yield {"event": "cost", "points": points, "model": model.describe(), "busy": any(each.busy for each in timings)}


def lab_job(config: HostConfig, request: Json) -> Job:
    settings = read_settings(config, request["settings"])
    if request["measure"] == "cost":
        size = JobSize(len(ROW_COUNTS) * (COST_REPEATS + COST_WARM_UPS))
        return Job(settings.model, lambda _, on_device: on_device(_measure_costs), size)
    prompt = checked_prompt(request["settings"].get("prompt", ""))
    width = next((lane.width for lane in settings.lanes if lane.schedule == "packed"), None)
    options = RaceOptions(["packed"], width, min(THEOREM_TOKENS, config.max_new_tokens))

    def check_theorem(model: Model, on_device: OnDevice) -> JobEvents:
        yield from on_device(partial(measure_monotonicity, plan=plan_race(model, prompt, options)))

    lanes = options.lanes(config.hosted(settings.model.name).profile)
    return Job(settings.model, check_theorem, size_of(THEOREM_LANES * lanes, [prompt]))


def learn_tab() -> None:
    view("learn", {"masks": mask_choices()}, [services.masks])


def lab_tab(queue: JobQueue, streams: OpenStreams) -> None:
    admit = job_endpoint("lab", queue, streams, partial(lab_job, queue.config))
    view("lab", lab_data(), [admit, services.masks, services.model_size])
