"""A drafter trains on the base model's own greedy answers, which are made in batches and kept in the run's folder."""

import json
import math
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from decoding.engines.engine import Engine
from decoding.files import write_atomically
from decoding.models.checkpoint import read_json
from decoding.models.drafters import ANSWERS_FILE
from decoding.network.sequential_head import Readout
from decoding.training.loop import SAVE_EVERY_SECONDS
from decoding.training.observations import Observation, ObservationStore, compact
from decoding.training.prompts import TrainingPrompts

Example = tuple[list[int], list[int]]
"""An example is a prompt's token ids and its answer's."""

MOST_HELD_OUT = 12
"""A tenth of the prompts, up to this many, are kept out of training to judge the drafter on."""
SHORTEST_ANSWER = 8
PREFILL_TOKENS = 16  # One call reads this many tokens of each prompt.
WORTH_SHRINKING = 0.75
"""Dropping finished answers copies the whole cache, so it waits until less than this share of a batch goes on."""


def _shared_length(prompts: list[list[int]]) -> int:
    """Count the tokens that all prompts begin with. Each prompt's last token is left out, since its row is read."""
    most = min(map(len, prompts)) - 1
    for position in range(most):
        if len({prompt[position] for prompt in prompts}) > 1:
            return position
    return most


def greedy_answers(
    engine: Engine, prompts: list[list[int]], stops: set[int], cap: int, keep_going: Callable[[], bool] = lambda: True
) -> list[Observation]:
    """Answer the prompts in one batch, each until a token in `stops` or for `cap` tokens.

    All sequences advance together, so none is padded: one that is still in its prompt just reads on. Once `keep_going`
    returns False the answers end early, and a prompt that has none yet is left out.
    """
    shortest = min(map(len, prompts))
    texts = [list(prompt) for prompt in prompts]
    cache = engine.new_cache(max(map(len, prompts)) + cap)
    # What every prompt begins with, such as a system message, is read once.
    shared = _shared_length(prompts)
    if shared:
        engine.continue_sequences(torch.tensor([prompts[0][:shared]]), cache)
    engine.pick_sequences(cache, [0] * len(prompts))
    batch = list(range(len(prompts)))  # These are the prompts whose sequences the cache still holds.
    finished: set[int] = set()
    readouts: list[list[list[Tensor]]] = [[] for _ in prompts]
    while len(finished) < len(prompts):
        start = cache.length
        end = max(start + 1, min(shortest, start + PREFILL_TOKENS))
        tokens = [[0] if index in finished else texts[index][start:end] for index in batch]
        logits = engine.continue_sequences(torch.tensor(tokens), cache)
        assert cache.states is not None
        read = compact(Readout.of(logits, cache.states))
        for index, token, *row in zip(batch, read.favourites[:, 0].tolist(), *read, strict=True):
            if index not in finished and len(texts[index]) == end:
                texts[index].append(token)
                readouts[index].append(row)
                if token in stops or end + 1 - len(prompts[index]) == cap:
                    finished.add(index)
        if not keep_going() and end >= shortest + SHORTEST_ANSWER:
            break
        going = [place for place, index in enumerate(batch) if index not in finished]
        if 0 < len(going) < WORTH_SHRINKING * len(batch):
            engine.pick_sequences(cache, going)
            batch = [batch[place] for place in going]
    engine.release(cache)
    return [
        Observation(prompt, text[len(prompt) :], Readout(*map(torch.stack, zip(*rows, strict=True))))
        for prompt, text, rows in zip(prompts, texts, readouts, strict=True)
        if rows
    ]


class Answers:
    """These are one run's prompts and answers, as its folder stores them. `recipe` identifies the run."""

    def __init__(self, folder: Path, prompts: TrainingPrompts, recipe: dict[str, Any]) -> None:
        self._path = folder / ANSWERS_FILE
        self._seed = recipe["seed"]
        if self._path.exists():
            self._saved = read_json(self._path)
            return
        distinct = [list(ids) for ids in dict.fromkeys(map(tuple, prompts.ids))]
        count = min(MOST_HELD_OUT, math.ceil(len(distinct) / 10), len(distinct) - 1)
        self._saved = {
            "recipe": recipe,
            "seconds": 0.0,
            "batches": [],
            "held_out": random.Random(self._seed).sample(distinct, count),
            "prompts": prompts.ids,
            "origin": prompts.origin,
        }

    @property
    def seconds(self) -> float:
        return float(self._saved["seconds"])

    @property
    def examples(self) -> list[Example]:
        return [(prompt, answer) for batch in self._saved["batches"] for prompt, answer in batch]

    def make(
        self,
        engine: Engine,
        stops: set[int],
        store: ObservationStore,
        *,
        slots: int,
        seconds: float,
        report: Callable[[str, float], None],
    ) -> None:
        """Answer prompts until this run has spent `seconds` on that. A batch's cache holds at most `slots` tokens.

        `report` is given what is happening, and the seconds that were spent.
        """
        saved = self._saved
        cap = saved["recipe"]["answer_tokens"]
        started = time.perf_counter() - self.seconds
        saved_at = self.seconds
        count = len(self.examples)
        tokens = sum(len(answer) for _, answer in self.examples)

        def keep_going() -> bool:
            spent = time.perf_counter() - started
            pace = f", {tokens / self.seconds:,.0f} tokens/s" if tokens else ""
            report(f"answering prompts: {count:,} of {len(saved['prompts']):,}{pace}", spent)
            return spent < seconds

        def save() -> None:
            store.save()
            write_atomically(self._path, json.dumps(saved, separators=(",", ":")))

        try:
            for prompts in self._batches(slots, cap):
                # A batch begins only if half of a usual batch's time is left.
                if count and seconds - self.seconds < self.seconds / len(saved["batches"]) / 2:
                    break
                observations = greedy_answers(engine, prompts, stops, cap, keep_going)
                for observation in observations:
                    store.add(observation)
                answers = [each.answer for each in observations]
                saved["batches"].append([(each.prompt, each.answer) for each in observations])
                saved["seconds"] = time.perf_counter() - started
                count += len(answers)
                tokens += sum(map(len, answers))
                if self.seconds - saved_at > SAVE_EVERY_SECONDS:
                    save()
                    saved_at = self.seconds
        finally:
            save()

    def _batches(self, slots: int, cap: int) -> Iterator[list[list[int]]]:
        """Yield the unanswered prompts, batched by length.

        The batches are shuffled, so any first few are a fair sample.
        """
        done = {tuple(ids) for ids in [*self._saved["held_out"], *(prompt for prompt, _ in self.examples)]}
        waiting = sorted(set(map(tuple, self._saved["prompts"])) - done)
        random.Random(self._seed).shuffle(waiting)
        batches: list[list[list[int]]] = []
        for prompt in sorted(waiting, key=len):
            if not batches or (len(batches[-1]) + 1) * (len(prompt) + cap) > slots:
                batches.append([])
            batches[-1].append(list(prompt))
        yield from random.Random(self._seed).sample(batches, len(batches))


def held_out_prompts(folder: Path) -> list[list[int]]:
    """Return the ids of the prompts that the run in `folder` kept out of training."""
    return list(read_json(folder / ANSWERS_FILE)["held_out"])
