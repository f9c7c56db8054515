"""These classes run the sequential head in torch. A chain of guesses never makes the host wait for the device."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from decoding.core.proposing import NO_REPEAT, Guesses, Repeat
from decoding.core.transfer import fetch, send
from decoding.engines.head import GUESSES_KEPT
from decoding.network.sequential_head import (
    IN_THE_TEXT,
    MASK,
    RARE,
    VERIFIER,
    LoadedHead,
    Readout,
    code_rows,
    gated_bonuses,
)


class TorchHead:
    """This is the `Head` of core/proposing.py, on any device."""

    def __init__(self, head: LoadedHead, device: str) -> None:
        self.weights = head.weights.map(lambda tensor: tensor.to(device))
        self.vectors = head.vectors.to(device)

    def read(
        self, logits: Tensor, states: Tensor, rows: Sequence[int] | Tensor, text: list[int] | Tensor
    ) -> "TorchGuesser":
        """Read `rows` of `logits` [rows read, vocab] and `states` [rows read, D]. The verifier's row is first."""
        picked, tokens = (each if isinstance(each, Tensor) else send(each, logits) for each in (rows, text))
        return TorchGuesser(self, Readout.of(logits.index_select(0, picked), states.index_select(0, picked)), tokens)


class TorchGuesser:
    """A guesser continues `text` [tokens] from one call.

    Row 0 of its readout is the verifier's, and j + 1 is mask j's.
    """

    def __init__(self, head: TorchHead, readout: Readout, text: Tensor) -> None:
        weights = self._weights = head.weights
        self._vectors = head.vectors
        self._readout = readout
        self._text = text
        self._from_verifier = F.linear(
            weights.standardised(readout.states[:1], VERIFIER), weights.from_states[VERIFIER]
        )
        self._from_masks = F.linear(weights.standardised(readout.states[1:], MASK), weights.from_states[MASK])

    def logits(self, path: Tensor) -> Tensor:
        """Return the logits [1, vocab] of the token after `path` [tokens], which starts with the verifier's own."""
        return self._scores(path[None], len(path) - 1, [NO_REPEAT])

    def chain(self, first: int) -> list[int]:
        """Return `first`, and then the greedy guess for each mask in turn."""
        path = send([first], self._text)
        for _ in self._from_masks:
            path = torch.cat([path, self.logits(path).argmax(-1)])
        return path.tolist()

    def guesses(self, paths: Sequence[Sequence[int]], mask: int | None, repeats: Sequence[Repeat]) -> list[Guesses]:
        """Return the likeliest tokens after each path, with their probabilities. All paths have one length."""
        probabilities = self._scores(send(paths, self._text), mask, repeats).softmax(-1)
        best = probabilities.topk(min(GUESSES_KEPT, probabilities.shape[1]))
        tokens, chances = fetch(best.indices, best.values)
        pairs = list(zip(map(int, tokens), chances, strict=True))
        kept = best.indices.shape[1]
        return [dict(pairs[first : first + kept]) for first in range(0, len(pairs), kept)]

    def _scores(self, paths: Tensor, mask: int | None, repeats: Sequence[Repeat]) -> Tensor:
        """Return the scores [n, vocab] after `paths` [n, length].

        A token that is no candidate scores minus infinity.
        """
        weights = self._weights
        count, distance = paths.shape
        texts = torch.cat([self._text.expand(count, -1), paths], dim=1)
        repeated, strengths = send(repeats, paths).unbind(1)
        has_repeat = strengths > 0
        # Without a repeat, the last token stands in for it. That is a candidate already, and its bonus is then zero.
        tokens = torch.stack([texts[:, -1], texts[:, -2], torch.where(has_repeat, repeated, texts[:, -1])], dim=1)
        vectors = self._vectors[tokens]
        vectors[:, 2] *= has_repeat[:, None]
        from_states = self._from_verifier if mask is None else self._from_verifier + self._from_masks[mask]
        codes = send([code_rows(distance, mask, repeat.strength) for repeat in repeats], paths)
        query, gates = weights.step(from_states.expand(count, -1), vectors, codes)

        favourites, leads = self._favourites(mask)
        gated = torch.cat([favourites.flatten().expand(count, -1), tokens], dim=1)
        listed = torch.cat([gated, texts], dim=1)
        scores = query.new_full((count, len(self._vectors)), -torch.inf)
        scores.scatter_(1, listed, (self._vectors[listed] @ query[..., None])[..., 0] + gates[:, RARE, None])
        scores[:, weights.common] = F.linear(query, weights.common_outputs, weights.common_bias)
        # A token that the text holds twice gets this bonus once, because both places write the same sum.
        scores.scatter_(1, texts, scores.gather(1, texts) + gates[:, IN_THE_TEXT, None])
        return scores.scatter_add_(1, gated, gated_bonuses(gates, leads.expand(count, -1, -1), has_repeat))

    def _favourites(self, mask: int | None) -> tuple[Tensor, Tensor]:
        """Return the favourites and leads of the verifier row, the mask and the mask before it, each [3, FAVOURITES].

        For a mask that is absent, the verifier's favourites stand in, with no lead.
        """
        rows = [0, 0, 0] if mask is None else [0, mask + 1, mask]
        _, favourites, leads = self._readout
        present = send([1, rows[1] > 0, rows[2] > 0], leads, leads.dtype)
        picked = send(rows, favourites)
        return favourites.index_select(0, picked), leads.index_select(0, picked) * present[:, None]
