"""Teach a frozen causal LM to draft: mask embeddings, and a LoRA that acts on mask rows alone."""

import random
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from decoding.engines import memory
from decoding.engines.choice import int8_is_quickest, quickest_engine
from decoding.engines.eager import SMALL_MODEL
from decoding.errors import InputError
from decoding.models.checkpoint import read_json
from decoding.models.drafters import ANSWERS_FILE, Base, drafter_digest, save_drafter
from decoding.network.transformer import Drafter, Network
from decoding.training.answers import Answers, Example
from decoding.training.distillation import MASK_ROWS, distillation_loss
from decoding.training.loop import Budget, Report, optimise, require_same_recipe, training_dtype
from decoding.training.prompts import TrainingPrompts

METHOD = 3
"""It changes whenever an unfinished run would not go on as it began."""
PROJECTIONS = ("out",)
"""A LoRA on each further projection would be one more stage in every layer of every drafting call."""
ANSWER_SHARE = 0.2  # of the time budget, at most
CPU_SLOTS = 8192  # tokens in the cache of a batch of answers; more rows than this gives are no quicker there
GPU_SLOTS = 2**20
BATCHES_SORTED_TOGETHER = 8
A_RATE, B_RATE, MASK_RATE = 0.02, 5e-3, 0.1
"""Each is in units of the weights beside it, so that they suit any model."""
RATE_SHARE_WHEN_CONTINUING = 0.5  # full rates would undo much of what a trained drafter knows


@dataclass(frozen=True)
class DrafterRecipe:
    masks: int = 7
    rank: int = 128
    answer_tokens: int = 160
    seed: int = 0
    batch: int = 1
    """Answers in one step."""


def require_resumable(folder: Path) -> None:
    if (folder / ANSWERS_FILE).exists() and read_json(folder / ANSWERS_FILE)["recipe"].get("method") != METHOD:
        raise InputError(
            f"{folder} holds a run that another release began, and this one trains in another way. Its drafter still "
            f"works. To go on from it, add --start-from {folder} and choose another --out."
        )


def _slot_bytes(base: Base, device: str) -> int:
    size = base.size
    return 2 * size.layers * (size.key_width + size.window_width) * (4 if device == "cpu" else 2)


def _learns_in_int8(base: Base, device: str) -> bool:
    return isinstance(base, Network) and base.parameters > SMALL_MODEL and int8_is_quickest(device, "auto")


def _for_learning(base: Base, device: str, in_int8: bool) -> Base:
    if not (in_int8 and isinstance(base, Network)):
        return base.to(device, training_dtype(device))
    from decoding.engines.cpu.frozen import frozen

    return frozen(base)


def bytes_to_train(base: Base, recipe: DrafterRecipe, device: str, longest_prompt: int) -> float:
    """The peak of the stage that needs most: answering, or learning."""
    size, hidden = base.size, base.embedding.shape[1]
    itemsize, tokens = training_dtype(device).itemsize, longest_prompt + recipe.answer_tokens
    # What the backward pass keeps of one mask row in each layer, and the logits with their gradients.
    mask_row = 2 * size.weights_read // hidden + 6 * size.layers * hidden + 2 * base.vocab
    text_row = 6 * size.layers * (size.key_width + size.window_width) + base.vocab
    # transformers has its weights in memory already.
    loaded = size.parameters if isinstance(base, Network) else 0
    weights = loaded * (2 * memory.INT8_BYTES if _learns_in_int8(base, device) else itemsize)
    learning = weights + itemsize * recipe.batch * (MASK_ROWS * mask_row + tokens * text_row)
    # A batch's cache is there twice while finished answers are dropped from it.
    answering = memory.INT8_BYTES * loaded + 2 * CPU_SLOTS * _slot_bytes(base, device)
    return memory.HEADROOM * max(learning, answering)


def train_drafter(
    base: Base,
    base_name: str,
    prompts: TrainingPrompts,
    stops: set[int],
    folder: Path,
    *,
    recipe: DrafterRecipe,
    budget: Budget,
    device: str,
    report: Report,
    start: Drafter | None = None,
) -> None:
    """`start` is a drafter to go on from, in place of a fresh one of the recipe's masks and rank."""
    identity = asdict(recipe) | {
        "method": METHOD,
        "base": base.digest(),
        "prompts": prompts.digest,
        "start_from": drafter_digest(start) if start else None,
    }
    if (folder / ANSWERS_FILE).exists():
        require_same_recipe(folder, read_json(folder / ANSWERS_FILE)["recipe"], identity)
    answers, engine = Answers(folder, prompts, identity), quickest_engine(base, device)
    room = int(memory.free_bytes(device) / 2.5 / _slot_bytes(base, device))
    answers.make(
        engine,
        stops,
        slots=min(room, CPU_SLOTS if device == "cpu" else GPU_SLOTS),
        seconds=ANSWER_SHARE * 60 * budget.minutes,
        report=lambda doing, seconds: report(doing, budget.used(seconds, 0)),
    )
    in_int8 = engine.dtype == "int8"  # it is not, for a model that int8 would spoil
    del engine
    memory.return_freed_memory()
    examples = [example for example in answers.examples if len(example[1]) > 1]
    if not examples:
        raise InputError("The model ends every answer at once, so there is nothing to learn from. Use other prompts.")

    network = _for_learning(base, device, in_int8)
    drafter = (start or fresh_drafter(base, recipe)).map(lambda t: t.to(device, torch.float32).requires_grad_())
    batches_of = lru_cache(1)(lambda epoch: _batches(examples, recipe.batch, random.Random(f"{recipe.seed}/{epoch}")))
    steps_an_epoch = len(batches_of(0))

    def loss_at(step: int) -> Tensor:
        epoch, index = divmod(step, steps_an_epoch)
        return distillation_loss(
            network, drafter, batches_of(epoch)[index], random.Random(f"{recipe.seed}/step/{step}")
        )

    notes = {"base": base_name, "answers": len(examples), "answer_tokens": sum(len(a) for _, a in examples)}
    notes |= {"batch": recipe.batch} | ({"start_from": identity["start_from"]} if start else {})
    optimise(
        drafter_optimisers(base, drafter, RATE_SHARE_WHEN_CONTINUING if start else 1),
        loss_at,
        budget=budget,
        folder=folder,
        recipe=identity,
        publish=lambda progress: save_drafter(folder, drafter, base, notes | progress),
        report=report,
        seconds=answers.seconds,
    )


def _batches(examples: list[Example], size: int, rng: random.Random) -> list[list[Example]]:
    """One epoch. A batch's texts are of roughly one length, since all are padded to the longest."""
    shuffled, batches, together = rng.sample(examples, len(examples)), [], size * BATCHES_SORTED_TOGETHER
    for first in range(0, len(shuffled), together):
        by_length = sorted(shuffled[first : first + together], key=lambda example: sum(map(len, example)))
        batches += [by_length[at : at + size] for at in range(0, len(by_length), size)]
    return rng.sample(batches, len(batches))


def _typical_size(weights: Tensor) -> float:
    return float(weights.float().square().mean().sqrt())


def drafter_optimisers(network: Base, drafter: Drafter, rate_share: float = 1) -> list[torch.optim.Optimizer]:
    groups = [{"params": [drafter.mask_embeddings], "lr": rate_share * MASK_RATE * _typical_size(network.embedding)}]
    for name, (a, _) in drafter.lora[0].items():
        rank, inputs = a.shape
        size = sum(_typical_size(layer[name]) for layer in network.layers) / len(drafter.lora)
        rates = A_RATE / inputs**0.5, B_RATE * size * (inputs / rank) ** 0.5
        groups += [
            {"params": [layer[name][which] for layer in drafter.lora], "lr": rate_share * rate}
            for which, rate in enumerate(rates)
        ]
    return [torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)]


def fresh_drafter(network: Base, recipe: DrafterRecipe) -> Drafter:
    generator = torch.Generator().manual_seed(recipe.seed)

    def pair(outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
        a = torch.randn(recipe.rank, inputs, generator=generator) / (3 * inputs) ** 0.5
        return a, torch.zeros(outputs, recipe.rank)

    lora = [{name: pair(*shapes[name]) for name in PROJECTIONS} for shapes in network.lora_shapes()]
    return Drafter(lora, network.embedding.mean(0, dtype=torch.float32).repeat(recipe.masks, 1))
