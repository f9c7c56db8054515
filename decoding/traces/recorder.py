"""Turns a lane's calls into the steps of a trace. It runs off the clock. docs/formats.md describes the result."""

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

_Distributions = dict[int, tuple[Tensor, int]]
"""For each position, a table of probabilities and its row there."""


def describe_rows(rows: Rows) -> list[SegmentTrace]:
    """The mask that a call was given, by segment. Lists that merely count up, or repeat, become one number."""
    segments: list[SegmentTrace] = []
    for segment in rows.segments:
        part = slice(segment.start, segment.end)
        positions, sees = rows.positions[part], rows.sees[part]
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
    """Spells out each token the first time a race shows it, so that a replay needs no tokenizer."""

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
    def __init__(self, lane: Lane, kind: Kind) -> None:
        self._lane, self._kind = lane, kind
        self._calls: list[CallTrace] = []
        self._branches: list[BranchTrace] = []
        self._proposed: _Distributions = {}
        """What the newest chosen proposal was drawn from."""

    def record(self, call: Call, seconds: float, planning: float = 0.0) -> Step | None:
        """The finished step, or None if this call did not end an iteration.

        `seconds` is the lane's clock, and `planning` is the part of this call's time that the schedule's own code took.
        """
        plan, outcome, output = call.plan, call.outcome, self._lane.output
        self._calls.append(
            {
                "kind": _kind(call),
                "seconds": round(seconds, 7),
                "cached": call.cached,
                "rows": len(plan.rows),
                "segments": describe_rows(plan.rows),
                "planning": round(planning, 7),
            }
        )
        if call.draft_calls:
            self._calls[-1]["draft_calls"] = [{"rows": rows, "took": round(took, 7)} for rows, took in call.draft_calls]
        logits = call.logits[: plan.verifier_count]
        table = self._lane.settings.sampling.probabilities(logits)
        best = (logits.numpy() if logits.is_cpu else logits).argmax(-1).tolist()
        line = _line_shown(call)
        line_rows = [0, *(node + 1 for node in line)][: plan.verifier_count]
        verifier = {call.unresolved[rank]: (table, row) for rank, row in enumerate(line_rows)}
        cells, drafter = _Cells(output.start, output.end, verifier), self._drawn_from(call.draft)

        draft = cells.row(
            [call.draft.positions[node] for node in line], [call.draft.tokens[node] for node in line], drafter
        )
        for cell, node in zip(draft, line if call.draft.sources else [], strict=False):
            cell["source"] = call.draft.sources[node]
        for cell, uniform in zip(draft, outcome.uniforms, strict=False):
            cell["u"] = _rounded(uniform)
        # Past the first rejection nothing is drawn, so those cells show the verifier's likeliest token.
        predicted = cells.row(
            list(verifier), outcome.tokens + [best[row] for row in line_rows[len(outcome.tokens) :]], drafter
        )
        if plan.proposals:
            self._branches = []  # where an iteration drafts more than once, the last proposal is the one that counts
        for index, (branch, rows) in enumerate(plan.proposals):
            positions, chosen = call.unresolved[branch.start : branch.stop], index == outcome.chosen
            tokens, proposed = self._branch(call, rows, branch.after, outcome.proposal.tokens if chosen else [])
            q = {position: (proposed, row) for row, position in enumerate(positions)}
            self._branches.append({"after": branch.after, "chosen": chosen, "cells": cells.row(positions, tokens, q)})
            if chosen:
                self._proposed = q
        cells.fill_probabilities()
        if not call.committed:
            return None

        for drafted in self._branches:  # Linear-SS drafts before its verifying call finds the end
            drafted["cells"] = [cell for cell in drafted["cells"] if output.start + cell["position"] < output.end]
        step: Step = {
            "calls": self._calls,
            "draft": draft,
            "verifier": predicted,
            "branches": self._branches,
            "accepted": sum(position < output.end for position in call.unresolved[: outcome.accepted]),
            "emitted": [self._emitted(call, position, token, drafter) for position, token in call.emitted],
            "kept": [position - output.start for position in call.kept if position < output.end],
            "end": output.end - output.start,
        }
        if call.draft.own:
            step["own_draft"] = True
        if call.draft.parents is not None and len(line) < len(call.draft):
            nodes = zip(call.draft.positions, call.draft.tokens, call.draft.parents, call.draft.sources, strict=True)
            step["tree"] = [
                {"position": at - output.start, "id": token, "parent": parent, "source": source}
                for at, token, parent, source in nodes
            ]
            step["path"] = line
        self._calls, self._branches = [], []
        return step

    def _branch(self, call: Call, rows: list[int], after: int, known: list[int]) -> tuple[list[int], Tensor]:
        """Return a branch's tokens and their distributions. Where the lane chose none, they are the likeliest."""

        def choose(logits: Tensor, first: int) -> tuple[Tensor, Tensor]:
            tokens = send(known[first : first + len(logits)], logits) if known else logits.argmax(-1)
            return tokens, self._lane.settings.sampling.probabilities(logits)

        tokens, table = call.proposer.propose(send(rows, call.logits), send([after], call.logits), choose)
        return known or tokens.tolist(), table

    def _drawn_from(self, draft: Draft) -> _Distributions:
        if not draft.own:
            return self._proposed
        return {} if draft.q is None else {position: (draft.q, row) for row, position in enumerate(draft.positions)}

    def _emitted(self, call: Call, position: int, token: int, drafter: _Distributions) -> Emitted:
        emitted: Emitted = {
            "position": position - self._lane.output.start,
            "id": token,
            "origin": self._origin(call, position),
        }
        if emitted["origin"] == "correction" and position in drafter:
            table, row = drafter[position]
            # A token that top-k or top-p had ruled out ties with all the others, so it has no rank.
            if chance := table[row, token]:
                emitted["rank"] = 1 + int((table[row] > chance).sum())
        return emitted

    def _origin(self, call: Call, position: int) -> Origin:
        if self._kind != "speculative":
            return self._kind
        rank = call.unresolved.index(position)
        if rank < len(_line_shown(call)):
            return "draft" if rank < call.outcome.accepted else "correction"
        # The aligned layout predicts nothing beyond its window, so it has no bonus: this position just had no draft.
        return "fill" if self._lane.layout.any_order else "bonus"


class _Cells:
    """Makes grid cells, then looks up all of their probabilities together."""

    def __init__(self, start: int, end: int, verifier: _Distributions) -> None:
        self._start, self._end, self._verifier = start, end, verifier
        self._wanted: dict[int, tuple[Tensor, list[tuple[Cell, Literal["p", "q"], int]]]] = {}

    def row(self, positions: Sequence[int], tokens: Sequence[int], q: _Distributions) -> list[Cell]:
        """Nothing past the end is shown."""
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
            self._wanted.setdefault(id(table), (table, []))[1].append((cell, key, row))

    def fill_probabilities(self) -> None:
        for table, wanted in self._wanted.values():
            rows, tokens = send([[row for _, _, row in wanted], [cell["id"] for cell, _, _ in wanted]], table)
            for (cell, key, _), value in zip(wanted, fetch(table[rows, tokens])[0], strict=True):
                cell[key] = _rounded(value)


def _line_shown(call: Call) -> list[int]:
    """The draft tokens that the grid shows in a row. Of a tree: the path taken, and on from there its favourites."""
    parents = call.draft.parents
    if parents is None:
        return list(range(len(call.draft)))
    line = list(call.outcome.path)
    while (last := line[-1] if line else -1) in parents:
        line.append(parents.index(last))
    return line


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _kind(call: Call) -> CallKind:
    verifies, drafts = call.plan.verifier_count > 0, bool(call.plan.proposals)
    if verifies:
        return "both" if drafts else "verify"
    return "draft" if drafts else "prefill"
