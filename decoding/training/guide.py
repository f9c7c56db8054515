"""Fits a drafter's guide: the table of phrases, and the network that scores Packed-Tree's candidates."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from decoding.core.acceptance import Draft, Guesses
from decoding.models.model import Model
from decoding.races.runner import Runner
from decoding.races.settings import RaceOptions
from decoding.schedules.candidates import Candidates
from decoding.schedules.tree.features import Features, features
from decoding.schedules.tree.guide import SCORER_PARTS, Guide, count_phrases, general_guide
from decoding.training.answers import Example
from decoding.training.loop import Report

Observation = tuple[Example, list[tuple[int, list[Guesses]]]]
"""An example, and the drafter's guesses after several lengths of its answer."""
Case = tuple[Features, int]
"""One position's candidates, by their features, and which was right: 0 for none, 1 for the first, and so on."""

STRIDE = 3  # tokens between the places at which the drafter is asked
PAST_THE_MASKS = 2  # further positions to learn from, where only the text and the phrases can help
MOST_OBSERVED = 240
CASES_A_STEP = 256
EPOCHS = 12


def observe(model: Model, example: Example) -> Observation:
    """Go through a known answer, a few tokens a call, and keep what the drafter guessed on the way."""
    prompt, answer = example
    (settings,) = RaceOptions(["tree"], max_new_tokens=len(answer), max_rows=128).lanes(model.profile)
    guessed = []
    with Runner(model, prompt, settings) as runner:
        lane = runner.lane
        while not lane.finished and lane.output.in_order() == answer[: (done := len(lane.output.tokens))]:
            known = answer[done : done + STRIDE - 1]
            chain = Draft(list(lane.unresolved[: len(known)]), known, parents=list(range(-1, len(known) - 1)))
            call = lane.forward(chain, [lane.layout.branch(0, lane.width)])
            guessed.append((done, lane.verify(call).guesses))
            lane.commit(call)
    return example, guessed


def cases(guide: Guide, observations: Sequence[Observation], with_guesses: bool = True) -> Iterator[Case]:
    """Every position that a tree could have reached from each stored guess, had it been right so far."""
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
    """Empty, if there is no candidate to learn about."""
    clues = sources.clues(path)
    tokens = list(clues.candidates)
    return [(features(clues), tokens.index(right) + 1 if right in tokens else 0)] if tokens else []


def fit_scorer(start: Guide, learnt_from: Sequence[Case], seed: int = 0) -> Guide:
    """Goes on from `start`'s network, so that a few cases are enough."""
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
    """`Guide.rate` for a batch, before its softmax. Column 0 stands for none of the candidates."""
    hidden_weights, hidden_bias, output_weights, output_bias = weights
    scores = (torch.cat(inputs) @ hidden_weights + hidden_bias).relu() @ output_weights + output_bias
    by_case = scores.split([len(candidates) for candidates in inputs])
    return F.pad(pad_sequence(list(by_case), batch_first=True, padding_value=-torch.inf), (1, 0))


def fit_guide(model: Model, examples: Sequence[Example], seconds: float, report: Report) -> Guide:
    """`examples` must be in a random order. Those that the network learns from are left out of the table meanwhile."""
    started = time.monotonic()
    observations: list[Observation] = []
    for example in examples[: min(MOST_OBSERVED, len(examples) // 2)]:
        observations.append(observe(model, example))
        report(
            "fitting Packed-Tree's guide",
            max(len(observations) / MOST_OBSERVED, (time.monotonic() - started) / seconds),
        )
        if time.monotonic() - started > seconds:
            break
    guide = replace(general_guide(), phrases=count_phrases(examples[len(observations) :]))
    return replace(fit_scorer(guide, list(cases(guide, observations))), phrases=count_phrases(examples))
