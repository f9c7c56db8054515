"""Run and race self-speculative decoding: Linear-SS, Quadratic-SS, Packed-SS (arXiv 2610.33379) and extensions.

>>> model = load("classroom")
>>> run = generate(model, "Mia has 7 apples. Tom has 3 more apples than Mia. How many apples do they have together?")
"""

import os
import warnings
from collections.abc import Generator, Mapping, Sequence
from typing import Any

# This must come before torch loads OpenMP. Its threads spin for milliseconds by default, which costs most of the speed
# as soon as a browser wants a core too. The shorter spin is still long enough to bridge the gaps inside a call.
SHORT_SPIN = "2000"
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", SHORT_SPIN)

from decoding.core.lane import Call, Lane
from decoding.errors import ExplorerError, InputError, LoadError, RunError
from decoding.models.loading import load
from decoding.models.model import Model
from decoding.races.racing import Events, RacePlan, plan_race, run_race
from decoding.races.runner import Run, run_lane
from decoding.races.settings import DEFAULT_NEW_TOKENS, DEFAULT_SCHEDULES, RaceOptions
from decoding.races.streaming import stream_lane
from decoding.schedules import register_schedule
from decoding.traces.events import collect
from decoding.traces.frame import to_frame
from decoding.traces.reader import read_trace

__all__ = [
    "Call",
    "ExplorerError",
    "InputError",
    "Lane",
    "LoadError",
    "Model",
    "Run",
    "RunError",
    "collect",
    "generate",
    "load",
    "race",
    "read_trace",
    "register_schedule",
    "stream",
    "to_frame",
]


def generate(
    model: Model,
    prompt: str | Sequence[int] | Sequence[Mapping[str, Any]] | Mapping[str, Any],
    schedule: str = "packed",
    width: int | None = None,
    max_new_tokens: int = DEFAULT_NEW_TOKENS,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int = 0,
    order: str = "ltr",
    max_rows: int | None = None,
    raw: bool = False,
    chat_template_kwargs: Mapping[str, Any] | None = None,
) -> Run:
    """Decode one prompt with one schedule.

    A string is one user turn, or with `raw` the model's whole input. A list of messages, each with a "role" and a
    "content", is a conversation, and so is a whole request or record that holds one. A list of ids is used as it is.
    `chat_template_kwargs` go to the model's chat template, as in {"enable_thinking": False}.
    """
    options = RaceOptions(
        [schedule], width, max_new_tokens, temperature, top_k, top_p, seed, order, max_rows, raw, chat_template_kwargs
    )
    plan = _planned_with_warnings(model, prompt, options)
    return run_lane(model, plan.encoded.ids, plan.lanes[0])


def stream(
    model: Model,
    prompt: str | Sequence[int] | Sequence[Mapping[str, Any]] | Mapping[str, Any],
    schedule: str = "packed",
    width: int | None = None,
    max_new_tokens: int = DEFAULT_NEW_TOKENS,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int = 0,
    order: str = "ltr",
    max_rows: int | None = None,
    raw: bool = False,
    chat_template_kwargs: Mapping[str, Any] | None = None,
) -> Generator[str, None, None]:
    """Yield the text of `generate` in pieces, as it is verified. No piece ends in half a character.

    Bad input raises at once. Closing the generator stops the decoding and frees its cache.
    """
    options = RaceOptions(
        [schedule], width, max_new_tokens, temperature, top_k, top_p, seed, order, max_rows, raw, chat_template_kwargs
    )
    plan = _planned_with_warnings(model, prompt, options)
    return stream_lane(model, plan.encoded.ids, plan.lanes[0])


def _planned_with_warnings(model: Model, prompt: object, options: RaceOptions) -> RacePlan:
    plan = plan_race(model, prompt, options)
    for sentence in plan.encoded.left_out:
        warnings.warn(sentence, stacklevel=3)
    return plan


def race(
    model: Model,
    prompt: str | Sequence[int] | Sequence[Mapping[str, Any]] | Mapping[str, Any],
    schedules: Sequence[str] = DEFAULT_SCHEDULES,
    width: int | Mapping[str, int | None] | None = None,
    max_new_tokens: int = DEFAULT_NEW_TOKENS,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int = 0,
    order: str = "ltr",
    max_rows: int | None = None,
    raw: bool = False,
    chat_template_kwargs: Mapping[str, Any] | None = None,
) -> Events:
    """Race several schedules, streaming events that `collect` gathers into a trace. Bad input raises at once.

    A schedule may carry its own width, as in "packed:4", and may then run more than once.
    """
    options = RaceOptions(
        schedules, width, max_new_tokens, temperature, top_k, top_p, seed, order, max_rows, raw, chat_template_kwargs
    )
    return run_race(model, plan_race(model, prompt, options))
