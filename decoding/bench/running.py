"""A benchmark that fills a folder, from its start or from where it stopped."""

from collections.abc import Callable
from dataclasses import replace

from decoding.bench.experiment import Baseline, Experiment, response_key, run_experiment
from decoding.bench.folder import ResultFolder
from decoding.bench.tasks import Item
from decoding.core.conversation import TODAY
from decoding.errors import InputError
from decoding.models.model import Model
from decoding.prompts.request import FileRequest, Say
from decoding.schedules import SCHEDULES


def file_items(request: FileRequest, folder: ResultFolder, say: Say) -> list[Item]:
    kept = folder.kept_prompts()
    if kept and request.is_origin(kept["origin"]):
        say(f"Going on with the {len(kept['prompts']):,} prompt(s) that this run read from {kept['origin']['name']}.")
        return list(map(Item, kept["prompts"]))
    return list(map(Item, request.prompts(say)))


def with_stored_date(experiment: Experiment, folder: ResultFolder) -> Experiment:
    """A template that writes the date keeps the one on which the run began."""
    run = folder.begun() or {}
    date = {TODAY: run[TODAY]} if TODAY in run else {}
    return replace(experiment, template_options=experiment.template_options | date)


def require_same_answers(folder: ResultFolder, model: Model, experiment: Experiment) -> None:
    """Some folders know their model only by a sample of its weights. So their first prompt is answered again."""
    if not (run := folder.begun()) or "code" in run:
        return
    stored = {response_key(response): response for response in folder.responses()}
    first = min(experiment.items)
    # A lane that has changed since may draw another sample, and says nothing about the model.
    lanes = [lane for lane in experiment.lanes if SCHEDULES[lane.schedule].version == 1 or lane.sampling.greedy]
    again = replace(
        experiment, items={first: experiment.items[first]}, lanes=lanes, repeats=1, baselines=(), run_code=False
    )
    for response in filter(None, run_experiment(model, again) if lanes and stored else ()):
        compared = ("tokens", "nfe") if SCHEDULES[response["schedule"]].version == 1 else ("tokens",)
        if (before := stored.get(response_key(response))) and any(before[key] != response[key] for key in compared):
            raise InputError(
                f"{folder.path} holds results from before a change to the model: {response['title']} now answers its "
                "first prompt otherwise. Choose another --out to measure afresh."
            )


def fill(
    folder: ResultFolder,
    model: Model,
    experiment: Experiment,
    baselines: dict[str, Baseline],
    report: Callable[[str, float | None], None],
    rank: int = 0,
    ranks: int = 1,
) -> None:
    """Add this rank's missing responses to a folder that it has claimed."""
    done = {response_key(response) for response in folder.responses()}
    mine = set(list(experiment.items)[rank::ranks])
    total = experiment.total * len(mine) // len(experiment.items)
    earlier = sum(key[0] in mine for key in done)
    who = f"Rank {rank}: " if ranks > 1 else ""
    fresh = filter(None, run_experiment(model, experiment, done, rank, ranks, baselines))
    for count, response in enumerate(fresh, earlier + 1):
        folder.append(response)
        report(f"{who}{count} of {total} responses", count / total)
