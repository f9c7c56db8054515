"""A lane is one schedule decoding one prompt. Every schedule is written in its moves: forward, verify and commit."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from decoding import limits
from decoding.core.acceptance import Draft, Greedy, Outcome
from decoding.core.cache import Cache
from decoding.core.cost import CostCurve
from decoding.core.draft_model import DraftCall, DraftModel
from decoding.core.layout import Branch, Layout, Plan, Request
from decoding.core.proposing import RECENT_TEXT, Guesser, Head, Proposer, SequentialProposer
from decoding.core.rejection import Draws, Rejection
from decoding.core.rows import Rows
from decoding.core.settings import LaneSettings
from decoding.core.stopping import Output
from decoding.core.walk import walk
from decoding.errors import RunError


class LanguageModel(Protocol):
    """This is all that a lane needs of a model."""

    @property
    def layout(self) -> Layout: ...
    @property
    def stops(self) -> Sequence[Sequence[int]]: ...
    @property
    def markers(self) -> frozenset[int]: ...
    @property
    def vocab(self) -> int: ...
    @property
    def context(self) -> int: ...
    @property
    def guide(self) -> object: ...
    @property
    def head(self) -> Head | None: ...
    @property
    def cost_curve(self) -> CostCurve: ...
    def logits(self, rows: Rows, cache: Cache) -> Tensor: ...
    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None: ...


@dataclass(slots=True)
class Call:
    """A call is one forward pass, and what came of it."""

    cached: int
    """The cache held this many tokens before the call."""
    unresolved: Sequence[int]
    draft: Draft
    plan: Plan
    logits: Tensor
    """These are the logits [rows read, vocab] of the rows in `plan.rows.read`."""
    states: Tensor | None
    """These are the last hidden states [rows read, hidden] of the same rows, if the engine keeps them."""
    proposer: Proposer
    """It turns any of the call's branches into tokens."""
    outcome: Outcome = field(default_factory=Outcome)
    emitted: list[tuple[int, int]] = field(default_factory=list)
    """The call added these (position, token) pairs to the answer."""
    kept: Sequence[int] = ()
    """These positions of the proposal become the next draft."""
    verified: bool = False
    committed: bool = False
    """A commit ends an iteration."""
    draft_calls: Sequence[DraftCall] = ()
    """The draft model made these calls since the main model's previous one."""


Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _timed_move(
    method: Callable[Concatenate["Lane", Arguments], Result],
) -> Callable[Concatenate["Lane", Arguments], Result]:
    """Add a method's time to `seconds_in_moves`. The rest of a lane's time is its schedule's own planning."""

    @wraps(method)
    def timed(lane: "Lane", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        started = time.perf_counter()
        result = method(lane, *arguments, **keywords)
        lane.seconds_in_moves += time.perf_counter() - started
        return result

    return timed


class Lane:
    """A lane holds the text, cache and random state of one schedule's run. docs/extending.md shows how to use it."""

    def __init__(
        self,
        model: LanguageModel,
        prompt: Sequence[int],
        settings: LaneSettings,
        cache: Cache,
        *,
        most_rows: int,
        with_confidence: bool,
    ) -> None:
        self.settings = settings
        self.layout = model.layout
        self.width = settings.width
        self.vocab = model.vocab
        self.output = Output(len(prompt), settings.max_new_tokens, model.stops)
        self.unresolved = self._open_positions()
        """The next call may touch these positions, and verifies them in this order."""
        self._model = model
        self._cache = cache
        self._prompt = list(prompt)
        self._most_rows = most_rows
        self._context = list(enumerate(prompt))
        """These are the verified (position, token) pairs, in the order in which they were verified."""
        sampling = settings.sampling
        self._draws = Draws(sampling.seed)
        self._rule = Greedy(with_confidence) if sampling.greedy else Rejection(sampling, self._draws, with_confidence)
        self._draft_model: DraftModel | None = None
        self.seconds_in_moves = 0.0
        self.guide = model.guide
        """This is the guide that was fitted along with the drafter to help a schedule guess, or None."""
        self.has_head = model.head is not None
        self.markers = model.markers
        """These are the ids of the special tokens that frame a chat's turns, such as <|im_end|>."""

    @property
    def draft_model(self) -> DraftModel:
        if self._draft_model is None:
            raise RunError(f"To call a draft model, register '{self.settings.schedule}' with needs_draft_model=True.")
        return self._draft_model

    @draft_model.setter
    def draft_model(self, model: DraftModel) -> None:
        self._draft_model = model

    @property
    def finished(self) -> bool:
        return self.output.finished

    @property
    def tokens(self) -> list[int]:
        """Return the ids of the prompt and of the answer so far."""
        return self._prompt + self.output.in_order()

    @property
    def pending_rows(self) -> int:
        """Return the number of verified tokens that the next call must carry. The prompt counts as one."""
        return len(self._context) - self._cache.length if self._cache.length else 1

    @property
    def cost_curve(self) -> CostCurve:
        return self._model.cost_curve

    @cached_property
    def random(self) -> np.random.Generator:
        """Return a generator for a schedule's own draws. The lane's seed fixes it, apart from the verifier's draws."""
        return np.random.default_rng([self.settings.sampling.seed, 1])

    @_timed_move
    def forward(self, draft: Draft | None, branches: Sequence[Branch] = (), pad_to: int = 0) -> Call:
        """Make one model call. The verifier reads `draft`, unless it is None, and each branch proposes new tokens."""
        cached = self._cache.length
        pending = self._context[cached:]
        drafted, parents = (None, None) if draft is None else (draft.tokens, draft.parents)
        plan = self.layout.plan(Request(pending, self.unresolved, drafted, branches, pad_to, parents))
        if self._cache.calls and len(plan.rows) - len(pending) > self._most_rows:
            raise RunError(
                f"The schedule '{self.settings.schedule}' sent {len(plan.rows)} rows in a call, and is registered for "
                f"{self._most_rows}. Register it with a max_rows that covers its largest call."
            )
        logits = self._model.logits(plan.rows, self._cache)
        states = self._cache.states
        head = self._model.head
        proposer = Proposer(logits)
        if head and branches:
            assert states is not None
            proposer = SequentialProposer(logits, states, head, self._recent_text(), drafted or [])
        return Call(cached, self.unresolved, Draft() if draft is None else draft, plan, logits, states, proposer)

    @_timed_move
    def verify(self, call: Call) -> Outcome:
        """Find how much of the draft the model accepts, its own next token, and the proposal of the right branch."""
        first = call.cached + call.plan.settled
        if call.draft.parents is not None:
            call.outcome = walk(
                call.logits, call.plan, call.unresolved, call.draft, self.settings.sampling, self._draws
            )
            if call.outcome.path != list(range(call.outcome.accepted)):
                # The accepted nodes were not the leading rows, so their keys move up to follow the settled ones.
                self._model.move(self._cache, [first + node for node in call.outcome.path], first)
        elif call.plan.rows.read:
            call.outcome = self._rule.select(call.logits, call.plan, call.unresolved, call.draft, call.proposer)
        # Accepted rows directly follow the settled ones, so dropping all the others only moves an index.
        self._cache.length = first + call.outcome.accepted
        call.verified = True
        return call.outcome

    @_timed_move
    def commit(self, call: Call, pairs: Iterable[tuple[int, int]] | None = None) -> Call:
        """Append the call's verified tokens, as far as the stopping rule allows.

        A decoder that verifies nothing gives its own (position, token) `pairs` instead.
        """
        if not call.verified or call.committed:
            raise RunError(f"The schedule '{self.settings.schedule}' must verify each call, and then commit it once.")
        if pairs is not None and call.plan.verifier_count:
            raise RunError(f"The schedule '{self.settings.schedule}' must commit what its verifier found, and no more.")
        end = self.output.end
        verified = zip(call.unresolved, call.outcome.tokens, strict=False)
        call.emitted = self.output.accept(verified if pairs is None else pairs)
        call.committed = True
        if self.output.end < end and not self.finished:
            self._forget_past_end(call)
        self._context += call.emitted
        self.unresolved = self._open_positions()
        return call

    def step(self, draft: Draft | None) -> Call:
        """Forward, verify and commit, for a call that drafts nothing."""
        call = self.forward(draft)
        self.verify(call)
        return self.commit(call)

    def propose(self) -> Call:
        """Make a call that only drafts, from the newest text. Its draft is `call.outcome.proposal`."""
        call = self.forward(None, [self.layout.lone_branch(self.width)])
        self.verify(call)
        return call

    def branch_ahead(self) -> Branch:
        """Return the branch that drafts one call ahead. It sees the verified text, and not the draft beside it."""
        if self.output.tokens:
            return self.layout.lone_branch(self.width)
        return self.layout.opening_branch(self.width)

    def next_draft(self, call: Call) -> Draft:
        """Return the part of a committed call's proposal that is still unresolved."""
        proposal = call.outcome.proposal
        self.order_by(dict(zip(proposal.positions, proposal.confidence, strict=False)))
        draft = proposal.at(self.unresolved[: self.width])
        call.kept = draft.positions
        return draft

    def guesser_after(self, call: Call) -> Guesser:
        """Have the head read a committed tree's call: the verifier row that gave the newest token, and the masks.

        Unlike a branch's proposer, this knows how the draft fared. So the paper's schedules must not use it.
        """
        assert self._model.head and call.states is not None
        outcome = call.outcome
        newest = outcome.path[-1] + 1 if outcome.path else 0
        masks = []
        if outcome.chosen is not None:
            _, branch_rows = call.plan.proposals[outcome.chosen]
            masks = branch_rows[1:]  # A branch's first row is the verifier's.
        return self._model.head.read(call.logits, call.states, [newest, *masks], self._recent_text()[:-1])

    def own_draft(self, tokens: Sequence[int], q: ArrayLike | Tensor | None = None) -> Draft:
        """Make a draft of the schedule's own guesses, cut to the lane's width and to the model's last position.

        If the tokens were drawn at random, `q` [tokens, vocab] may give the distribution that each came from, which
        lets more of them pass under sampling. Without `q`, any guess at all keeps sampling exact.
        """
        wanted = self.unresolved[: min(len(tokens), self.width)]
        positions = [position for position in wanted if position < self._model.context]
        ids = [limits.whole_number("A draft token", token, 0, self.vocab - 1) for token in tokens[: len(positions)]]
        if q is None or not ids:
            return Draft(positions, ids, own=True)
        table = q.detach().float() if isinstance(q, Tensor) else torch.from_numpy(np.array(q, np.float32))
        if table.shape != (len(tokens), self.vocab) or not (table.min() >= 0 and (table.sum(1) - 1).abs().max() < 1e-3):
            raise RunError(f"q needs a row for each draft token, of {self.vocab:,} probabilities that add up to 1.")
        return Draft(positions, ids, q=table[: len(ids)], own=True)

    def order_by(self, confidence: Mapping[int, float]) -> None:
        """Under confidence order, verify the surest positions first. Left to right, nothing changes."""
        if self.settings.order == "confidence":
            # The sort is stable, so ties and unscored positions stay in textual order (paper E.6).
            self.unresolved = sorted(self._open_positions(), key=lambda position: -confidence.get(position, -math.inf))

    def _recent_text(self) -> list[int]:
        return [token for _, token in self._context[-RECENT_TEXT:]]

    def _open_positions(self) -> Sequence[int]:
        output = self.output
        if not self.layout.any_order:
            # The furthest branch begins after a whole draft, and reaches W + 1 positions further.
            return range(output.frontier, output.frontier + 2 * limits.MAX_WIDTH + 1)
        window = range(output.frontier, min(output.frontier + max(self.width, 1), output.end))
        return [position for position in window if position not in output.tokens]

    def _forget_past_end(self, call: Call) -> None:
        """Drop the tokens after an out-of-order stop marker, and the keys of all that saw them (Algorithm 3)."""
        history = [position for position, _ in self._context] + list(call.unresolved[: call.outcome.accepted])
        voided = [index for index, position in enumerate(history) if position >= self.output.end]
        self._cache.length = min([self._cache.length, *voided])
        self._context = [pair for pair in self._context if pair[0] < self.output.end]
