"""This check measures how far int8 has moved a model from float32."""

import json
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from decoding.assets import asset
from decoding.checks.findings import Finding
from decoding.core.layout import Request
from decoding.errors import NotEnoughMemoryError
from decoding.models.model import Model
from decoding.prompts import classroom

MOST_KL = 0.01  # This is the aim for the mean KL divergence of int8 from float32.
LEAST_AGREEMENT = 0.95  # The two should have the same first choice at this share of positions.
BROKEN_KL = 0.1  # Rounding to 8 bits does not explain this much.
CLASSROOM_PROBLEMS = 20


def _held_out(model: Model) -> list[tuple[str, str]]:
    """Return pairs of a prompt and its answer. Quantising is fitted to no text at all, so any would do."""
    if model.profile.classroom:
        return [(item.question, item.answer) for item in classroom.problems(CLASSROOM_PROBLEMS, "test")]
    return [(item["prompt"], item["answer"]) for item in json.loads(asset("held-out.json").read_text(encoding="utf-8"))]


def _predictions(model: Model, prompt: str, answer: str) -> Tensor:
    """Return the log-probabilities [answer tokens, vocab]. The answer goes in as one long draft."""
    ids = model.prompt_ids(prompt, 1)
    tokens = model.tokenizer.encode_raw(answer)[: model.context - len(ids)]
    plan = model.layout.plan(Request(list(enumerate(ids)), range(len(ids), len(ids) + len(tokens)), tokens))
    with model.engine.own_cache(len(plan.rows)) as cache:
        return model.logits(plan.rows, cache)[: len(tokens)].log_softmax(-1)


def distance(quantised: Model, exact: Model) -> tuple[float, float, int]:
    """Return the mean KL divergence in nats, the share of tokens with the same first choice, and the token count."""
    divergences, agreements = [], []
    for prompt, answer in _held_out(exact):
        log_q, log_p = _predictions(quantised, prompt, answer), _predictions(exact, prompt, answer)
        divergences.append((log_p.exp() * (log_p - log_q)).where(log_p.isfinite(), 0).sum(-1))
        agreements.append((log_p.argmax(-1) == log_q.argmax(-1)).float())
    return float(torch.cat(divergences).mean()), float(torch.cat(agreements).mean()), sum(map(len, agreements))


def check_quantisation(model: Model, load_exact: Callable[[], Model]) -> Iterator[Finding]:
    """Compare the int8 `model` with the float32 one that `load_exact` gives, if that fits in memory."""
    subject = "int8 against float32"
    try:
        kl, agreement, tokens = distance(model, load_exact())
    except NotEnoughMemoryError as error:
        yield Finding("note", subject, f"not compared, because that needs the float32 model too. {error}")
        return
    detail = (
        f"KL {kl:.4f}, and the same first choice for {agreement:.1%} of {tokens:,} held-out tokens. "
        f"The aims are at most {MOST_KL} and at least {LEAST_AGREEMENT:.0%}"
    )
    if kl <= MOST_KL and agreement >= LEAST_AGREEMENT:
        yield Finding("ok", subject, detail)
    else:
        yield Finding("note" if kl <= BROKEN_KL else "fault", subject, f"{detail}, so prefer float32 for this model")
