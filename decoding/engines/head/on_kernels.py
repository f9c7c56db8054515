"""These classes pack a sequential head for its compiled functions, and call them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from decoding.core.proposing import NO_REPEAT, Guesses, Repeat
from decoding.engines.cpu.compiling import Array
from decoding.engines.cpu.packing import Packer
from decoding.engines.head import GUESSES_KEPT, kernels
from decoding.engines.head.kernels import NO_MASK, NO_TOKEN, PackedHead
from decoding.network.sequential_head import FAVOURITES, LoadedHead, code_rows

NO_LOGITS = np.empty((0, 0), np.float32)


class KernelHead:
    """This is the `Head` of core/proposing.py, on the CPU kernels."""

    def __init__(self, head: LoadedHead, in_int8: bool) -> None:
        weights = head.weights
        self.vocab = len(head.vectors)
        self._packer = Packer()
        from_last_two, from_repeat = weights.from_tokens.split(2 * weights.rank, dim=1)
        matrices = [*weights.from_states, from_last_two, from_repeat, weights.to_query, weights.common_outputs]
        columns = np.full(self.vocab, -1, np.int32)
        columns[weights.common.numpy()] = np.arange(len(weights.common))
        packed = PackedHead(
            # The weights were stored in 8 bits, so 16 lose next to nothing, and are half as much to read as 32.
            matrices=np.array([self._packer.pack(matrix.bfloat16(), in_int8) for matrix in matrices]),
            centres=weights.centres.numpy(),
            scales=weights.spreads.reciprocal().numpy(),
            codes=weights.codes.numpy(),
            query_bias=weights.query_bias.numpy(),
            common=weights.common.numpy(),
            common_bias=weights.common_bias.numpy(),
            columns=columns,
            vectors=head.vectors.numpy(),
        )
        self.fields = tuple(packed)
        self.kept = min(GUESSES_KEPT, len(weights.common))
        # The first call compiles the functions, and that must not happen on a lane's clock.
        self.read(torch.zeros(2, self.vocab), torch.zeros_like(weights.centres), [0, 1], [0]).chain(0)

    def read(
        self, logits: Tensor, states: Tensor, rows: Sequence[int] | Tensor, text: list[int] | Tensor
    ) -> "KernelGuesser":
        """Read `rows` of `logits` [rows read, vocab] and `states` [rows read, D]. The verifier's row is first."""
        results = np.ascontiguousarray(logits.numpy()), np.ascontiguousarray(states.numpy())
        rows_read = kernels.read(self.fields, *results, np.asarray(rows, np.int64), min(FAVOURITES, self.vocab))
        return KernelGuesser(self, rows_read, np.asarray(text, np.int64))


class KernelGuesser:
    """This guesser does what `TorchGuesser` does, on the CPU kernels."""

    def __init__(self, head: KernelHead, rows_read: tuple[Array, ...], text: Array) -> None:
        self._head, self._rows_read, self._text = head, rows_read, text

    def logits(self, path: Tensor) -> Tensor:
        logits = np.full((1, self._head.vocab), -np.inf, np.float32)
        self._guess([path.tolist()], len(path) - 1, [NO_REPEAT], 1, logits)
        return torch.from_numpy(logits)

    def chain(self, first: int) -> list[int]:
        path = [first]
        for mask in range(len(self._rows_read[0]) - 1):
            tokens, _ = self._guess([path], mask, [NO_REPEAT], 1)
            path.append(tokens.item())
        return path

    def guesses(self, paths: Sequence[Sequence[int]], mask: int | None, repeats: Sequence[Repeat]) -> list[Guesses]:
        tokens, chances = self._guess(paths, mask, repeats, self._head.kept)
        return [dict(zip(*of_path, strict=True)) for of_path in zip(tokens.tolist(), chances.tolist(), strict=True)]

    def _guess(
        self,
        paths: Sequence[Sequence[int]],
        mask: int | None,
        repeats: Sequence[Repeat],
        kept: int,
        logits: Array = NO_LOGITS,
    ) -> tuple[Array, Array]:
        """Return the tokens and the probabilities that `kernels.guess` finds, each [paths, kept]."""
        table = [
            [*code_rows(len(path), mask, repeat.strength), repeat.token if repeat.strength else NO_TOKEN, *path]
            for path, repeat in zip(paths, repeats, strict=True)
        ]
        mask_number = NO_MASK if mask is None else mask
        found: tuple[Array, Array] = kernels.guess(
            self._head.fields, self._rows_read, mask_number, self._text, np.array(table, np.int64), kept, logits
        )
        return found
