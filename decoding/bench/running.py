"""Fill a benchmark's folder with responses, from its start or from where it stopped."""

from collections.abc import Callable

from decoding.bench.experiment import Baseline, Experiment, run_experiment
from decoding.bench.folder import ResultFolder
from decoding.bench.schema import response_key
from decoding.bench.tasks import Item
from decoding.models.model import Model
from decoding.prompts.request import FileRequest, Say


def file_items(request: FileRequest, folder: ResultFolder, say: Say) -> list[Item]:
    """Return a user's prompts: those that the folder kept, if they came from this request, and else the file's."""
    kept = folder.kept_prompts()
    if kept and request.is_origin(kept["origin"]):
        say(f"Going on with the {len(kept['prompts']):,} prompt(s) that this run read from {kept['origin']['name']}.")
        return list(map(Item, kept["prompts"]))
    return list(map(Item, request.prompts(say)))


def fill(
    folder: ResultFolder,
    model: Model,
    experiment: Experiment,
    baselines: dict[str, Baseline],
    report: Callable[[str, float | None], None],
    rank: int = 0,
    ranks: int = 1,
) -> None:
    """Add this rank's missing responses to a folder that it has claimed. `report` gets a message and the share done."""
    done = {response_key(response) for response in folder.responses()}
    own_prompts = set(list(experiment.items)[rank::ranks])
    own_total = experiment.total * len(own_prompts) // len(experiment.items)
    own_done = sum(key.prompt_index in own_prompts for key in done)
    prefix = f"Rank {rank}: " if ranks > 1 else ""
    for response in filter(None, run_experiment(model, experiment, done, rank, ranks, baselines)):
        folder.append(response)
        own_done += 1
        report(f"{prefix}{own_done} of {own_total} responses", own_done / own_total)
