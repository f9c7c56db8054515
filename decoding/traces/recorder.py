"""Turns a lane's calls into the steps of a trace. It runs off the clock. docs/trace-format.md describes the result."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from decoding.core.lane import Call, Lane
from decoding.core.rows import Rows
from decoding.core.transfer import fetch, send
from decoding.models.model import Model

Json = dict[str, Any]
_Row = tuple[Tensor, int]
"""One distribution: a table of probabilities and a row of it."""


def describe_rows(rows: Rows) -> list[Json]:
    """The mask that a call was given, by segment. Lists that merely count up, or repeat, become one number."""
    segments = []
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
    return segments


class Vocabulary:
    """Spells out each token the first time a race shows it, so that a replay needs no tokenizer."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._known: set[int] = set()

    def new_entries(self, step: Json) -> dict[str, str | list[int]]:
        cells = [*step["draft"], *step["verifier"], *(cell for branch in step["branches"] for cell in branch["cells"])]
        shown = {cell["id"] for cell in cells + step["emitted"]}
        shown |= {token for call in step["calls"] for segment in call["segments"] for token in segment["tokens"]}
        fresh = shown - self._known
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
    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._calls: list[Json] = []
        self._branches: list[Json] = []
        self._stored: dict[int, _Row] = {}
        """Position -> the distribution that its current draft token came from."""

    def record(self, call: Call, seconds: float) -> Json | None:
        """The finished step, or None while Linear-SS is between its two calls."""
        plan, outcome, output = call.plan, call.outcome, self._lane.output
        self._calls.append(
            {
                "kind": _kind(call),
                "seconds": round(seconds, 7),
                "cached": call.cached,
                "rows": len(plan.rows),
                "segments": describe_rows(plan.rows),
            }
        )
        table = self._lane.settings.sampling.probabilities(call.logits)
        best = (call.logits.numpy() if call.logits.is_cpu else call.logits).argmax(-1).tolist()
        verifier = {call.slots[rank]: (table, rank) for rank in range(plan.verifier_count)}
        cells = _Cells(output.start, output.end, verifier)

        draft = cells.row(call.draft.positions, call.draft.tokens, self._stored)
        for cell, uniform in zip(draft, outcome.uniforms, strict=False):
            cell["u"] = _rounded(uniform)
        # Past the first rejection nothing is drawn, so those cells show the verifier's likeliest token.
        predicted = cells.row(list(verifier), outcome.tokens + best[len(outcome.tokens) : len(verifier)], self._stored)
        for index, (branch, rows) in enumerate(plan.proposals):
            positions, chosen = call.slots[branch.start : branch.stop], index == outcome.chosen
            q = {position: (table, row) for position, row in zip(positions, rows, strict=True)}
            tokens = outcome.proposal.tokens if chosen else [best[row] for row in rows]
            self._branches.append({"after": branch.after, "chosen": chosen, "cells": cells.row(positions, tokens, q)})
            if chosen:
                self._stored = q
        cells.fill_probabilities()
        if not call.ends_iteration:
            return None

        for drafted in self._branches:  # Linear-SS drafts before its verifying call finds the end
            drafted["cells"] = [cell for cell in drafted["cells"] if output.start + cell["position"] < output.end]
        accepted = set(call.draft.positions[: outcome.accepted])
        step = {
            "calls": self._calls,
            "draft": draft,
            "verifier": predicted,
            "branches": self._branches,
            "accepted": sum(position < output.end for position in accepted),
            "emitted": [
                {"position": position - output.start, "id": token, "origin": self._origin(call, position, accepted)}
                for position, token in call.emitted
            ],
            "kept": [position - output.start for position in call.kept if position < output.end],
            "end": output.end - output.start,
        }
        self._calls, self._branches = [], []
        return step

    def _origin(self, call: Call, position: int, accepted: set[int]) -> str:
        schedule = self._lane.settings.schedule
        if schedule in ("ar", "native"):
            return "plain" if schedule == "ar" else "unverified"
        if position in accepted:
            return "draft"
        if position in call.draft.positions:
            return "correction"
        # The aligned layout predicts nothing beyond its window, so it has no bonus: this position just had no draft.
        return "fill" if self._lane.layout.any_order else "bonus"


class _Cells:
    """Makes grid cells, then looks up all of their probabilities together."""

    def __init__(self, start: int, end: int, verifier: dict[int, _Row]) -> None:
        self._start, self._end, self._verifier = start, end, verifier
        self._wanted: dict[int, tuple[Tensor, list[tuple[Json, str, int]]]] = {}

    def row(self, positions: Sequence[int], tokens: Sequence[int], q: dict[int, _Row]) -> list[Json]:
        """Nothing past the end is shown."""
        cells = []
        for position, token in zip(positions, tokens, strict=True):
            if position < self._end:
                cell = {"position": position - self._start, "id": token}
                for key, distributions in (("p", self._verifier), ("q", q)):
                    if position in distributions:
                        table, row = distributions[position]
                        self._wanted.setdefault(id(table), (table, []))[1].append((cell, key, row))
                cells.append(cell)
        return cells

    def fill_probabilities(self) -> None:
        for table, wanted in self._wanted.values():
            rows, tokens = send([[row for _, _, row in wanted], [cell["id"] for cell, _, _ in wanted]], table)
            for (cell, key, _), value in zip(wanted, fetch(table[rows, tokens])[0], strict=True):
                cell[key] = _rounded(value)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _kind(call: Call) -> str:
    verifies, drafts = call.plan.verifier_count > 0, bool(call.plan.proposals)
    if verifies:
        return "both" if drafts else "verify"
    return "draft" if drafts else "prefill"
