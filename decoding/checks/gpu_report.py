"""`make gpu-check` runs the GPU checks and timings here, and writes them as one Markdown report."""

import platform
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version

import torch

from decoding.checks import gpu
from decoding.checks.findings import Finding
from decoding.costs.comparing import beside_baselines
from decoding.engines import hardware, memory
from decoding.engines.choice import build_engine
from decoding.engines.timing import CONTEXT, engine_costs
from decoding.errors import LoadError, NotEnoughMemoryError
from decoding.models.loading import load
from decoding.network.shapes import shape_named
from decoding.network.transformer import Network
from decoding.races.runner import Run, tokens_per_call
from decoding.schedules import SCHEDULES

ROW_COUNTS = (1, 8, 32, 64)
LONG_CONTEXT = 4096
AIMS = "3 times and 60%"
"""These are the aims for the speed over stock transformers, and for the share of the memory's bandwidth."""
SOAK_ENDS_AFTER_SECONDS = 240  # This leaves time to compile `fused`, and to end in about ten minutes.
TIMED_WIDTH = 31  # This is Nemotron's default width.


class GpuReport:
    """The report runs its checks as its lines are read. `model` names real weights to check too, if any."""

    def __init__(self, shape: str, device: str, soak_races: int, repeats: int, model: str | None) -> None:
        self._model = model
        self._shape = shape
        self._arch = shape_named(shape)
        self._device = device
        self._soak_races = soak_races
        self._repeats = repeats
        self._dtype = torch.bfloat16 if device == "cpu" or hardware.has_bfloat16(device) else torch.float16
        self._full_call_ms: dict[str, float] = {}
        """This is what the largest timed call takes on each fixed-shape engine."""
        self.failed = False

    def lines(self) -> Iterator[str]:
        """Yield each line as soon as it is known, so that a crash loses nothing that came before it."""
        started = time.monotonic()
        yield from self._machine()
        yield from self._section("Checks", lambda: self._random_weights(started + SOAK_ENDS_AFTER_SECONDS))
        yield from self._section("Milliseconds a call", self._call_costs)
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
        except Exception as error:  # Whatever went wrong belongs in the report.
            self.failed = True
            cause = str(error) if isinstance(error, NotEnoughMemoryError) else traceback.format_exc().rstrip()
            yield from ("", "```", cause, "```")

    def _findings(self, findings: Iterable[Finding]) -> Iterator[str]:
        def row(finding: Finding) -> list[str]:
            self.failed |= finding.status == "fault"
            return [finding.status.upper(), finding.subject, finding.detail]

        return _table(["Result", "What", "Detail"], map(row, findings))

    def _random_weights(self, deadline: float) -> Iterator[str]:
        memory.require_memory(f"The {self._shape} shape", self._arch.weights_read, self._dtype, self._device)
        models = gpu.random_models(self._arch, self._device, self._dtype)

        def findings() -> Iterator[Finding]:
            yield from gpu.check_random_weights(models)
            yield gpu.check_device_sampling(self._device)
            yield gpu.soak(models, self._soak_races, deadline)
            if notice := models["block"].engine.notice:
                yield Finding("fault", "Engine", notice)

        yield from self._findings(findings())
        yield from ("", "Milliseconds between calls, over this shape's vocabulary.", "")
        brief = [replace(options, max_new_tokens=self._repeats + 2) for options in gpu.CLASSROOM_SAMPLING.values()]
        columns = [gpu.lane_runs(models["block"], [gpu.counting_prompt(64)], options) for options in brief]
        rows = []
        for name in columns[0]:
            rows.append([SCHEDULES[name].title, *(f"{_ms_between(runs[name]):.2f}" for runs in columns)])
        yield from _table(["Lane", *gpu.CLASSROOM_SAMPLING], rows)

    def _call_costs(self) -> Iterator[str]:
        arch, repeats = self._arch, self._repeats
        long_rows = ROW_COUNTS[0], ROW_COUNTS[-1]
        network = Network.random(arch, 0, self._device, self._dtype)
        cells: dict[str, list[float]] = {}
        for kind in ("graphs", "fused"):
            engine = build_engine(network, None, self._device, self._dtype, kind)
            if not engine.notice:
                if kind == "graphs":
                    compared = beside_baselines(engine, arch, ROW_COUNTS, repeats)
                    *baselines, (_, short) = compared["ms_per_call"].items()  # Our own engine comes last.
                    cells.update(baselines)
                else:
                    short = [ms for ms, _ in engine_costs(engine, arch.vocab, ROW_COUNTS, repeats)]
                long = [ms for ms, _ in engine_costs(engine, arch.vocab, long_rows, repeats, LONG_CONTEXT)]
                cells[kind] = short + long
                self._full_call_ms[kind] = short[-1]
            if engine.notice:  # A missing compiler is no fault of ours, but a wrong result is.
                self.failed |= kind != "fused" or engine.failed_self_check
                yield from (engine.notice, "")
        headings = [*map(str, ROW_COUNTS), *(f"{rows} after {LONG_CONTEXT:,}" for rows in long_rows)]
        yield from (f"By a call's rows, after {CONTEXT} cached tokens unless it says otherwise.", "")
        yield from _table(
            ["Engine", *headings], ([kind, *(f"{ms:.2f}" for ms in each)] for kind, each in cells.items())
        )
        if {"transformers", "graphs"} <= cells.keys():
            limit, speed = compared["bandwidth_limit_ms"], compared["bandwidth_gb_per_s"]
            yield from ("", f"One read of the weights takes {limit:.2f} ms, at the {speed:,.0f} GB/s measured here.")
            if self._device != "cpu":
                gain = cells["transformers"][-1] / self._full_call_ms["graphs"]
                share = limit / cells["graphs"][0]
                yield (
                    f"A {ROW_COUNTS[-1]}-row call is {gain:.1f} times as fast as stock transformers', and a one-row "
                    f"call uses {share:.0%} of that bandwidth. The aims on an A100 or H100 are {AIMS}."
                )

    def _classroom(self) -> Iterator[str]:
        model = load("classroom", device=self._device, engine="graphs")
        yield from self._findings(gpu.check_classroom(model))
        options = replace(gpu.CLASSROOM_SAMPLING["greedy"], width=dict.fromkeys(["linear", "packed"], TIMED_WIDTH))
        prompts = gpu.classroom_prompts(model, self._repeats)
        runs = gpu.lane_runs(model, prompts, options)
        rows = []
        # Only CUDA can count how often the host waits for it.
        counted = gpu.CLASSROOM_SAMPLING if self._device.startswith("cuda") else {}
        for name, each in runs.items():
            lanes = (replace(how, schedules=[name]).lanes(model.profile)[0] for how in counted.values())
            figures = [
                tokens_per_call(each),
                _ms_between(each),
                *(gpu.waits_a_call(model, prompts[0], lane) for lane in lanes),
            ]
            rows.append(
                [SCHEDULES[name].title, f"{_tokens_per_second(each):,.0f}", *(f"{figure:.2f}" for figure in figures)]
            )
        yield from ("", f"Greedy, on {self._repeats} problems, at Nemotron's default widths.", "")
        waits = [f"Waits a call, {how}" for how in counted]
        yield from _table(["Lane", "Tokens/s", "Tokens per NFE", "ms between calls", *waits], rows)
        if self._device == "cpu":
            return
        for kind, call_ms in self._full_call_ms.items():
            tree, packed = (
                tokens_per_call(runs[name]) / (call_ms + _ms_between(runs[name])) for name in ("tree", "packed")
            )
            yield (
                f"\nProjected with these counts onto {self._shape}'s {ROW_COUNTS[-1]}-row call on `{kind}`, "
                f"Packed-Tree is {tree / packed:.2f} times as fast as Packed-SS. The aim is above 1."
            )

    def _real_weights(self) -> Iterator[str]:
        try:
            exact = load(self._model, device=self._device, dtype="float32", engine="eager", draft_model=False)
        except LoadError as error:
            yield f"**Not checked.** {error}"
            return
        dtypes = dict.fromkeys([self._dtype, torch.float16])
        models = (load(self._model, device=self._device, dtype=dtype, engine="graphs") for dtype in dtypes)
        yield from self._findings(finding for model in models for finding in gpu.check_real_weights(model, exact))


def _tokens_per_second(runs: Sequence[Run]) -> float:
    return sum(len(run.tokens) for run in runs) / sum(run.seconds for run in runs)


def _ms_between(runs: Sequence[Run]) -> float:
    """Return the mean milliseconds that a call spends outside the model and its draft model."""
    outside = sum(run.seconds - run.model_seconds - run.draft_seconds for run in runs)
    return 1000 * outside / sum(run.nfe for run in runs)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from (f"| {' | '.join(headings)} |", "|---" * len(headings) + "|")
    yield from (f"| {' | '.join(cells)} |" for cells in rows)
