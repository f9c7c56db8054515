"""Train the classroom models from scratch, each on the objective of the paper's model that it stands for."""

import io
import json
import random
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional as F

from decoding.assets import asset
from decoding.core.rows import visibility
from decoding.files import Json, write_atomically
from decoding.models.catalog import CATALOG
from decoding.models.checkpoint import read_json, unfuse
from decoding.models.families import read_network
from decoding.models.tokenizer import Tokenizer
from decoding.network.transformer import Network, attention, grouped_mask
from decoding.prompts import classroom
from decoding.training.loop import STATE_FILE, Budget, Report, optimise, training_dtype

MASK, QUESTION, ANSWER, END = range(1, 5)  # These are the ids of the vocabulary's markers.
PROBLEMS_PER_STEP = 10
MASK_ROWS = 72
LONGEST_BLOCK = 32
LONGEST_WINDOW = 16
NO_TARGET = -100


class Row(NamedTuple):
    """This is one row of a training call. The three fields on what it sees mean what they do in core/rows.py."""

    token: int
    position: int
    sees: int
    group_start: int
    group_end: int
    target: int


def _alone(index: int, token: int, position: int, sees: int, target: int = NO_TARGET) -> Row:
    """Return a row that is a group of its own, so that it sees itself and the first `sees` rows."""
    return Row(token, position, sees, index, index + 1, target)


def causal_rows(prompt: list[int], answer: list[int], rng: random.Random) -> list[Row]:
    """Return the rows of the next-token loss on the answer.

    `rng` is unused, so that all objectives are called alike.
    """
    text = prompt + answer
    return [
        _alone(i, token, i, i, text[i + 1] if i + 1 >= len(prompt) else NO_TARGET) for i, token in enumerate(text[:-1])
    ]


def joint_rows(prompt: list[int], answer: list[int], rng: random.Random) -> list[Row]:
    """Return the rows of Nemotron's objective.

    Causal rows have the next-token loss, and blocks of masks see the clean text before them.
    """
    text = prompt + answer
    rows = causal_rows(prompt, answer, rng)
    full = len(rows) + MASK_ROWS
    while len(rows) < full:
        short_long_or_longest = [rng.randint(2, 12), rng.randint(8, LONGEST_BLOCK), LONGEST_BLOCK]
        length = min(rng.choice(short_long_or_longest), full - len(rows))
        first = rng.randrange(len(prompt), len(text) - 1)
        start = len(rows)
        # Half of the blocks begin with a real token. In nine of ten, all else is masks, as it is in decoding.
        seeded = rng.random() < 0.5
        noise = 1.0 if rng.random() < 0.9 else rng.random()
        for position in range(first, first + length):
            token = text[min(position, len(text) - 1)]
            clean = (seeded and position == first) or rng.random() >= noise
            shown, target = (token, NO_TARGET) if clean else (MASK, token)
            rows.append(Row(shown, position, first, start, start + length, target))
    return rows


def any_order_rows(prompt: list[int], answer: list[int], rng: random.Random) -> list[Row]:
    """Return the rows of SetDLM's objective.

    The tokens come in a roughly left-to-right order of decoding. Each position also has a mask, which sees the tokens
    that come before it in that order.
    """
    text = prompt + answer + [END] * 4  # Windows reach past the end.
    spread = rng.choice([0, 0, 6, LONGEST_WINDOW])
    order = sorted(range(len(prompt), len(text)), key=lambda position: position + rng.uniform(0, spread))
    rows = [_alone(i, text[position], position, i) for i, position in enumerate([*range(len(prompt)), *order])]
    for rank, position in enumerate(order):
        # Hiding the latest ranks from some masks is the same loss under an order in which they come sooner.
        hidden = rng.choice([0, rng.randrange(LONGEST_WINDOW // 2), 0, rng.randrange(LONGEST_WINDOW)])
        rows.append(_alone(len(rows), MASK, position, len(prompt) + max(0, rank - hidden), text[position]))
    return rows


def _save(folder: Path, shipped: Path, network: Network, notes: Json) -> None:
    """Write the model in the released file layouts, so that the real loaders read it.

    Only the weights and the notes on training differ from the `shipped` folder.
    """
    tensors = {name: tensor.detach() for name, tensor in unfuse(network.to("cpu", torch.float32)).items()}
    files = {path.name: path.read_bytes() for path in shipped.iterdir()}
    files["config.json"] = json.dumps(read_json(shipped / "config.json") | {"classroom": notes}, indent=2).encode()
    if "model.safetensors" in files:
        as_nemotron = {
            name.replace("model.", "encoder.").replace("lm_head.", "diffusion_head."): tensor.bfloat16()
            for name, tensor in tensors.items()
        }
        files["model.safetensors"] = save(as_nemotron)
    else:
        as_setdlm = {f"backbone.model.{name}": tensor for name, tensor in tensors.items()}
        content = io.BytesIO()
        torch.save(as_setdlm, content)
        files["pytorch_model.bin"] = content.getvalue()
    for name, data in files.items():
        write_atomically(folder / name, data)


def train_classroom(name: str, folder: Path, *, budget: Budget, seed: int, device: str, report: Report) -> None:
    """Train into `folder` a model with the shape and the vocabulary of the shipped model `name`."""
    shipped = asset("models", name)
    any_order = CATALOG[name].profile.any_order
    as_draft = name == "classroom-small"
    encode = Tokenizer(shipped).encode
    network = Network.random(read_network(shipped).arch, seed, device)
    for layer in network.layers:  # Each layer starts close to the identity.
        layer["out"].mul_(0.1)
        layer["down"].mul_(0.1)
    for tensor in network.tensors():
        tensor.requires_grad_()
    matrices = [tensor for layer in network.layers for tensor in layer.values() if tensor.dim() == 2]
    others = [tensor for tensor in network.tensors() if not any(tensor is matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, lr=3e-3, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=3e-3, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    make_rows = any_order_rows if any_order else joint_rows
    if as_draft:  # A draft model is never shown a mask.
        make_rows = causal_rows
    dtype = training_dtype(device)

    def loss_at(step: int) -> Tensor:
        rng = random.Random(f"{seed}/{step}")
        items = [classroom.problem(rng, "train") for _ in range(PROBLEMS_PER_STEP)]
        texts = [(item.question, item.answer) for item in items] + [("", classroom.drill(rng))]
        batch = [
            make_rows([QUESTION, *encode(question), ANSWER], [*encode(answer), END], rng) for question, answer in texts
        ]
        return _loss(network.to(device, dtype), batch)

    def publish(progress: dict[str, object]) -> None:
        _save(folder, shipped, network, progress | {"seed": seed})

    recipe = {"any_order": any_order, "seed": seed}
    if as_draft:  # Other models' stored recipes lack this key, and must still compare equal.
        recipe["as_draft"] = True
    optimise(
        optimisers,
        loss_at,
        budget=budget,
        state_path=folder / STATE_FILE,
        recipe=recipe,
        publish=publish,
        report=report,
    )


def _loss(network: Network, batch: list[list[Row]]) -> Tensor:
    """Return the mean cross-entropy over the rows that have a target. Each text's rows are padded to the longest's."""
    longest = max(map(len, batch))
    padded = [rows + [_alone(i, MASK, 0, 0) for i in range(len(rows), longest)] for rows in batch]
    tokens, positions, sees, starts, ends, targets = torch.tensor(padded, device=network.norm.device).unbind(-1)
    columns = torch.arange(longest, device=tokens.device)
    mask = grouped_mask(visibility(sees, starts, ends, columns), network.arch, network.norm.dtype)
    inputs = F.embedding(tokens, network.embedding)
    hidden = network.hidden_states(inputs, positions, lambda _, q, k, v: attention(q, k, v, mask))
    logits = F.linear(hidden, network.head).float()
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=NO_TARGET)
