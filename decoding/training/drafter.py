"""Teach a frozen causal LM to draft: mask embeddings, a LoRA that acts on mask rows alone, and a sequential head."""

import random
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from decoding.engines import memory
from decoding.engines.choice import answering_dtype, int8_is_quickest, quickest_engine
from decoding.engines.eager import SMALL_MODEL
from decoding.errors import InputError
from decoding.files import Json
from decoding.models.checkpoint import read_json
from decoding.models.drafters import ANSWERS_FILE, DRAFTER_CONFIG, Base, drafter_digest, load_drafter, save_drafter
from decoding.network.sequential_head import SequentialHead
from decoding.network.transformer import Drafter, Network
from decoding.training.answers import Answers, Example
from decoding.training.distillation import MASK_ROWS, distillation_loss
from decoding.training.head import STATE_FILE as HEAD_STATE_FILE
from decoding.training.head import train_head
from decoding.training.loop import (
    STATE_FILE,
    Budget,
    Report,
    optimise,
    require_same_recipe,
    saved_state,
    training_dtype,
)
from decoding.training.observations import ObservationStore
from decoding.training.prompts import TrainingPrompts

METHOD = 4
"""This number changes whenever an unfinished run would not go on as it began."""
PROJECTIONS = ("out",)
"""The LoRA acts on these. Each further one would add a stage to every layer of every drafting call."""
ANSWER_SHARE, HEAD_SHARE = 0.25, 0.15  # Answering and the head get at most these shares of the time budget.
CPU_SLOTS = 8192
"""The cache of a batch of answers holds this many tokens. On a CPU, a larger batch is no quicker."""
GPU_SLOTS = 2**20
CACHE_MEMORY_FACTOR = 2.5
"""Free memory must be this many times a batch's cache, which is there twice while finished answers are dropped."""
BATCHES_SORTED_TOGETHER = 8
A_RATE, B_RATE, MASK_RATE = 0.02, 5e-3, 0.1
"""These learning rates are in units of the weights beside each tensor, so that they suit any model."""
RATE_SHARE_WHEN_CONTINUING = 0.5  # Full rates would undo much of what a trained drafter knows.


@dataclass(frozen=True)
class DrafterRecipe:
    """A recipe holds the settings that a user chooses for a run. Its fields are stored, and must match on resuming."""

    masks: int = 7
    rank: int = 128
    answer_tokens: int = 160
    seed: int = 0
    batch: int = 1
    """One step learns from this many answers."""


def require_resumable(folder: Path) -> None:
    """Refuse a folder whose run began under another `METHOD`."""
    if (folder / ANSWERS_FILE).exists() and read_json(folder / ANSWERS_FILE)["recipe"].get("method") != METHOD:
        raise InputError(
            f"{folder} holds a run that another release began, and this one trains in another way. Its drafter still "
            f"works. To go on from it, add --start-from {folder} and choose another --out."
        )


def _slot_bytes(base: Base, device: str) -> int:
    """Return the bytes of one token's keys and values, in the cache that answers prompts."""
    size = base.size
    return 2 * size.layers * (size.key_width + size.window_width) * answering_dtype(device).itemsize


def _learns_in_int8(base: Base, device: str) -> bool:
    return isinstance(base, Network) and base.parameters > SMALL_MODEL and int8_is_quickest(device, "auto")


def _for_learning(base: Base, device: str, in_int8: bool) -> Base:
    """Return the base model in the form that is quickest to train a drafter beside."""
    if not (in_int8 and isinstance(base, Network)):
        return base.to(device, training_dtype(device))
    from decoding.engines.cpu.frozen import frozen

    return frozen(base)


def bytes_to_train(base: Base, recipe: DrafterRecipe, device: str, longest_prompt: int) -> float:
    """Estimate the peak memory of the stage that needs most, which is answering or learning."""
    size, hidden = base.size, base.embedding.shape[1]
    itemsize = training_dtype(device).itemsize
    tokens = longest_prompt + recipe.answer_tokens
    # These count the numbers that the backward pass keeps of one row in each layer, with its logits and their
    # gradients.
    mask_row = 2 * size.weights_read // hidden + 6 * size.layers * hidden + 2 * base.vocab
    text_row = 6 * size.layers * (size.key_width + size.window_width) + base.vocab
    # transformers has its weights in memory already.
    loaded = size.parameters if isinstance(base, Network) else 0
    weights = loaded * (2 * memory.INT8_BYTES if _learns_in_int8(base, device) else itemsize)
    learning = weights + itemsize * recipe.batch * (MASK_ROWS * mask_row + tokens * text_row)
    # A batch's cache is there twice while finished answers are dropped from it.
    answering = memory.INT8_BYTES * loaded + 2 * CPU_SLOTS * _slot_bytes(base, device)
    return memory.HEADROOM * max(learning, answering)


@dataclass
class DrafterRun:
    """A run answers prompts, trains the masks and the LoRA, and then trains the head.

    Each stage saves as it goes, and goes on from what the folder holds.
    """

    base: Base
    base_name: str
    folder: Path
    recipe: DrafterRecipe
    budget: Budget
    device: str
    report: Report
    start: Drafter | None = None
    """The run goes on from this drafter, in place of a fresh one of the recipe's masks and rank."""

    def train(self, prompts: TrainingPrompts, stops: set[int]) -> None:
        """Run the three stages. An answer ends at any token in `stops`."""
        identity = asdict(self.recipe) | {
            "method": METHOD,
            "base": self.base.digest(),
            "prompts": prompts.digest,
            "start_from": drafter_digest(self.start) if self.start else None,
        }
        if (self.folder / ANSWERS_FILE).exists():
            require_same_recipe(self.folder, read_json(self.folder / ANSWERS_FILE)["recipe"], identity)
        answers = Answers(self.folder, prompts, identity)
        store = ObservationStore(self.folder)
        in_int8 = self._answer(answers, stops, store)
        memory.return_freed_memory()
        drafter, notes = self._train_lora(answers, store, identity, in_int8)
        memory.return_freed_memory()
        self._train_head(drafter, store, identity, notes)

    def _answer(self, answers: Answers, stops: set[int], store: ObservationStore) -> bool:
        """Answer the prompts, and return whether the model ran in int8. It does not where that would spoil it."""
        engine = quickest_engine(self.base, self.device)
        slots_in_memory = int(
            memory.free_bytes(self.device) / CACHE_MEMORY_FACTOR / _slot_bytes(self.base, self.device)
        )
        answers.make(
            engine,
            stops,
            store,
            slots=min(slots_in_memory, CPU_SLOTS if self.device == "cpu" else GPU_SLOTS),
            seconds=ANSWER_SHARE * 60 * self.budget.minutes,
            report=lambda doing, seconds: self.report(doing, self.budget.used(seconds, 0)),
        )
        return engine.dtype == "int8"

    def _train_lora(
        self, answers: Answers, store: ObservationStore, identity: Json, in_int8: bool
    ) -> tuple[Drafter, Json]:
        """Train the masks and the LoRA. Return them, with what drafter.json says of their training."""
        examples = [(prompt, answer) for prompt, answer in answers.examples if len(answer) > 1]
        if not examples:
            raise InputError(
                "The model ends every answer at once, so there is nothing to learn from. Use other prompts."
            )
        network = _for_learning(self.base, self.device, in_int8)
        seed = self.recipe.seed
        drafter = self.start or fresh_drafter(self.base, self.recipe)
        drafter = drafter.map(lambda tensor: tensor.to(self.device, torch.float32).requires_grad_())

        @lru_cache(1)
        def batches_of(epoch: int) -> list[list[Example]]:
            return _batches(examples, self.recipe.batch, random.Random(f"{seed}/{epoch}"))

        steps_an_epoch = len(batches_of(0))

        def loss_at(step: int) -> Tensor:
            epoch, index = divmod(step, steps_an_epoch)
            rng = random.Random(f"{seed}/step/{step}")
            loss, observations = distillation_loss(network, drafter, batches_of(epoch)[index], rng)
            if loss.isfinite():
                for observation in observations:
                    store.add(observation)
            return loss

        notes = {
            "base": self.base_name,
            "answers": len(examples),
            "answer_tokens": sum(len(answer) for _, answer in examples),
            "batch": self.recipe.batch,
        }
        if self.start:
            notes["start_from"] = identity["start_from"]
        # Until a new head is trained, the folder keeps the one that it had.
        is_resumed = (self.folder / STATE_FILE).exists() and (self.folder / DRAFTER_CONFIG).exists()
        head = _head_of(load_drafter(self.folder, self.base) if is_resumed else self.start)

        def publish(progress: Json) -> None:
            store.save()
            notes.update(progress)
            save_drafter(self.folder, drafter, self.base, notes, head)

        for_the_head = HEAD_SHARE * self.budget.minutes
        optimise(
            drafter_optimisers(self.base, drafter, RATE_SHARE_WHEN_CONTINUING if self.start else 1),
            loss_at,
            budget=self.budget.less(for_the_head),
            state_path=self.folder / STATE_FILE,
            recipe=identity,
            publish=publish,
            report=lambda doing, done: self.report(f"training the masks and the LoRA: {doing}", done),
            seconds=answers.seconds,
        )
        return drafter, notes

    def _train_head(self, drafter: Drafter, store: ObservationStore, identity: Json, notes: Json) -> None:
        observations = [each for each in store.load() if len(each.answer) > 1]
        if not observations:  # Their files were deleted, and the LoRA had no time left to make more.
            return
        # A head fits the LoRA whose masks it saw. If that has learnt more since, the head begins again.
        recipe = identity | {"after_steps": notes["steps"]}
        state_path = self.folder / HEAD_STATE_FILE
        if state_path.exists() and saved_state(state_path)["recipe"] != recipe:
            state_path.unlink()

        def publish(head: SequentialHead, progress: Json) -> None:
            head_notes = {f"head_{name}": value for name, value in progress.items()}
            save_drafter(self.folder, drafter, self.base, notes | head_notes, head)

        train_head(
            self.base.read_head(),
            observations,
            _head_of(self.start),
            self.folder,
            recipe=recipe,
            budget=replace(self.budget, minutes=HEAD_SHARE * self.budget.minutes),
            device=self.device,
            publish=publish,
            report=lambda doing, done: self.report(f"training the sequential head: {doing}", done),
        )


def _head_of(drafter: Drafter | None) -> SequentialHead | None:
    return drafter.head.weights if drafter and drafter.head else None


def _batches(examples: list[Example], size: int, rng: random.Random) -> list[list[Example]]:
    """Return the batches of one epoch.

    A batch's texts are of roughly one length, since all are padded to the longest.
    """
    shuffled = rng.sample(examples, len(examples))
    together = size * BATCHES_SORTED_TOGETHER
    batches = []
    for first in range(0, len(shuffled), together):
        by_length = sorted(shuffled[first : first + together], key=lambda example: sum(map(len, example)))
        batches += [by_length[at : at + size] for at in range(0, len(by_length), size)]
    return rng.sample(batches, len(batches))


def _root_mean_square(weights: Tensor) -> float:
    return float(weights.float().square().mean().sqrt())


def drafter_optimisers(network: Base, drafter: Drafter, rate_share: float = 1) -> list[torch.optim.Optimizer]:
    """Return the optimiser of the masks and the LoRA, with every learning rate multiplied by `rate_share`."""
    mask_rate = rate_share * MASK_RATE * _root_mean_square(network.embedding)
    groups = [{"params": [drafter.mask_embeddings], "lr": mask_rate}]
    for name, (a, _) in drafter.lora[0].items():
        rank, inputs = a.shape
        size = sum(_root_mean_square(layer[name]) for layer in network.layers) / len(drafter.lora)
        a_rate = A_RATE / inputs**0.5
        b_rate = B_RATE * size * (inputs / rank) ** 0.5
        pairs = [layer[name] for layer in drafter.lora]
        groups.append({"params": [a for a, _ in pairs], "lr": rate_share * a_rate})
        groups.append({"params": [b for _, b in pairs], "lr": rate_share * b_rate})
    return [torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)]


def fresh_drafter(network: Base, recipe: DrafterRecipe) -> Drafter:
    """Return an untrained drafter. Its LoRA changes nothing yet, and each mask is the mean embedding."""
    generator = torch.Generator().manual_seed(recipe.seed)

    def pair(outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
        a = torch.randn(recipe.rank, inputs, generator=generator) / (3 * inputs) ** 0.5
        return a, torch.zeros(outputs, recipe.rank)

    lora = [{name: pair(*shapes[name]) for name in PROJECTIONS} for shapes in network.lora_shapes()]
    return Drafter(lora, network.embedding.mean(0, dtype=torch.float32).repeat(recipe.masks, 1))
