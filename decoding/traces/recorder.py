"""Turn a lane's calls into the steps of a trace.

No lane's clock runs meanwhile. docs/formats.md describes the result.
"""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from decoding.core.acceptance import Draft
from decoding.core.lane import Call, Lane
from decoding.core.rows import Rows
from decoding.core.schedule import Kind
from decoding.core.transfer import fetch, send
from decoding.models.model import Model
from decoding.traces.schema import (
    BranchTrace,
    CallKind,
    CallTrace,
    Cell,
    Emitted,
    Origin,
    SegmentTrace,
    Spellings,
    Step,
    shown_tokens,
)

CLOCK_DECIMALS = 7

_Distributions = dict[int, tuple[Tensor, int]]
"""This maps a position to a table of probabilities, [rows, vocab], and to the position's row in that table."""


def describe_rows(rows: Rows) -> list[SegmentTrace]:
    """Describe a call's rows and attention mask by segment.

    A row reads the call's first `sees` rows, and its own segment as `within` says. To keep traces small, consecutive
    `positions` are stored as the first of them, and `sees` as one number where all the rows agree.
    """
    segments: list[SegmentTrace] = []
    for segment in rows.segments:
        part = slice(segment.start, segment.end)
        positions = rows.positions[part]
        sees = rows.sees[part]
        consecutive = positions == list(range(positions[0], positions[0] + len(positions)))
        segments.append(
            {
                "role": segment.role,
                "tokens": rows.tokens[part],
                "positions": positions[0] if consecutive else positions,
                "sees": sees[0] if len(set(sees)) == 1 else sees,
                "within": segment.within,
            }
        )
        if segment.within == "tree":
            segments[-1]["parents"] = list(segment.parents)
    return segments


class Vocabulary:
    """A vocabulary spells out each token the first time that a race shows it, so that a replay needs no tokenizer."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._known: set[int] = set()

    def new_entries(self, step: Step) -> Spellings:
        sent = {token for call in step["calls"] for segment in call["segments"] for token in segment["tokens"]}
        fresh = (sent | shown_tokens(step)) - self._known
        self._known |= fresh
        return {str(token): self._spell(token) for token in sorted(fresh)}

    def _spell(self, token: int) -> str | list[int]:
        if token == self._model.layout.mask_id or token >= self._model.vocab:
            return "[M]"
        piece = self._model.tokenizer.token_bytes(token)
        try:
            return piece.decode()
        except UnicodeDecodeError:
            return list(piece)


class Recorder:
    """A recorder collects the calls of one lane, and makes a step of them whenever an iteration ends."""

    def __init__(self, lane: Lane, kind: Kind) -> None:
        self._lane = lane
        self._kind = kind
        self._calls: list[CallTrace] = []
        self._branches: list[BranchTrace] = []
        self._proposed: _Distributions = {}
        """The latest proposal that the lane chose was drawn from these distributions."""

    def record(self, call: Call, seconds: float, planning: float = 0.0) -> Step | None:
        """Take in one call. Return the finished step, or None if this call did not end an iteration.

        `seconds` is the lane's clock, and `planning` is the part of this call's time that the schedule's own code took.
        """
        self._calls.append(_describe_call(call, seconds, planning))
        output = self._lane.output
        logits = call.logits[: call.plan.verifier_count]  # [verifier rows, vocab]
        table = self._lane.settings.sampling.probabilities(logits)
        likeliest = (logits.numpy() if logits.is_cpu else logits).argmax(-1).tolist()
        path = _path_shown(call)
        # Row 0 predicts the first unresolved position, and the row of each draft token predicts the one after it.
        verifier_rows = [0, *(node + 1 for node in path)][: call.plan.verifier_count]
        verifier = {call.unresolved[offset]: (table, row) for offset, row in enumerate(verifier_rows)}
        draft_q = self._drawn_from(call.draft)
        cells = _Cells(output.start, output.end, verifier)

        draft = _draft_cells(call, path, cells, draft_q)
        # Past the first rejection nothing is drawn, so those cells show the verifier's likeliest token.
        drawn = call.outcome.tokens
        not_drawn = [likeliest[row] for row in verifier_rows[len(drawn) :]]
        predicted = cells.make(list(verifier), drawn + not_drawn, draft_q)
        if call.plan.proposals:
            # Where an iteration drafts more than once, the last proposal is the one that counts.
            self._record_branches(call, cells)
        cells.fill_probabilities()
        if not call.committed:
            return None

        for branch in self._branches:  # Linear-SS drafts before its verifying call finds the end.
            branch["cells"] = [cell for cell in branch["cells"] if output.start + cell["position"] < output.end]
        step: Step = {
            "calls": self._calls,
            "draft": draft,
            "verifier": predicted,
            "branches": self._branches,
            "accepted": sum(position < output.end for position in call.unresolved[: call.outcome.accepted]),
            "emitted": [self._emitted(call, position, token, draft_q) for position, token in call.emitted],
            # These are the positions whose guesses are carried into the next call's draft.
            "kept": [position - output.start for position in call.kept if position < output.end],
            "end": output.end - output.start,
        }
        if call.draft.own:  # The schedule made this draft itself, and did not take it from a stored proposal.
            step["own_draft"] = True
        if call.draft.parents is not None and len(path) < len(call.draft):
            nodes = zip(call.draft.positions, call.draft.tokens, call.draft.parents, call.draft.sources, strict=True)
            step["tree"] = [
                {"position": position - output.start, "id": token, "parent": parent, "source": source}
                for position, token, parent, source in nodes
            ]
            step["path"] = path
        self._calls = []
        self._branches = []
        return step

    def _record_branches(self, call: Call, cells: "_Cells") -> None:
        """Replace the step's branches with this call's, and keep the distributions of the chosen one."""
        self._branches = []
        for index, (branch, rows) in enumerate(call.plan.proposals):
            positions = call.unresolved[branch.start : branch.stop]
            chosen = index == call.outcome.chosen
            tokens, table = self._branch(call, rows, branch.after, call.outcome.proposal.tokens if chosen else [])
            q = {position: (table, row) for row, position in enumerate(positions)}
            self._branches.append({"after": branch.after, "chosen": chosen, "cells": cells.make(positions, tokens, q)})
            if chosen:
                self._proposed = q

    def _branch(self, call: Call, rows: list[int], after: int, known: list[int]) -> tuple[list[int], Tensor]:
        """Return a branch's tokens, and their distributions as [tokens, vocab].

        The branch is for the outcome in which `after` draft tokens pass. `known` has the tokens that the lane chose.
        For a branch that it did not use, the likeliest are shown.
        """

        def choose(logits: Tensor, first: int) -> tuple[Tensor, Tensor]:
            """`logits` is [guesses, vocab], for the branch's guesses from number `first` on."""
            tokens = send(known[first : first + len(logits)], logits) if known else logits.argmax(-1)
            return tokens, self._lane.settings.sampling.probabilities(logits)

        tokens, table = call.proposer.propose(send(rows, call.logits), send([after], call.logits), choose)
        return known or tokens.tolist(), table

    def _drawn_from(self, draft: Draft) -> _Distributions:
        """Return the distributions that a draft's tokens were drawn from."""
        if not draft.own:
            return self._proposed
        return {} if draft.q is None else {position: (draft.q, row) for row, position in enumerate(draft.positions)}

    def _emitted(self, call: Call, position: int, token: int, draft_q: _Distributions) -> Emitted:
        emitted: Emitted = {
            "position": position - self._lane.output.start,
            "id": token,
            "origin": self._origin(call, position),
        }
        if emitted["origin"] == "correction" and position in draft_q:
            table, row = draft_q[position]
            # A token that top-k or top-p had ruled out ties with all the others, so it has no rank.
            if chance := table[row, token]:
                emitted["rank"] = 1 + int((table[row] > chance).sum())
        return emitted

    def _origin(self, call: Call, position: int) -> Origin:
        if self._kind != "speculative":
            return self._kind
        offset = call.unresolved.index(position)
        if offset < len(_path_shown(call)):
            return "draft" if offset < call.outcome.accepted else "correction"
        # An any-order model predicts only at masked positions, so it has no bonus: this one just had no draft.
        return "fill" if self._lane.layout.any_order else "bonus"


class _Cells:
    """This makes the cells of a step, and then looks up all of their probabilities together."""

    def __init__(self, start: int, end: int, verifier: _Distributions) -> None:
        self._start = start
        self._end = end
        self._verifier = verifier
        self._wanted: dict[int, tuple[Tensor, list[tuple[Cell, Literal["p", "q"], int]]]] = {}

    def make(self, positions: Sequence[int], tokens: Sequence[int], q: _Distributions) -> list[Cell]:
        """Return a cell for each position before the answer's end. `fill_probabilities` adds their p and q later."""
        cells: list[Cell] = []
        for position, token in zip(positions, tokens, strict=True):
            if position < self._end:
                cells.append({"position": position - self._start, "id": token})
                self._want(cells[-1], "p", self._verifier.get(position))
                self._want(cells[-1], "q", q.get(position))
        return cells

    def _want(self, cell: Cell, key: Literal["p", "q"], distribution: tuple[Tensor, int] | None) -> None:
        if distribution:
            table, row = distribution
            # Look-ups are gathered by table, so that each table is read from the device only once.
            _, look_ups = self._wanted.setdefault(id(table), (table, []))
            look_ups.append((cell, key, row))

    def fill_probabilities(self) -> None:
        for table, wanted in self._wanted.values():
            rows, tokens = send([[row for _, _, row in wanted], [cell["id"] for cell, _, _ in wanted]], table)
            for (cell, key, _), value in zip(wanted, fetch(table[rows, tokens])[0], strict=True):
                cell[key] = _rounded(value)


def _describe_call(call: Call, seconds: float, planning: float) -> CallTrace:
    described: CallTrace = {
        "kind": _kind(call),
        "seconds": round(seconds, CLOCK_DECIMALS),
        "cached": call.cached,
        "rows": len(call.plan.rows),
        "segments": describe_rows(call.plan.rows),
        "planning": round(planning, CLOCK_DECIMALS),
    }
    if call.draft_calls:
        described["draft_calls"] = [
            {"rows": rows, "took": round(took, CLOCK_DECIMALS)} for rows, took in call.draft_calls
        ]
    return described


def _draft_cells(call: Call, path: list[int], cells: _Cells, draft_q: _Distributions) -> list[Cell]:
    """Return the cells of the draft tokens in `path`, each with its source and acceptance draw if it has them."""
    draft = call.draft
    made = cells.make([draft.positions[node] for node in path], [draft.tokens[node] for node in path], draft_q)
    if draft.sources:
        for cell, node in zip(made, path, strict=False):
            cell["source"] = draft.sources[node]
    for cell, uniform in zip(made, call.outcome.uniforms, strict=False):
        cell["u"] = _rounded(uniform)
    return made


def _path_shown(call: Call) -> list[int]:
    """Return the indices of the draft tokens that the grid shows side by side.

    For a tree, those are the path that was accepted, continued by each node's first child, which is its likeliest.
    """
    parents = call.draft.parents
    if parents is None:
        return list(range(len(call.draft)))
    path = list(call.outcome.path)
    last = path[-1] if path else -1
    while last in parents:
        last = parents.index(last)
        path.append(last)
    return path


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _kind(call: Call) -> CallKind:
    drafts = bool(call.plan.proposals)
    if call.plan.verifier_count > 0:
        return "both" if drafts else "verify"
    return "draft" if drafts else "prefill"
