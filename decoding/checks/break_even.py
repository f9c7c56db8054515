"""This check tells whether a drafter would pay on this machine. It runs on a causal LM before any training."""

from collections.abc import Iterator
from itertools import accumulate
from statistics import mean

from decoding.checks.findings import Finding
from decoding.core.profile import Profile
from decoding.engines.timing import BUSY, engine_costs
from decoding.models.model import Model
from decoding.races.settings import RaceOptions
from decoding.schedules import SCHEDULES

TRAINED = Profile("adapted", masks=7)  # This is what `packed-ss train` makes by default.
REPEATS = 7


def _rows_by_schedule(model: Model) -> dict[str, list[int]]:
    """Return, by title, the rows of each call of one iteration, at the default width and with a full draft."""
    rows = {}
    for schedule in SCHEDULES.values():
        if schedule.kind == "speculative" and schedule.suits(TRAINED):
            (lane,) = RaceOptions([schedule.name]).lanes(TRAINED)
            sizes = schedule.largest_calls(model.layout, lane)
            rows[f"{schedule.title} (W = {lane.width})"] = [size.rows for size in sizes]
    return rows


def break_even(model: Model) -> Iterator[Finding]:
    """Time the model's calls, and yield the tokens per NFE that each schedule needs to match plain decoding."""
    rows = _rows_by_schedule(model)
    counts = sorted({1, *(count for calls in rows.values() for count in calls)})
    timings = engine_costs(model.engine, model.vocab, counts, REPEATS)
    if any(timing.busy for timing in timings):
        yield Finding("note", "Break-even", f"not known. {BUSY}")
        return
    # More rows cannot be quicker. Where noise says so, they cost what fewer did.
    ms = dict(zip(counts, accumulate((timing.ms for timing in timings), max), strict=True))
    extra = (ms[counts[-1]] - ms[1]) / (counts[-1] - 1)
    costs = ", ".join(f"{count}: {ms[count]:.1f}" for count in counts)
    yield Finding("note", "Cost per row", f"{extra:.2f} ms for each row after the first. Rows and ms a call: {costs}")
    for title, calls in rows.items():
        needed = mean(ms[count] for count in calls) / ms[1]
        sizes = " and ".join(map(str, calls))
        yield Finding("note", title, f"breaks even at {needed:.2f} tokens per NFE, with calls of up to {sizes} rows")
    yield Finding(
        "note", "Break-even", "a drafter's LoRA adds to these costs, and a call below its full size saves some"
    )
