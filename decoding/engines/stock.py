"""The transformers engine: rows through a model's own forward pass, for every family that our engines lack."""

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
"""How rejected rows leave a cache.

slots: it holds keys and values for every token, and we give the masks, so rows may branch.
crop: it is the model's own, with windows or recurrent states, and can step back along one chain.
restart: it cannot step back, so the text is read again.
"""
RECORDED = MAX_WIDTH + 2  # how far a cache must be able to step back


@dataclass(eq=False)
class Held:
    records: bool
    drafts: bool
    tokens: list[int] = field(default_factory=list)
    """Those that `past` has read."""
    past: Any = None
    recorded: int = 0
    """How many of them it can step back over."""


def _is_chain(rows: Rows, cached: int) -> bool:
    """Whether each row follows the one before it and sees all before it, as in ordinary text."""
    return all(
        (position, end, skips) == (cached + row, row + 1, 0) and sees >= start
        for row, (position, sees, start, end, skips) in enumerate(
            zip(rows.positions, rows.sees, rows.group_starts, rows.group_ends, rows.skips, strict=True)
        )
    )


class StockEngine(Engine):
    mode = "transformers"

    def __init__(self, network: StockNetwork, drafter: Drafter | None, device: str, caching: Caching) -> None:
        self.network, self.device, self.caching, self.branches = network, device, caching, caching == "slots"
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
        return Cache(Held(records=self.caching == "crop" and drafts, drafts=drafts))

    def _begin(self, held: Held) -> None:
        from transformers import DynamicCache

        held.tokens, held.past, held.recorded = [], None, 0
        if self.caching == "slots":
            held.past = DynamicCache()
        elif held.records:
            held.past = DynamicCache(config=self.network.model.config)
            held.past.activate_past_recording(recurrent_states_to_keep=RECORDED)

    def _step_back(self, held: Held, length: int, fresh: int) -> list[int]:
        """Leaves the first `length` tokens in the cache, and returns those of them that must be read again."""
        kept, dropped = held.tokens[:length], len(held.tokens) - length
        if not kept:
            self._begin(held)
        elif self.caching == "slots":
            held.past.crop(-dropped)
        elif held.records and dropped <= min(held.recorded, RECORDED - 1):
            if dropped or held.recorded > 4 * RECORDED:  # cropping also frees what was recorded
                held.past.crop(-dropped)
                held.recorded = 0
        elif dropped or held.past is None or (fresh > 1 and self.caching == "restart"):
            self._begin(held)
            return kept
        held.tokens = kept
        return []

    @torch.no_grad()
    def forward(self, rows: Rows, cache: Cache) -> Tensor:
        held, is_chain = cache.storage, _is_chain(rows, cache.length)
        if not (is_chain or self.branches):
            raise RunError(f"This schedule sends a tree or masks, and this model cannot take them: {CANNOT_BRANCH}.")
        own = rows.tokens if rows.last_token is None else [*rows.tokens[:-1], int(rows.last_token)]
        again = self._step_back(held, cache.length, len(own))
        tokens, positions, read = (
            torch.tensor(values, dtype=torch.long, device=self.device)
            for values in ([again + own], [[*range(len(again)), *rows.positions]], rows.read)
        )
        inputs: dict[str, Any] = {"position_ids": positions} if "position_ids" in self.network.arguments else {}
        if not is_chain:
            inputs["attention_mask"] = self._masks(rows, cache.length, positions)
        drafter = self._drafter if rows.draft_from < len(rows) else None
        # Plain decoding never drafts, and must not pay for keeping states.
        with_states = bool(self.head and held.drafts)
        with self.network.drafting(drafter, tokens, rows.draft_from) if drafter else nullcontext(tokens) as ids:
            logits, states, held.past = self.network.run(ids, read + len(again), held.past, with_states, **inputs)
        held.tokens += again + own
        held.recorded += tokens.shape[1]
        cache.states = states[0]
        synchronize(self.device)
        return logits[0].float()

    def _masks(self, rows: Rows, cached: int, positions: Tensor) -> Tensor | dict[str, Tensor]:
        sees, starts, ends, skips = torch.tensor([rows.sees, rows.group_starts, rows.group_ends, rows.skips])
        visible = visibility(sees, starts, ends, torch.arange(-cached, len(rows)), skips).to(self.device)
        earlier = torch.arange(cached, device=self.device)[None]
        return self.network.attention_masks(visible[None], positions, torch.cat([earlier, positions], 1))

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        held, places = cache.storage, slice(to, to + len(slots))
        held.tokens[places] = [held.tokens[slot] for slot in slots]
        for stored in (part for layer in held.past.layers for part in (layer.keys, layer.values)):
            stored[..., places, :] = stored[..., list(slots), :]

    def pick_sequences(self, cache: Cache, indices: Sequence[int]) -> None:
        if cache.storage.past:
            cache.storage.past.batch_select_indices(torch.tensor(indices, device=self.device))

    @torch.no_grad()
    def continue_sequences(self, tokens: Tensor, cache: Cache) -> Tensor:
        held, last = cache.storage, torch.tensor([tokens.shape[1] - 1], device=self.device)
        if not cache.length:
            self._begin(held)
        logits, states, held.past = self.network.run(tokens.to(self.device), last, held.past, with_states=True)
        cache.length += tokens.shape[1]
        cache.states = states[:, 0]
        return logits[:, 0].float()
