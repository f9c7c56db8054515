"""The scripted model's logits depend on exactly what a row can see, so a wrong mask or cache changes its output."""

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
"""These are all the (layout, schedule) pairs that are lossless."""


class ScriptedEngine(Engine):
    """This engine gets each row's logits from a function: `propose` for a drafting row, and otherwise `verify`.

    Both take the (position, token) pairs that the row can see, in order, and the position to predict. Both return
    logits [VOCAB].
    """

    mode = "scripted"

    def __init__(self, layout, verify, propose):
        self.layout = layout
        self.verify = verify
        self.propose = propose
        self.calls = 0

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
            if drafting or roles[row] == "M":
                # The masks of a row's own group tell it nothing. Any other mask that it sees changes its logits.
                seen = [j for j in seen if j < rows.group_starts[row] or rows.tokens[j] < self.layout.mask_id]
            context = (*cache.storage[: cache.length], *(entries[j] for j in seen))
            same_position = self.layout.name == "aligned" or (drafting and self.layout.name == "block")
            predicted = rows.positions[row] if same_position else rows.positions[row] + 1
            script = self.propose if drafting else self.verify
            logits.append(script(context, predicted))
        cache.states = torch.tensor(np.array(logits, np.float32)) if logits else torch.zeros(0, VOCAB)
        return cache.states.clone()


def scripted(layout, verify, propose, stops=((EOS,),), context=10_000):
    """Return a `Model` with the named layout, which runs on a `ScriptedEngine`."""
    kind = {"block": BlockLayout(MASK), "aligned": AlignedLayout(MASK), "adapted": AdaptedLayout(VOCAB)}[layout]
    profile = Profile(layout, window=4, masks=32 if layout == "adapted" else None)
    model = Model(
        "scripted", ScriptedEngine(kind, verify, propose), kind, Words("abcdef$#"), profile, VOCAB, context, stops
    )
    # Its draft model guesses as its drafter does.
    return model.drafted_by(replace(model, engine=ScriptedEngine(kind, propose, propose)))


def certain(token, confidence=10.0):
    """Return logits [VOCAB] that favour `token`."""
    return np.eye(VOCAB)[token] * confidence


@cache
def noise(*key):
    """Return random logits [VOCAB] that are always the same for the same key."""
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal(size=VOCAB)


def moody(layout, seed=0, agreement=1.5, stops=()):
    """Return a model whose logits depend mostly on position, so drafts are often right, and a little on every token.

    A larger `agreement` makes the drafter right more often.
    """

    def verify(context, position):
        return agreement * noise(seed, position) + 0.5 * noise(seed, context, position)

    def propose(context, position):
        return agreement * noise(seed, position) + 0.5 * noise(seed, "draft", context, position)

    return scripted(layout, verify, propose, stops)


def reciting(layout, text, draft=None, **options):
    """Return a model that writes `text` after a one-token prompt, and then zeros.

    Its drafter is perfect, unless `draft` gives a token for it to guess every time.
    """

    def verify(context, position):
        return certain(text[position - 1] if position <= len(text) else 0)

    return scripted(layout, verify, verify if draft is None else lambda *_: certain(draft), **options)


def serial_greedy(model, prompt, count):
    """Decode greedily from the script alone, sharing no code with the library."""
    context = list(enumerate(prompt))
    for position in range(len(prompt), len(prompt) + count):
        logits = np.array(model.engine.verify(tuple(context), position), np.float32)
        if model.layout.any_order:
            logits[MASK] = -np.inf
        context.append((position, int(logits.argmax())))
    return [token for _, token in context[len(prompt) :]]
