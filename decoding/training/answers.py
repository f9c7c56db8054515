"""A drafter's training text: the base model's own greedy answers, made in batches and kept in the run's folder."""

import json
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
"""(prompt ids, answer ids)."""

MOST_HELD_OUT = 12
SHORTEST_ANSWER = 8
PREFILL_TOKENS = 16  # of each prompt, in one call
WORTH_SHRINKING = 0.75  # dropping finished answers copies the whole cache, so it waits until only this share goes on


def greedy_answers(
    engine: Engine, prompts: list[list[int]], stops: set[int], cap: int, keep_going: Callable[[], bool] = lambda: True
) -> list[Observation]:
    """All sequences advance together, so none is padded: one that is still in its prompt just reads on."""
    shortest, texts = min(map(len, prompts)), [list(prompt) for prompt in prompts]
    cache = engine.new_cache(max(map(len, prompts)) + cap)
    # What every prompt begins with, such as a system message, is read once.
    shared = next((at for at in range(shortest - 1) if len({prompt[at] for prompt in prompts}) > 1), shortest - 1)
    if shared:
        engine.continue_sequences(torch.tensor([prompts[0][:shared]]), cache)
    engine.pick_sequences(cache, [0] * len(prompts))
    batch, finished = list(range(len(prompts))), set[int]()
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
    """Those of one run. `recipe` identifies it."""

    def __init__(self, folder: Path, prompts: TrainingPrompts, recipe: dict[str, Any]) -> None:
        self._path, self._seed = folder / ANSWERS_FILE, recipe["seed"]
        if self._path.exists():
            self._saved = read_json(self._path)
            return
        distinct = [list(ids) for ids in dict.fromkeys(map(tuple, prompts.ids))]
        count = min(MOST_HELD_OUT, -(-len(distinct) // 10), len(distinct) - 1)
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
        """Answer prompts until this run has spent `seconds` on that. A batch's cache has room for `slots` tokens.

        `report` is given what is happening, and the seconds that were spent.
        """
        saved, cap = self._saved, self._saved["recipe"]["answer_tokens"]
        started, saved_at = time.perf_counter() - self.seconds, self.seconds
        count, tokens = len(self.examples), sum(len(answer) for _, answer in self.examples)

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
                if count and seconds - self.seconds < self.seconds / len(saved["batches"]) / 2:
                    break
                observations = greedy_answers(engine, prompts, stops, cap, keep_going)
                for observation in observations:
                    store.add(observation)
                answers = [each.answer for each in observations]
                saved["batches"].append([(each.prompt, each.answer) for each in observations])
                saved["seconds"] = time.perf_counter() - started
                count, tokens = count + len(answers), tokens + sum(map(len, answers))
                if self.seconds - saved_at > SAVE_EVERY_SECONDS:
                    save()
                    saved_at = self.seconds
        finally:
            save()

    def _batches(self, slots: int, cap: int) -> Iterator[list[list[int]]]:
        """Each holds prompts of similar lengths. They come in a random order, so any first few are a fair sample."""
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
    return list(read_json(folder / ANSWERS_FILE)["held_out"])
