"""Refit the guide of models that have no sequential head, from SmolLM2's and the classroom model's training answers.

    python -m scripts.data.general_guide DRAFTER_FOLDER

DRAFTER_FOLDER is what `packed-ss train` wrote for smollm2-135m, with its training answers still in it.
"""

import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

import decoding
from decoding.assets import asset
from decoding.core.acceptance import Draft
from decoding.core.proposing import Guesses
from decoding.models.checkpoint import read_json
from decoding.models.drafters import ANSWERS_FILE
from decoding.models.model import Model
from decoding.prompts import classroom
from decoding.races.runner import Runner
from decoding.races.settings import RaceOptions
from decoding.schedules.candidates import Candidates
from decoding.schedules.tree.features import NAMES, Features, features
from decoding.schedules.tree.guide import SCORER_PARTS, Guide
from decoding.training.answers import Example

Guessed = tuple[Example, list[tuple[int, list[Guesses]]]]
"""This is an example, with the drafter's guesses after several lengths of its answer."""
Case = tuple[Features, int]
"""A case is the features of one position's candidates, and which was right: 0 for none, 1 for the first, and so on."""

STRIDE = 3  # The drafter is asked once in this many tokens.
# The guide also learns from this many further positions, where only the text and the phrases can help.
PAST_THE_MASKS = 2
CASES_A_STEP = 256
EPOCHS = 12
HIDDEN = 48
SMOLLM_ANSWERS, CLASSROOM_ANSWERS = 60, 50


def observe(model: Model, example: Example) -> Guessed:
    """Go through a known answer, a few tokens a call, and keep what the drafter guessed on the way."""
    prompt, answer = example
    (settings,) = RaceOptions(["tree"], max_new_tokens=len(answer), max_rows=128).lanes(model.profile)
    guessed = []
    with Runner(model, prompt, settings) as runner:
        lane = runner.lane
        while not lane.finished:
            done = len(lane.output.tokens)
            if lane.output.in_order() != answer[:done]:  # Rounding has led the model away from the stored answer.
                break
            known = answer[done : done + STRIDE - 1]
            chain = Draft(list(lane.unresolved[: len(known)]), known, parents=list(range(-1, len(known) - 1)))
            call = lane.forward(chain, [lane.layout.branch(0, lane.width)])
            guessed.append((done, lane.verify(call).guesses))
            lane.commit(call)
    return example, guessed


def cases(guide: Guide, observations: Sequence[Guessed], with_guesses: bool = True) -> Iterator[Case]:
    """Yield a case for each position that a tree could have reached from a stored guess, had it been right so far."""
    for (prompt, answer), guessed in observations:
        sources = Candidates(prompt, guide.phrase_shares)
        yield from _case(sources, [], answer[0])
        for done, guesses in guessed:
            sources.extend(answer[len(sources.text) - len(prompt) : done + 1])
            if with_guesses:
                sources.store(guesses, len(sources.text))
            depths = len(guesses) + PAST_THE_MASKS if with_guesses else STRIDE
            for end in range(done + 1, min(done + 1 + depths, len(answer))):
                yield from _case(sources, answer[done + 1 : end], answer[end])


def _case(sources: Candidates, path: list[int], right: int) -> list[Case]:
    """Return the case after `path` in a list, which is empty if there is no candidate to learn about."""
    clues = sources.clues(path)
    tokens = list(clues.candidates)
    if not tokens:
        return []
    label = tokens.index(right) + 1 if right in tokens else 0
    return [(features(clues), label)]


def fit_scorer(start: Guide, learnt_from: Sequence[Case], seed: int = 0) -> Guide:
    """Return the guide with its network fitted to the cases. It goes on from `start`'s, so that a few are enough."""
    if not learnt_from:
        return start
    weights = [torch.tensor(start.scorer[part], requires_grad=True) for part in SCORER_PARTS]
    inputs = [torch.tensor(candidates) for candidates, _ in learnt_from]
    right = torch.tensor([index for _, index in learnt_from])
    generator = torch.Generator().manual_seed(seed)
    batches = [
        batch for _ in range(EPOCHS) for batch in torch.randperm(len(right), generator=generator).split(CASES_A_STEP)
    ]
    optimiser = torch.optim.Adam(weights)
    for step, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / len(batches))
        optimiser.zero_grad()
        F.cross_entropy(_log_odds(weights, [inputs[index] for index in batch.tolist()]), right[batch]).backward()
        optimiser.step()
    return replace(
        start, scorer={part: weight.detach().numpy() for part, weight in zip(SCORER_PARTS, weights, strict=True)}
    )


def _log_odds(weights: Sequence[Tensor], inputs: list[Tensor]) -> Tensor:
    """Return what `Guide.rate` has before its softmax, as [cases, 1 + most candidates].

    Each of `inputs` is one case's [candidates, features]. Column 0 stands for none of the candidates.
    """
    hidden_weights, hidden_bias, output_weights, output_bias = weights
    scores = (torch.cat(inputs) @ hidden_weights + hidden_bias).relu() @ output_weights + output_bias
    by_case = scores.split([len(candidates) for candidates in inputs])
    return F.pad(pad_sequence(list(by_case), batch_first=True, padding_value=-torch.inf), (1, 0))


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    shapes = [(len(NAMES), HIDDEN), (HIDDEN,), (HIDDEN,), (1,)]
    start = Guide(
        {part: rng.normal(0, 0.2, shape).astype(np.float32) for part, shape in zip(SCORER_PARTS, shapes, strict=True)}
    )
    smollm, small = decoding.load("smollm2-135m", adapter=folder), decoding.load("classroom")
    examples = [example for batch in read_json(folder / ANSWERS_FILE)["batches"] for example in batch]
    observations = [observe(smollm, example) for example in random.Random(0).sample(examples, SMOLLM_ANSWERS)]
    for problem in classroom.problems(CLASSROOM_ANSWERS, "train"):
        prompt = small.prompt_ids(problem.question, 160)
        observations.append(observe(small, (prompt, decoding.generate(small, prompt, max_new_tokens=160).tokens)))
    learnt_from = [*cases(start, observations), *cases(start, observations, with_guesses=False)]
    save_file(fit_scorer(start, learnt_from).arrays(), asset("models", "general-guide.safetensors"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
