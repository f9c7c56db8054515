"""A model whose logits are a function of exactly what a row can see, so a wrong mask or cache changes its output."""

import zlib
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from decoding.core.cache import Cache
from decoding.core.profile import Profile
from decoding.engines.engine import Engine
from decoding.layouts import AdaptedLayout, AlignedLayout, BlockLayout
from decoding.lessons.simulation import Words
from decoding.models.model import Model

VOCAB, EOS, MASK = 8, 6, 7
LAYOUTS = ["block", "aligned", "adapted"]
SPECULATIVE = ["linear", "quadratic", "packed", "branched"]
SCHEDULES = ["ar", *SPECULATIVE]
LANES = [
    *((layout, schedule) for layout in LAYOUTS for schedule in SCHEDULES),
    *((layout, schedule) for layout in ("block", "adapted") for schedule in ("tree", "lookup", "draft")),
]
"""Every (layout, schedule) that is lossless."""


class ScriptedEngine(Engine):
    """`verify` and `propose` map (the visible (position, token) pairs, in order; the position to predict) to logits."""

    mode = "scripted"

    def __init__(self, layout, verify, propose):
        self.layout, self.verify, self.propose, self.calls = layout, verify, propose, 0

    def new_cache(self, capacity, shapes=()):
        return Cache([None] * capacity)

    def move(self, cache, slots, to):
        cache.storage[to : to + len(slots)] = [cache.storage[slot] for slot in slots]

    def forward(self, rows, cache):
        self.calls += 1
        entries = list(zip(rows.positions, rows.tokens, strict=True))
        assert cache.length + len(rows) <= len(cache.storage)
        cache.storage[cache.length : cache.length + len(rows)] = entries
        roles = [segment.role for segment in rows.segments for _ in range(segment.start, segment.end)]
        logits = []
        for row in rows.read:
            group = enumerate(range(rows.group_starts[row], rows.group_ends[row]))
            seen = sorted({*range(rows.sees[row]), *(j for bit, j in group if not rows.skips[row] >> bit & 1)})
            drafting = roles[row] in ("proposal", "R")
            if drafting or roles[row] == "M":  # its own masks say nothing; any other mask that it sees counts
                seen = [j for j in seen if j < rows.group_starts[row] or rows.tokens[j] < self.layout.mask_id]
            context = (*cache.storage[: cache.length], *(entries[j] for j in seen))
            same_position = self.layout.name == "aligned" or (drafting and self.layout.name == "block")
            logits.append(
                (self.propose if drafting else self.verify)(context, rows.positions[row] + (not same_position))
            )
        cache.states = torch.tensor(np.array(logits, np.float32)) if logits else torch.zeros(0, VOCAB)
        return cache.states.clone()


def scripted(layout, verify, propose, stops=((EOS,),), context=10_000):
    kind = {"block": BlockLayout(MASK), "aligned": AlignedLayout(MASK), "adapted": AdaptedLayout(VOCAB)}[layout]
    profile = Profile(layout, window=4, masks=32 if layout == "adapted" else None)
    model = Model(
        "scripted", ScriptedEngine(kind, verify, propose), kind, Words("abcdef$#"), profile, VOCAB, context, stops
    )
    # Its draft model guesses as its drafter does.
    return model.drafted_by(replace(model, engine=ScriptedEngine(kind, propose, propose)))


def certain(token, confidence=10.0):
    return np.eye(VOCAB)[token] * confidence


@cache
def noise(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal(size=VOCAB)


def moody(layout, seed=0, agreement=1.5, stops=()):
    """Mostly decided by position, so drafts are often right, but swayed by every visible token."""

    def verify(context, position):
        return agreement * noise(seed, position) + 0.5 * noise(seed, context, position)

    def propose(context, position):
        return agreement * noise(seed, position) + 0.5 * noise(seed, "draft", context, position)

    return scripted(layout, verify, propose, stops)


def reciting(layout, text, draft=None, **options):
    """After a one-token prompt, says `text` and then zeros. The drafter is perfect unless `draft` is given."""

    def verify(context, position):
        return certain(text[position - 1] if position <= len(text) else 0)

    return scripted(layout, verify, verify if draft is None else lambda *_: certain(draft), **options)


def serial_greedy(model, prompt, count):
    """Plain decoding from the script alone, sharing no code with the library."""
    context = list(enumerate(prompt))
    for position in range(len(prompt), len(prompt) + count):
        logits = np.array(model.engine.verify(tuple(context), position), np.float32)
        if model.layout.any_order:
            logits[MASK] = -np.inf
        context.append((position, int(logits.argmax())))
    return [token for _, token in context[len(prompt) :]]
