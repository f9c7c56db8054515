"""These checks tell whether a model decodes correctly on a device. Run them first on weights that are new here."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from decoding.bench.paper import paper_probe, paper_results
from decoding.checks.findings import Finding
from decoding.core.rows import Rows
from decoding.core.schedule import Schedule
from decoding.core.settings import LaneSettings
from decoding.engines.self_check import disagreement, tolerance
from decoding.models.model import Model
from decoding.prompts import classroom
from decoding.prompts.wording import maths_prompt
from decoding.races.runner import Run, Runner, run_lane, tokens_per_call
from decoding.races.settings import RaceOptions
from decoding.schedules import SCHEDULES
from decoding.traces.verdict import first_difference

CALLS_COMPARED = 5
QUESTIONS = (
    "A baker makes 48 rolls, sells three quarters of them, and gives 5 away. How many rolls are left?",
    "A train covers 60 km in the first hour and 15 km more than that in the second. How far does it go in all?",
)


def check_model(model: Model, max_new_tokens: int = 96, schedules: Sequence[Schedule] = ()) -> Iterator[Finding]:
    """Check `schedules`, or else every lossless schedule that the model can run."""
    if model.engine.notice:
        yield Finding("note", "Engine", model.engine.notice)
    prompts = [model.prompt_ids(text, max_new_tokens) for text in _prompts(model)]
    usual = [known for known in SCHEDULES.values() if known.kind == "speculative" and known.suits(model.profile)]
    plain = _lane(model, "ar", max_new_tokens)
    lanes = [_lane(model, schedule.name, max_new_tokens) for schedule in schedules or usual]
    references = [run_lane(model, ids, plain) for ids in prompts]
    for lane in lanes:
        title = f"{SCHEDULES[lane.schedule].title} (W = {lane.width})"
        yield _against_cache_free(model, prompts[0], lane, title)
        runs = [run_lane(model, ids, lane) for ids in prompts]
        for ids, run, reference in zip(prompts, runs, references, strict=True):
            yield _against_plain(model, ids, run, reference, title)
        yield _beside_paper(model, lane, runs, title)


def _lane(model: Model, schedule: str, max_new_tokens: int) -> LaneSettings:
    return RaceOptions([schedule], max_new_tokens=max_new_tokens).lanes(model.profile)[0]


def _prompts(model: Model) -> list[str]:
    if model.profile.classroom:
        return [problem.question for problem in classroom.problems(2, "test")]
    return [question if model.profile.any_order else maths_prompt(question) for question in QUESTIONS]


def _cache_free(model: Model, context: Sequence[int], rows: Rows) -> Tensor:
    """Return the logits [rows read, vocab] of `rows` when `context` comes in the same call, and not from a cache."""
    whole, shift = Rows(), len(context)
    whole.add("prompt", context, range(shift), sees=0, within="causal")
    for segment in rows.segments:
        part = slice(segment.start, segment.end)
        sees = [shift + count for count in rows.sees[part]]
        whole.add(
            segment.role,
            rows.tokens[part],
            rows.positions[part],
            sees=sees,
            within=segment.within,
            parents=segment.parents,
        )
    whole.draft_from, whole.read = shift + rows.draft_from, [shift + row for row in rows.read]
    with model.engine.own_cache(len(whole)) as cache:
        return model.logits(whole, cache)


def _against_cache_free(model: Model, prompt: list[int], lane: LaneSettings, title: str) -> Finding:
    """Compare the lane's first few calls with the same calls made without a cache."""
    errors = []
    with Runner(model, prompt, lane) as runner:
        for call in islice(runner, CALLS_COMPARED):
            if call.cached and call.plan.rows.read:
                context = (prompt + runner.lane.output.in_order())[: call.cached]
                errors.append(disagreement(call.logits, _cache_free(model, context, call.plan.rows)))
    if not errors:
        return Finding("note", title, "the answer ended before any cached call, so the cache was not checked")
    worst, allowed = float(torch.tensor(errors).max()), tolerance(model.engine.dtype)
    detail = f"{len(errors)} cached calls against cache-free ones: error {worst:.1e}, where rounding allows {allowed:g}"
    return Finding("ok" if worst <= allowed else "fault", title, detail)


def _against_plain(model: Model, prompt: list[int], run: Run, reference: Run, title: str) -> Finding:
    """Compare a run's tokens with plain decoding's. Where they differ, tell a near tie from a fault."""
    at = first_difference(run.tokens, reference.tokens)
    if at is None:
        return Finding("ok", title, f"the same {len(run.tokens)} tokens as plain decoding")
    if at >= min(len(run.tokens), len(reference.tokens)):
        return Finding(
            "fault", title, f"stopped after {len(run.tokens)} tokens, plain decoding {len(reference.tokens)}"
        )
    if model.engine.dtype == "int8":
        return Finding("fault", title, f"differs from plain decoding at token {at + 1}, though in int8 no bit should")
    # Rounding can only swap two tokens that the model scores almost equally.
    plain = replace(RaceOptions(["ar"]).lanes(model.profile)[0], max_new_tokens=1)
    with Runner(model, prompt + reference.tokens[:at], plain) as runner:
        logits = list(runner)[-1].logits[0]
    finite = logits[logits.isfinite()]
    gap = float(finite.max() - logits[[run.tokens[at], reference.tokens[at]]].min())
    near_tie = gap <= 2 * tolerance(model.engine.dtype) * float(finite.std())
    detail = f"differs from plain decoding at token {at + 1}, where the two choices are {gap:.3g} logits apart"
    return Finding("rounding" if near_tie else "fault", title, detail)


def _beside_paper(model: Model, lane: LaneSettings, runs: list[Run], title: str) -> Finding:
    """Note the lane's tokens per NFE, with the paper's figure where it has one for this model and width."""
    detail = f"{tokens_per_call(runs):.2f} tokens per NFE on two prompts"
    wanted = {"model": model.name, "task": "gsm8k", "temperature": 0, "schedule": lane.schedule, "width": lane.width}
    for row in paper_results():
        if wanted.items() <= row.items():
            detail += f"; the paper has {row['tokens_per_nfe']:.2f} over all of GSM8K, without the adapter"
    return Finding("note", title, detail)


def check_recorded_answers(model: Model, gsm8k_prompts: Sequence[str]) -> Iterator[Finding]:
    """Compare Nemotron 8B's answers with the hashes of three that the paper's authors published."""
    probe = paper_probe()
    lane = _lane(model, "packed", probe["max_new_tokens"])
    answers = [answer for answer in probe["gsm8k_answers"] if answer["index"] < len(gsm8k_prompts)]
    for answer in answers:
        tokens = run_lane(model, model.prompt_ids(gsm8k_prompts[answer["index"]], lane.max_new_tokens), lane).tokens
        subject = f"GSM8K question {answer['index']}"
        if hashlib.sha256(json.dumps(tokens).encode()).hexdigest() == answer["sha256"]:
            yield Finding("ok", subject, "the same token ids as the paper's run")
        else:
            detail = (
                f"{len(tokens)} tokens, not the paper's answer of {answer['tokens']}. One miss may be BF16 rounding"
            )
            yield Finding("note", subject, f"{detail}; three suggest a wrong template or loader")
