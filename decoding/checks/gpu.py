"""These checks tell whether the graph engine is right on a device, on random weights, `classroom` and a real model."""

import math
import random
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from decoding.checks.findings import Finding, chance_of_fit
from decoding.core.cache import Cache, CallSize
from decoding.core.profile import Profile
from decoding.core.rejection import judge
from decoding.core.rows import Rows
from decoding.core.sampling import Sampling, draw
from decoding.core.settings import LaneSettings
from decoding.engines.eager import EagerEngine
from decoding.engines.engine import Engine
from decoding.engines.graphs import GraphEngine
from decoding.engines.self_check import disagreement, tolerance
from decoding.layouts import AdaptedLayout, AlignedLayout, BlockLayout
from decoding.lessons.simulation import Words
from decoding.models.model import Model
from decoding.network.architecture import Architecture
from decoding.network.transformer import Drafter, Network
from decoding.prompts import classroom
from decoding.races.racing import plan_race, run_race
from decoding.races.runner import Run, Runner, run_lane
from decoding.races.settings import RaceOptions
from decoding.schedules import SCHEDULES
from decoding.traces.events import collect
from decoding.traces.verdict import ran_alike

MASK_ID = 100
LORA_RANK = 128  # This is the rank of Nemotron's LoRA.
HIGH_TEMPERATURE = 30.0  # Random weights agree with no draft, unless the temperature flattens both distributions.
CHECKED_TOKENS = 12
SOAK_RACES = 50
SOAK_PROMPTS = (1, 30, 200, 450, 1100)  # These lengths need caches of different sizes, and so different graphs.
MOST_GROWTH = 1.25
"""The peak of GPU memory in a soak's second half may be this many times that in its first."""
DRAWS = 1000
FALSE_ALARMS = 1e-4  # A right sampler fails its test this often.
ROUNDING_MARGIN = 3
REAL_PROMPT = "Explain how a bicycle pump works."
REAL_TOKENS = 32
CLASSROOM_PROBLEMS = 2
CLASSROOM_TOKENS = 96
CLASSROOM_SAMPLING = {
    "greedy": RaceOptions(max_new_tokens=CLASSROOM_TOKENS),
    "top-p": RaceOptions(max_new_tokens=CLASSROOM_TOKENS, temperature=0.8, top_p=0.9),
    "top-k": RaceOptions(max_new_tokens=CLASSROOM_TOKENS, temperature=1, top_k=5),
}


class Shadowed(Engine):
    """This engine repeats each call of the graph engine on the eager one, in its own cache, and compares the logits.

    In 16 bits a real model rounds too much for a fixed tolerance. So with an `exact` engine, both are compared with
    that, and the graphs may be only a little further from it than the eager engine is.
    """

    def __init__(self, graphs: Engine, exact: Engine | None = None) -> None:
        assert isinstance(graphs, GraphEngine)
        eager = EagerEngine(graphs.network, graphs.drafter, graphs.device, graphs.network.norm.dtype)
        self._graphs = graphs
        self._shadows = [eager, exact] if exact else [eager]  # The last is the reference.
        self.dtype, self.cost_curve, self.pads_calls = graphs.dtype, graphs.cost_curve, graphs.pads_calls
        self.errors: list[float] = []
        self.rounding: list[float] = []
        self.moves = 0

    def _allowed(self) -> float:
        return ROUNDING_MARGIN * max(self.rounding) if self.rounding else tolerance(self.dtype)

    def agreed(self) -> bool:
        return all(error <= self._allowed() for error in self.errors)

    def error_words(self) -> str:
        return f"error {torch.tensor(self.errors).max():.1e} of {self._allowed():.2g} allowed"

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        self._caches = [(engine, engine.new_cache(capacity)) for engine in self._shadows]
        return self._graphs.new_cache(capacity, sizes)

    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        """Return the graphs' logits, [rows whose logits are read, vocab], and note how far the others' differ."""
        found = self._graphs.forward(rows, cache)
        shadowed = []
        for engine, own in self._caches:
            own.length = cache.length
            shadowed.append(engine.forward(rows, own))
        if rows.read:
            self.errors.append(disagreement(found, shadowed[-1]))
            self.rounding += [disagreement(logits, shadowed[-1]) for logits in shadowed[:-1]]
        return found

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        self.moves += 1
        for engine, own in [(self._graphs, cache), *self._caches]:
            engine.move(own, slots, to)

    def release(self, cache: Cache) -> None:
        self._graphs.release(cache)


def random_models(arch: Architecture, device: str, dtype: torch.dtype) -> dict[str, Model]:
    """Return a model for each layout, by name. They share one graph engine, with random weights and a random LoRA."""
    network = Network.random(arch, 0, device, dtype)
    outputs, inputs = arch.projection_shapes()["out"]
    generator = torch.Generator().manual_seed(0)

    def matrix(rows: int, columns: int) -> Tensor:
        # At this scale the LoRA changes the logits without swamping them.
        return torch.randn(rows, columns, generator=generator).div_(2 * columns**0.5)

    drafter = Drafter([{"out": (matrix(LORA_RANK, inputs), matrix(outputs, LORA_RANK))} for _ in network.layers])
    engine = GraphEngine(network, drafter, device, dtype)
    words = Words([str(token) for token in range(arch.vocab)])
    block = Model("random", engine, BlockLayout(MASK_ID), words, Profile("block"), arch.vocab, arch.context)
    return {
        "block": block,
        "block with the LoRA": replace(block, adapter=True, warmed=set()),
        "aligned": replace(block, layout=AlignedLayout(MASK_ID), profile=Profile("aligned", window=8), warmed=set()),
        "adapted": replace(
            block, layout=AdaptedLayout(MASK_ID), profile=Profile("adapted", masks=7), adapter=True, warmed=set()
        ),
    }


def counting_prompt(length: int) -> list[int]:
    """Return varied token ids, all below the mask's."""
    return [7 * position % MASK_ID for position in range(length)]


def _lanes_of(model: Model, temperature: float) -> list[str]:
    """Return the names of the schedules that `model` can run. Those that need an any-order model are greedy only."""
    suited = (schedule for schedule in SCHEDULES.values() if schedule.suits(model.profile))
    return [schedule.name for schedule in suited if not (temperature and schedule.needs_any_order)]


def check_lanes(
    model: Model, prompts: Sequence[list[int]], options: RaceOptions, case: str, exact: Engine | None = None
) -> Iterator[Finding]:
    """Check that in every lane, each call after the prompt's is a replay that gives the eager engine's logits.

    In float32, a lane that promises plain decoding's text must also write it.
    """
    plain: list[list[int]] = []
    for name in _lanes_of(model, options.temperature):
        (lane,) = replace(options, schedules=[name]).lanes(model.profile)
        shadowed = Shadowed(model.engine, exact)
        runs = []
        # Under sampling, only a lane that accepts by equality with plain decoding's draw promises the same text.
        accepts_by_equality = True
        for prompt in prompts:
            with Runner(replace(model, engine=shadowed), prompt, lane) as runner:
                for call in runner:
                    was_drawn_at_random = not call.draft.own or call.draft.q is not None
                    if call.draft and was_drawn_at_random:
                        accepts_by_equality = False
                runs.append(runner.result())
        texts = [run.tokens for run in runs]
        plain = plain or texts  # The first lane is plain decoding.
        same = texts == plain
        is_lossless = runner.schedule.kind != "unverified"
        promised = model.engine.dtype == "float32" and is_lossless and (lane.sampling.greedy or accepts_by_equality)
        replays, later = sum(run.tuned_calls for run in runs), sum(run.nfe - 1 for run in runs)
        yield Finding(
            "ok" if shadowed.agreed() and replays == later and (same or not promised) else "fault",
            f"{runner.schedule.title}, {case}",
            f"{replays} of {later} later calls replayed; {'the same text as' if same else 'another text than'} plain; "
            f"{sum(run.accepted for run in runs)} guesses accepted; keys moved {shadowed.moves} times; "
            f"{shadowed.error_words()}",
        )


def check_random_weights(models: dict[str, Model]) -> Iterator[Finding]:
    """Check every lane of every layout, greedy and sampled."""
    for (layout, model), (how, temperature) in product(
        models.items(), {"greedy": 0, "sampled": HIGH_TEMPERATURE}.items()
    ):
        options = RaceOptions(max_new_tokens=CHECKED_TOKENS, temperature=temperature)
        yield from check_lanes(model, [counting_prompt(20)], options, f"{layout}, {how}")


def check_classroom(model: Model) -> Iterator[Finding]:
    """Check every lane on a trained model. Greedily, only here do guesses pass and their keys get moved.

    Top-p and top-k also matter only where the distributions are peaked.
    """
    for how, options in CLASSROOM_SAMPLING.items():
        yield from check_lanes(model, classroom_prompts(model, CLASSROOM_PROBLEMS), options, f"classroom, {how}")


def check_real_weights(model: Model, exact: Model) -> Iterator[Finding]:
    """Check every lane on real weights, which round far more than random ones. `exact` is the model in float32."""
    prompt, options = model.prompt_ids(REAL_PROMPT, REAL_TOKENS), RaceOptions(max_new_tokens=REAL_TOKENS)
    return check_lanes(model, [prompt], options, f"{model.name}, {model.engine.dtype}", exact.engine)


def check_device_sampling(device: str) -> Finding:
    """Check the rejection test on the device itself, with a drafter unlike the verifier."""
    sampling, generator = Sampling(0.7, top_k=6, top_p=0.9), torch.Generator().manual_seed(0)
    logits = torch.randn(2, 8, generator=generator)
    p, q = sampling.probabilities(logits.to(device)).split(1)
    counts: Counter[int] = Counter()
    # One uniform number draws the guess, one tests it, and one draws its replacement.
    for uniforms in torch.rand(DRAWS, 3, generator=generator).to(device):
        token = draw(q, uniforms[:1])
        accepted, replacement = judge(p, q, token, uniforms[1:])
        counts[int(token if accepted else replacement)] += 1
    fit = chance_of_fit(counts, dict(enumerate(sampling.probabilities(logits[:1])[0].tolist())))
    return Finding(
        "ok" if fit > FALSE_ALARMS else "fault", "Sampling", f"{DRAWS:,} draws against the target: p = {fit:.2g}"
    )


def soak(models: dict[str, Model], races: int = SOAK_RACES, deadline: float = float("inf")) -> Finding:
    """Run races of mixed lanes, widths and prompt lengths, so that graphs are dropped and captured again many times."""

    def race(seed: int) -> tuple[bool, list[list[int]]]:
        """Return whether every call after the prompt's was a replay, and each lane's tokens."""
        rng = random.Random(seed)
        model = rng.choice(list(models.values()))
        temperature = rng.choice([0, HIGH_TEMPERATURE])
        names = rng.sample(_lanes_of(model, temperature), rng.randint(2, 4))
        with_widths = [f"{name}:{rng.randint(1, 7)}" for name in names]
        options = RaceOptions(with_widths, max_new_tokens=6, temperature=temperature, seed=seed)
        prompt = counting_prompt(rng.choice(SOAK_PROMPTS))
        lanes = collect(run_race(model, plan_race(model, prompt, options)))["lanes"]
        replayed = all(lane["tuned_calls"] == lane["nfe"] - 1 for lane in lanes)
        return replayed, [lane["tokens"] for lane in lanes]

    results = [race(0)]
    reserved = [torch.cuda.memory_reserved()]
    while len(results) < races and time.monotonic() < deadline:
        results.append(race(len(results)))
        reserved.append(torch.cuda.memory_reserved())
    replayed = sum(replayed for replayed, _ in results)
    repeatable = race(0) == results[0]
    detail = (
        f"{replayed} of {len(results)} races replayed every later call, and the first gave "
        f"{'the same' if repeatable else 'other'} tokens when it was run again"
    )
    # Memory that is never given back would make the second half's peak higher than the first's.
    half = math.ceil(len(reserved) / 2)
    early, late = max(reserved[:half]), max(reserved[-half:])
    if early:
        detail += f"; GPU memory peaked at {early / 1e9:.1f} GB in the first half, and {late / 1e9:.1f} in the second"
    # A shorter soak has not yet met every size of cache in its first half, so growth there is no leak.
    leaks = len(results) >= SOAK_RACES and late > MOST_GROWTH * early
    if replayed < len(results) or not repeatable or leaks:
        return Finding("fault", "Soak", detail)
    return Finding("ok", "Soak", detail) if len(results) == races else Finding("note", "Soak", f"out of time: {detail}")


def lane_runs(model: Model, prompts: Sequence[list[int]], options: RaceOptions) -> dict[str, list[Run]]:
    """Return each lane's run on each prompt, by schedule.

    Raise if they did not all take the same path of the engine.
    """
    lanes = replace(options, schedules=_lanes_of(model, temperature=1)).lanes(model.profile)
    runs: dict[str, list[Run]] = {lane.schedule: [] for lane in lanes}
    for prompt, lane in product(prompts, lanes):
        runs[lane.schedule].append(run_lane(model, prompt, lane))
    if not ran_alike((run.nfe, run.tuned_calls) for each in runs.values() for run in each):
        raise RuntimeError("The timed lanes ran on different paths of the engine.")
    return runs


def classroom_prompts(model: Model, count: int) -> list[list[int]]:
    return [model.prompt_ids(problem.question, CLASSROOM_TOKENS) for problem in classroom.problems(count, "test")]


def waits_a_call(model: Model, prompt: list[int], lane: LaneSettings) -> float:
    """Return how often the host waits for a CUDA device in each call after the prompt's, as torch itself counts."""
    with Runner(model, prompt, lane) as runner, warnings.catch_warnings(record=True) as caught:
        runner.advance()
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            calls = len(list(runner))
        finally:
            torch.cuda.set_sync_debug_mode("default")
    # Torch reports each wait as a plain `UserWarning`, so only its text tells it from other warnings.
    return sum("called a synchronizing" in str(warning.message) for warning in caught) / calls
