"""The transformers engine sends rows through a model's own forward pass, for every family that our engines lack."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from decoding.core.cache import Cache, CallSize
from decoding.core.cost import CostCurve
from decoding.core.profile import CANNOT_BRANCH
from decoding.core.rows import Rows, visibility
from decoding.engines.eager import SMALL_MODEL, TOY_CURVE
from decoding.engines.engine import Engine
from decoding.engines.hardware import synchronize
from decoding.engines.head.in_torch import TorchHead
from decoding.engines.row_costs import POSITIONS_TIMED, measured_curve
from decoding.errors import RunError
from decoding.limits import MAX_WIDTH
from decoding.network.stock import StockNetwork
from decoding.network.transformer import Drafter

Caching = Literal["slots", "crop", "restart"]
"""This says how rejected rows leave a model's cache. The best way comes first.

slots: it holds keys and values for every token, and we give the masks, so rows may branch.
crop: it is the model's own, with windows or recurrent states, and can step back along one chain.
restart: it cannot step back, so the text is read again.
"""
MOST_STEPS_BACK = MAX_WIDTH + 2  # A cache must be able to step back over this many tokens.


@dataclass(eq=False)
class StockStorage:
    """This is what a `Cache` holds on the transformers engine."""

    records: bool
    """This is true if the model's cache keeps its earlier recurrent states, so that it can step back."""
    drafts: bool
    """This is false for plain decoding, whose calls all have one row."""
    tokens: list[int] = field(default_factory=list)
    """These are the tokens that `past` has read."""
    past: Any = None
    """This is the model's own cache, as transformers returned it."""
    recorded: int = 0
    """The cache can step back over this many of the tokens."""


def _is_chain(rows: Rows, cached: int) -> bool:
    """Tell whether each row follows the one before it and sees all before it, as in ordinary text."""
    return all(
        (position, end, skips) == (cached + row, row + 1, 0) and sees >= start
        for row, (position, sees, start, end, skips) in enumerate(
            zip(rows.positions, rows.sees, rows.group_starts, rows.group_ends, rows.skips, strict=True)
        )
    )


class StockEngine(Engine):
    """This engine runs a transformers model. stock_check.py finds the `caching` that suits it."""

    mode = "transformers"

    def __init__(self, network: StockNetwork, drafter: Drafter | None, device: str, caching: Caching) -> None:
        self.network = network
        self.device = device
        self.caching = caching
        self.branches = caching == "slots"
        self.dtype = str(network.model.dtype).removeprefix("torch.")
        self._drafter = drafter and drafter.map(lambda tensor: tensor.to(device, network.model.dtype))
        if drafter and drafter.head:
            self.head = TorchHead(drafter.head, device)

    @cached_property
    def cost_curve(self) -> CostCurve:  # type: ignore[override]
        network = self.network
        if network.parameters <= SMALL_MODEL or network.context < POSITIONS_TIMED:
            return TOY_CURVE
        return measured_curve(self, (network.config.model_type, network.parameters), network.vocab)

    def new_cache(self, capacity: int, sizes: Sequence[CallSize] = ()) -> Cache:
        # Plain decoding never steps back, and must not pay for being able to.
        drafts = {size.rows for size in sizes} != {1}
        return Cache(StockStorage(records=self.caching == "crop" and drafts, drafts=drafts))

    def _reset(self, storage: StockStorage) -> None:
        from transformers import DynamicCache

        storage.tokens, storage.past, storage.recorded = [], None, 0
        if self.caching == "slots":
            storage.past = DynamicCache()
        elif storage.records:
            storage.past = DynamicCache(config=self.network.model.config)
            storage.past.activate_past_recording(recurrent_states_to_keep=MOST_STEPS_BACK)

    def _step_back(self, storage: StockStorage, length: int, fresh: int) -> list[int]:
        """Cut the cache to its first `length` tokens, and return those of them that must be read again.

        `fresh` is the number of new tokens in the call that follows.
        """
        kept, dropped = storage.tokens[:length], len(storage.tokens) - length
        if not kept:
            self._reset(storage)
        elif self.caching == "slots":
            storage.past.crop(-dropped)
        elif storage.records and dropped <= min(storage.recorded, MOST_STEPS_BACK - 1):
            if dropped or storage.recorded > 4 * MOST_STEPS_BACK:  # Cropping also frees what was recorded.
                storage.past.crop(-dropped)
                storage.recorded = 0
        elif dropped or storage.past is None or (fresh > 1 and self.caching == "restart"):
            self._reset(storage)
            return kept
        storage.tokens = kept
        return []

    @torch.no_grad()
    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        storage = cache.storage
        is_chain = _is_chain(rows, cache.length)
        if not (is_chain or self.branches):
            raise RunError(f"This schedule sends a tree or masks, and this model cannot take them: {CANNOT_BRANCH}.")
        fresh = rows.tokens if rows.last_token is None else [*rows.tokens[:-1], int(rows.last_token)]
        again = self._step_back(storage, cache.length, len(fresh))
        tokens = torch.tensor([again + fresh], dtype=torch.long, device=self.device)
        positions = torch.tensor([[*range(len(again)), *rows.positions]], dtype=torch.long, device=self.device)
        read = torch.tensor(rows.read, dtype=torch.long, device=self.device)
        inputs: dict[str, Any] = {"position_ids": positions} if "position_ids" in self.network.arguments else {}
        if not is_chain:
            inputs["attention_mask"] = self._masks(rows, cache.length, positions)
        drafter = self._drafter if rows.draft_from < len(rows) else None
        # Plain decoding never drafts, and must not pay for keeping states.
        with_states = bool(self.head and storage.drafts)
        with self.network.drafting(drafter, tokens, rows.draft_from) if drafter else nullcontext(tokens) as ids:
            logits, states, storage.past = self.network.run(ids, read + len(again), storage.past, with_states, **inputs)
        storage.tokens += again + fresh
        storage.recorded += tokens.shape[1]
        cache.states = states[0]
        synchronize(self.device)
        return logits[0].float()

    def _masks(self, rows: Rows, cached: int, positions: Tensor) -> Tensor | dict[str, Tensor]:
        """Return the additive masks [1, 1, rows, cached + rows] for rows at `positions` [1, rows]."""
        sees, starts, ends, skips = torch.tensor([rows.sees, rows.group_starts, rows.group_ends, rows.skips])
        visible = visibility(sees, starts, ends, torch.arange(-cached, len(rows)), skips).to(self.device)
        earlier = torch.arange(cached, device=self.device)[None]
        return self.network.attention_masks(visible[None], positions, torch.cat([earlier, positions], 1))

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        storage, places = cache.storage, slice(to, to + len(slots))
        storage.tokens[places] = [storage.tokens[slot] for slot in slots]
        for layer in storage.past.layers:
            for stored in (layer.keys, layer.values):
                stored[..., places, :] = stored[..., list(slots), :]

    def pick_sequences(self, cache: Cache, indices: Sequence[int]) -> None:
        if cache.storage.past:
            cache.storage.past.batch_select_indices(torch.tensor(indices, device=self.device))

    @torch.no_grad()
    def continue_sequences(self, tokens: Tensor, cache: Cache) -> Tensor:
        storage = cache.storage
        last = torch.tensor([tokens.shape[1] - 1], device=self.device)
        if not cache.length:
            self._reset(storage)
        logits, states, storage.past = self.network.run(tokens.to(self.device), last, storage.past, with_states=True)
        cache.length += tokens.shape[1]
        cache.states = states[:, 0]
        return logits[:, 0].float()
