"""The lesson on training shows a new drafter for the classroom model as it learns. This module makes its data."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch

from decoding.assets import asset
from decoding.core.profile import Profile
from decoding.engines.eager import EagerEngine
from decoding.files import Json
from decoding.layouts import AdaptedLayout
from decoding.models.families import read_network
from decoding.models.loading import load
from decoding.models.model import Model
from decoding.prompts import classroom
from decoding.races.runner import Runner, run_lane, tokens_per_call
from decoding.races.settings import RaceOptions
from decoding.training.answers import greedy_answers
from decoding.training.distillation import distillation_loss
from decoding.training.drafter import DrafterRecipe, drafter_optimisers, fresh_drafter

SNAPSHOTS = (0, 3, 10, 30, 100, 300)
"""The drafter is shown after these numbers of steps."""
TRAINING_PROBLEMS = 500
TEST_PROBLEMS = 20
SHOWN_BEFORE = 6
"""This many tokens of the shown answer come before the masks' guesses."""
RECIPE = DrafterRecipe()


def _snapshot(model: Model, prompts: Sequence[list[int]], answer: list[int]) -> Json:
    """Return the masks' guesses after the first tokens of `answer`, and the tokens a call over all of `prompts`."""
    (settings,) = RaceOptions(["packed"], RECIPE.masks + 1, RECIPE.answer_tokens).lanes(model.profile)
    # The last visible row predicts the first mask's own token, and each mask the token after it.
    with Runner(model, prompts[0] + answer[: SHOWN_BEFORE - 1], settings) as runner:
        log_q = runner.lane.propose().logits[-RECIPE.masks :].log_softmax(-1)
    right = log_q[range(RECIPE.masks), answer[SHOWN_BEFORE : SHOWN_BEFORE + RECIPE.masks]]
    runs = [run_lane(model, prompt, settings) for prompt in prompts]
    return {
        "guesses": [model.tokenizer.token_bytes(token).decode() for token in log_q.argmax(-1).tolist()],
        "chances": [round(chance, 3) for chance in right.exp().tolist()],
        "loss": round(-right.mean().item(), 3),
        "tokens_per_call": round(tokens_per_call(runs), 3),
        "answer": model.tokenizer.decode(runs[0].tokens),
    }


def learning_to_draft(snapshots: Sequence[int] = SNAPSHOTS) -> Json:
    """Train a drafter, and return its guesses on one unseen problem after each number of steps in `snapshots`."""
    base = load("classroom", device="cpu", draft_model=False)
    network = read_network(asset("models", "classroom"))
    unseen = classroom.problems(TEST_PROBLEMS, "test")
    seen = classroom.problems(min(TRAINING_PROBLEMS, 1 + snapshots[-1]), "train")
    training = [base.prompt_ids(problem.question, RECIPE.answer_tokens) for problem in seen]
    tests = [base.prompt_ids(problem.question, RECIPE.answer_tokens) for problem in unseen]
    stops = {marker[0] for marker in base.stops}
    answered = greedy_answers(base.engine, [*training, tests[0]], stops, RECIPE.answer_tokens)
    *answers, shown = (each.answer for each in answered)
    drafter = fresh_drafter(network, RECIPE).map(torch.Tensor.requires_grad_)
    optimisers = drafter_optimisers(network, drafter)
    rng = random.Random(0)
    found = []
    for step in range(snapshots[-1] + 1):
        if step in snapshots:
            engine = EagerEngine(network, drafter.map(torch.Tensor.detach), "cpu", torch.float32)
            layout, profile = AdaptedLayout(base.vocab), Profile("adapted", masks=RECIPE.masks)
            model = replace(base, engine=engine, layout=layout, profile=profile, adapter=True)
            found.append({"steps": step, **_snapshot(model, tests, shown)})
        example = training[step % len(training)], answers[step % len(training)]
        loss, _ = distillation_loss(network, drafter, [example], rng)
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
    hidden = shown[SHOWN_BEFORE - 1 : SHOWN_BEFORE + RECIPE.masks]
    return {
        "prompt": unseen[0].question,
        "before": base.tokenizer.decode(shown[: SHOWN_BEFORE - 1]),
        "first": base.tokenizer.token_bytes(hidden[0]).decode(),
        "hidden": [base.tokenizer.token_bytes(token).decode() for token in hidden[1:]],
        "problems": TEST_PROBLEMS,
        "snapshots": found,
    }
