"""Tests use two sequential heads: a real one with random weights, and one for the scripted model."""

from dataclasses import replace

import torch

from decoding.network.sequential_head import LoadedHead, SequentialHead
from tests.scripted import noise


def random_head(output_matrix, common=100, rank=24, hidden=40):
    """Return a real head with random weights, for `output_matrix` [vocab, hidden].

    No default size is a whole block of the kernels, and most tokens are not among the common ones.
    """
    generator = torch.Generator().manual_seed(0)
    vocab, width = output_matrix.shape
    weights = {}
    for name, shape in SequentialHead.shapes(common, width, rank, hidden).items():
        divisor = shape[-1] ** 0.5 if len(shape) > 1 else 2
        weights[name] = (torch.randn(shape, generator=generator) / divisor).bfloat16().float()
    tokens = torch.randperm(vocab, generator=generator)[:common]
    return LoadedHead.of(
        replace(SequentialHead(**weights), common=tokens, spreads=1 + weights["spreads"].abs()), output_matrix
    )


class ScriptedHead:
    """This head's guesses change with every state and token that it is given, so anything that leaks to it shows."""

    def read(self, logits, states, rows, text):
        return ScriptedGuesser(states[list(map(int, rows))], tuple(map(int, text)))


class ScriptedGuesser:
    def __init__(self, states, text):
        self.states, self.text = states, text

    def scores(self, path, mask):
        own = self.states[0 if mask is None else mask + 1]
        given = tuple(self.states[0].tolist()), self.text[-1], tuple(map(int, path))
        return own + torch.tensor(1.5 * noise(*given), dtype=torch.float32)

    def logits(self, path):
        return self.scores(path, len(path) - 1)[None]

    def chain(self, first):
        path = [first]
        for mask in range(len(self.states) - 1):
            path.append(int(self.scores(path, mask).argmax()))
        return path

    def guesses(self, paths, mask, repeats):
        best = (self.scores(path, mask).softmax(-1).topk(3) for path in paths)
        return [dict(zip(each.indices.tolist(), each.values.tolist(), strict=True)) for each in best]
