"""Runs the GPU checks and timings, and writes them as one Markdown report."""

import platform
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version

import torch

from decoding.bench.call_cost import CONTEXT, profile_shape, shape_named
from decoding.checks import gpu
from decoding.checks.findings import Finding
from decoding.engines import hardware, memory
from decoding.errors import NoRoomError

ROW_COUNTS = (1, 8, 32, 64)
SPEED_TARGET, BANDWIDTH_TARGET = 3, 0.5
SOAK_ENDS_AFTER_SECONDS = 360  # the whole command must end within eight minutes


class GpuReport:
    def __init__(self, shape: str, device: str, soak_races: int, repeats: int) -> None:
        self._shape, self._arch, self._device = shape, shape_named(shape), device
        self._soak_races, self._repeats = soak_races, repeats
        self._dtype = torch.bfloat16 if device == "cpu" or hardware.has_bfloat16(device) else torch.float16
        self.failed = False

    def lines(self) -> Iterator[str]:
        """Each as soon as it is known, so that a crash loses nothing that came before it."""
        started = time.monotonic()
        yield from self._machine()
        yield from self._section("Checks", lambda: self._checks_and_lanes(started + SOAK_ENDS_AFTER_SECONDS))
        memory.return_freed_memory()
        yield from self._section("Milliseconds a call", self._call_costs)
        result = "Something failed: see above" if self.failed else "Nothing failed"
        yield from ("", f"**{result}.** This took {time.monotonic() - started:.0f} s.")

    def _machine(self) -> Iterator[str]:
        libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
        yield from ("# Packed-SS Explorer: GPU check", "")
        yield f"- Device: {hardware.hardware_name(self._device)}, with CUDA {torch.version.cuda or 'absent'}"
        yield f"- Software: {libraries}, Python {platform.python_version()}, {platform.platform(terse=True)}"
        yield f"- Model: random weights of the {self._shape} shape, in {str(self._dtype).removeprefix('torch.')}"
        if self._device == "cpu":
            yield "- **No GPU was used.** Nothing was captured, and no figure here says anything about a GPU."

    def _section(self, title: str, body: Callable[[], Iterator[str]]) -> Iterator[str]:
        yield from ("", f"## {title}", "")
        try:
            yield from body()
        except Exception as error:  # whatever went wrong belongs in the report
            self.failed = True
            cause = str(error) if isinstance(error, NoRoomError) else traceback.format_exc().rstrip()
            yield from ("", "```", cause, "```")

    def _checks_and_lanes(self, deadline: float) -> Iterator[str]:
        memory.require_memory(f"The {self._shape} shape", self._arch.weights_read, self._dtype, self._device)
        models = gpu.random_models(self._arch, self._device, self._dtype)

        def findings() -> Iterator[Finding]:
            yield from gpu.check_lanes(models)
            yield gpu.check_device_sampling(self._device)
            yield gpu.soak(models, self._soak_races, deadline)
            if notice := models["block"].engine.notice:
                yield Finding("fault", "Engine", notice)

        yield from _table(["Result", "What", "Detail"], map(self._finding_row, findings()))
        yield from (
            "",
            "## Time outside the model",
            "",
            "At Nemotron's default widths, as a share of a lane's time.",
            "",
        )
        shares = [
            [title, *(f"{1 - run.model_seconds / run.seconds:.1%}" for run in runs)]
            for title, runs in gpu.lane_runs(models["block"], 3 * self._repeats).items()
        ]
        yield from _table(["Lane", "Greedy", "Sampled"], shares)

    def _finding_row(self, finding: Finding) -> list[str]:
        self.failed |= finding.status == "fault"
        return [finding.status.upper(), finding.subject, finding.detail]

    def _call_costs(self) -> Iterator[str]:
        profile = profile_shape(self._shape, self._device, ROW_COUNTS, self._repeats, tuned="graphs")
        columns, limit = profile["ms_per_call"], profile["bandwidth_limit_ms"]
        yield from (f"After {CONTEXT} cached tokens, in {profile['dtype']}.", "")
        rows = zip(ROW_COUNTS, *columns.values(), strict=True)
        yield from _table(
            ["Rows", *columns, "bandwidth limit"],
            ([str(count), *(f"{ms:.2f}" for ms in (*costs, limit))] for count, *costs in rows),
        )
        yield from (
            "",
            f"The limit is one read of the weights at {profile['bandwidth_gb_per_s']:,.0f} GB/s, as measured.",
        )
        if profile["notice"]:
            self.failed = True
            yield profile["notice"]
        elif self._device != "cpu":
            stock, _, graphs = (costs[-1] for costs in columns.values())
            yield (
                f"A {ROW_COUNTS[-1]}-row call is {stock / graphs:.1f} times as fast as stock transformers', and uses "
                f"{limit / graphs:.0%} of that bandwidth. The targets on an A100 or H100 are {SPEED_TARGET} times and "
                f"{BANDWIDTH_TARGET:.0%}."
            )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from (f"| {' | '.join(headings)} |", "|---" * len(headings) + "|")
    yield from (f"| {' | '.join(cells)} |" for cells in rows)
