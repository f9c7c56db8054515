"""One lane's state, and the few moves that every schedule is written in."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from decoding.core.acceptance import Draft, Greedy, Outcome, Rejection
from decoding.core.stopping import Output
from decoding.engines.engine import Cache
from decoding.layouts import Branch, Plan, Request
from decoding.models.model import Model
from decoding.races.settings import LaneSettings


@dataclass(slots=True)
class Call:
    """One forward pass and what came of it."""

    cached: int
    slots: Sequence[int]
    draft: Draft
    plan: Plan
    logits: Tensor
    outcome: Outcome
    emitted: list[tuple[int, int]] = field(default_factory=list)
    kept: Sequence[int] = ()
    """Positions of the proposal that become the next draft."""
    ends_iteration: bool = True


class Lane:
    def __init__(self, model: Model, prompt: Sequence[int], settings: LaneSettings, cache: Cache) -> None:
        self.settings, self.layout, self.width = settings, model.layout, settings.width
        self.output = Output(len(prompt), settings.max_new_tokens, model.stops)
        self._model, self._cache = model, cache
        self._context = list(enumerate(prompt))  # (position, token), in the order they were verified
        needs_confidence = settings.order == "confidence" or settings.schedule in ("branched", "native")
        self._rule = Greedy(needs_confidence) if settings.sampling.greedy else Rejection(settings.sampling)

    @property
    def finished(self) -> bool:
        return self.output.finished

    @property
    def pending_rows(self) -> int:
        """Verified tokens that the next call must carry. The prompt counts as one."""
        return len(self._context) - self._cache.length if self._cache.length else 1

    def unresolved(self, scores: Mapping[int, float] | None = None) -> Sequence[int]:
        """The unresolved positions that the next call may touch, in verification order."""
        output = self.output
        if not self.layout.any_order:
            return range(output.frontier, output.frontier + 2 * self.width + 1)
        window = range(output.frontier, min(output.frontier + max(self.width, 1), output.end))
        slots = [position for position in window if position not in output.tokens]
        if scores and self.settings.order == "confidence":
            # The sort is stable, so ties and unscored positions stay in textual order (paper E.6).
            slots.sort(key=lambda position: -scores.get(position, -math.inf))
        return slots

    def call(
        self, slots: Sequence[int] = (), draft: Draft | None = None, branches: Sequence[Branch] = (), pad_to: int = 0
    ) -> Call:
        """One NFE: verify `draft`, if there is one, and let `branches` propose."""
        cached = self._cache.length
        request = Request(self._context[cached:], slots, None if draft is None else draft.tokens, branches, pad_to)
        plan = self.layout.plan(request)
        logits = self._model.logits(plan.rows, self._cache)
        draft = draft or Draft()
        outcome = self._rule.select(logits, plan, slots, draft) if plan.rows.read else Outcome()
        # Accepted rows directly follow the settled ones, so dropping all the others only moves an index.
        self._cache.length = cached + plan.settled + outcome.accepted
        return Call(cached, slots, draft, plan, logits, outcome)

    def accept(self, call: Call, pairs: Iterable[tuple[int, int]] | None = None) -> Call:
        """Append the call's verified tokens, or `pairs`, pruned by the stopping rule."""
        end = self.output.end
        call.emitted = self.output.accept(
            zip(call.slots, call.outcome.tokens, strict=False) if pairs is None else pairs
        )
        if self.output.end < end and not self.finished:
            self._forget_past_end(call)
        self._context += call.emitted
        return call

    def _forget_past_end(self, call: Call) -> None:
        """An out-of-order stop marker voids the tokens after it, and the keys of all that saw them (Algorithm 3)."""
        history = [position for position, _ in self._context] + list(call.slots[: call.outcome.accepted])
        voided = [index for index, position in enumerate(history) if position >= self.output.end]
        self._cache.length = min([self._cache.length, *voided])
        self._context = [pair for pair in self._context if pair[0] < self.output.end]
