"""Show a race inside a notebook, and check a schedule that was written there."""

import html
from dataclasses import dataclass, field

from app.exports.standalone import race_page
from decoding import Model
from decoding.checks.model import check_model
from decoding.checks.sampling import check_sampling
from decoding.limits import whole_number
from decoding.schedules import schedule_named
from decoding.traces.schema import Trace, require_trace


@dataclass(frozen=True)
class Replay:
    """A notebook draws this as the page of a race."""

    page: str = field(repr=False)
    height: int

    def _repr_html_(self) -> str:
        """Put the page in a frame, so that the notebook's styles and the race's leave each other alone."""
        return (
            f'<iframe title="A race" sandbox="allow-scripts allow-downloads" srcdoc="{html.escape(self.page)}" '
            f'style="width: 100%; height: {self.height}px; border: 0"></iframe>'
        )


def show(trace: Trace, height: int = 860) -> Replay:
    """Replay a race as a cell's output, with no server and no network. `height` is in pixels."""
    require_trace(trace, "show")
    return Replay(race_page(trace), whole_number("height", height, 100, 10_000))


def is_lossless(model: Model, schedule: str) -> bool:
    """Test a registered schedule as `packed-ss check --plugin` does, and print what was found."""
    checked = schedule_named(schedule)
    findings = [*check_model(model, schedules=[checked]), check_sampling(checked)]
    for finding in findings:
        print(f"{finding.status.upper():9}{finding.subject}: {finding.detail}")
    return all(finding.status != "fault" for finding in findings)
