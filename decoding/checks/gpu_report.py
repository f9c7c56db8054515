"""Runs the GPU checks and timings, and writes them as one Markdown report."""

import platform
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version

import torch

from decoding.bench.call_cost import profile_shape
from decoding.checks import gpu
from decoding.checks.findings import Finding
from decoding.engines import hardware, memory
from decoding.engines.choice import build_engine
from decoding.engines.timing import CONTEXT, engine_costs
from decoding.errors import LoadError, NoRoomError
from decoding.models.loading import load
from decoding.network.shapes import shape_named
from decoding.network.transformer import Network
from decoding.races.runner import Run
from decoding.schedules import SCHEDULES

ROW_COUNTS = (1, 8, 32, 64)
LONG_CONTEXT = 4096
SPEED_TARGET, BANDWIDTH_TARGET = 3, 0.6
SOAK_ENDS_AFTER_SECONDS = 240  # which leaves time to compile `fused`, and end in about ten minutes
TIMED_WIDTH = 31  # Nemotron's default


class GpuReport:
    def __init__(self, shape: str, device: str, soak_races: int, repeats: int, model: str | None) -> None:
        self._model = model
        self._shape, self._arch, self._device = shape, shape_named(shape), device
        self._soak_races, self._repeats = soak_races, repeats
        self._dtype = torch.bfloat16 if device == "cpu" or hardware.has_bfloat16(device) else torch.float16
        self._full_call_ms: dict[str, float] = {}
        """What the largest timed call takes on each fixed-shape engine."""
        self.failed = False

    def lines(self) -> Iterator[str]:
        """Each as soon as it is known, so that a crash loses nothing that came before it."""
        started = time.monotonic()
        yield from self._machine()
        yield from self._section("Checks", lambda: self._random_weights(started + SOAK_ENDS_AFTER_SECONDS))
        yield from self._section("Milliseconds a call", self._call_costs)
        yield from self._section("The fused engine, and a long context", self._engines)
        yield from self._section("A trained model", self._classroom)
        if self._model:
            yield from self._section("Real weights", self._real_weights)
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
        memory.return_freed_memory()
        try:
            yield from body()
        except Exception as error:  # whatever went wrong belongs in the report
            self.failed = True
            cause = str(error) if isinstance(error, NoRoomError) else traceback.format_exc().rstrip()
            yield from ("", "```", cause, "```")

    def _random_weights(self, deadline: float) -> Iterator[str]:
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
            "Milliseconds between calls, over this shape's vocabulary.",
            "",
        )
        columns = [
            gpu.lane_runs(
                models["block"], [gpu.counting_prompt(64)], replace(options, max_new_tokens=self._repeats + 2)
            )
            for options in gpu.CLASSROOM_SAMPLING.values()
        ]
        yield from _table(
            ["Lane", *gpu.CLASSROOM_SAMPLING],
            ([SCHEDULES[name].title, *(f"{_ms_between(runs[name]):.2f}" for runs in columns)] for name in columns[0]),
        )

    def _engines(self) -> Iterator[str]:
        network = Network.random(self._arch, 0, self._device, self._dtype)
        sizes, cells = (ROW_COUNTS[0], ROW_COUNTS[-1]), []
        for kind in ("eager", "graphs", "fused"):
            engine = build_engine(network, None, self._device, self._dtype, kind)
            if not engine.notice:
                costs = [
                    ms
                    for context in (CONTEXT, LONG_CONTEXT)
                    for ms, _ in engine_costs(engine, self._arch.vocab, sizes, self._repeats, context)
                ]
                cells.append([kind, *(f"{ms:.2f}" for ms in costs)])
                self._full_call_ms |= {kind: costs[1]} if kind != "eager" else {}
            if engine.notice:  # a missing compiler is no fault of ours, but a wrong result is
                self.failed |= kind != "fused" or "disagreed" in engine.notice
                yield from (engine.notice, "")
        headings = [f"{rows} after {context:,}" for context in (CONTEXT, LONG_CONTEXT) for rows in sizes]
        yield from ("Milliseconds a call, by its rows and the cached tokens.", "")
        yield from _table(["Engine", *headings], cells)

    def _classroom(self) -> Iterator[str]:
        model = load("classroom", device=self._device, engine="graphs")
        yield from _table(["Result", "What", "Detail"], map(self._finding_row, gpu.check_classroom(model)))
        widths = dict.fromkeys(["linear", "packed"], TIMED_WIDTH)
        options = replace(gpu.CLASSROOM_SAMPLING["greedy"], width=widths)
        runs = gpu.lane_runs(model, gpu.classroom_prompts(model, self._repeats), options)
        yield from ("", f"Greedy, on {self._repeats} problems, at Nemotron's default widths.", "")
        yield from _table(
            ["Lane", "Tokens per NFE", "ms between calls", "Tokens/s"],
            (
                [
                    SCHEDULES[name].title,
                    f"{_per_call(each):.2f}",
                    f"{_ms_between(each):.2f}",
                    f"{_per_second(each):,.0f}",
                ]
                for name, each in runs.items()
            ),
        )
        if self._device.startswith("cuda"):
            (prompt,) = gpu.classroom_prompts(model, 1)
            waits: dict[str, list[str]] = {name: [] for name in runs}
            for each in gpu.CLASSROOM_SAMPLING.values():
                for lane in replace(each, schedules=list(runs)).lanes(model.profile):
                    waits[lane.schedule].append(f"{gpu.waits_a_call(model, prompt, lane):.1f}")
            yield from ("", "How often the host waits for the device, in each call.", "")
            rows = ([SCHEDULES[name].title, *counts] for name, counts in waits.items())
            yield from _table(["Lane", *gpu.CLASSROOM_SAMPLING], rows)
        for kind, call_ms in self._full_call_ms.items() if self._device != "cpu" else ():
            tree, packed = (_per_call(runs[name]) / (call_ms + _ms_between(runs[name])) for name in ("tree", "packed"))
            yield ""
            yield (
                f"Projected with these counts onto {self._shape}'s {ROW_COUNTS[-1]}-row call on `{kind}`, Packed-Tree "
                f"is {tree / packed:.2f} times as fast as Packed-SS. The aim is above 1."
            )

    def _real_weights(self) -> Iterator[str]:
        try:
            exact = load(self._model, device=self._device, dtype="float32", engine="eager", draft_model=False)
        except LoadError as error:
            yield f"**Not checked.** {error}"
            return
        findings: list[Finding] = []
        for dtype in dict.fromkeys([self._dtype, torch.float16]):
            model = load(self._model, device=self._device, dtype=dtype, engine="graphs")
            findings += gpu.check_real_weights(model, exact)
        yield from _table(["Result", "What", "Detail"], map(self._finding_row, findings))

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
            stock, _, graphs = columns.values()
            yield (
                f"A {ROW_COUNTS[-1]}-row call is {stock[-1] / graphs[-1]:.1f} times as fast as stock transformers', "
                f"and a one-row call uses {limit / graphs[0]:.0%} of that bandwidth. The aims on an A100 or H100 are "
                f"{SPEED_TARGET} times and {BANDWIDTH_TARGET:.0%}."
            )


def _per_call(runs: Sequence[Run]) -> float:
    return sum(len(run.tokens) for run in runs) / sum(run.nfe for run in runs)


def _per_second(runs: Sequence[Run]) -> float:
    return sum(len(run.tokens) for run in runs) / sum(run.seconds for run in runs)


def _ms_between(runs: Sequence[Run]) -> float:
    return (
        1000 * sum(run.seconds - run.model_seconds - run.draft_seconds for run in runs) / sum(run.nfe for run in runs)
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from (f"| {' | '.join(headings)} |", "|---" * len(headings) + "|")
    yield from (f"| {' | '.join(cells)} |" for cells in rows)
