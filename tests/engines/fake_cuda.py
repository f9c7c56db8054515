"""This stand-in for CUDA graphs runs on the CPU, and keeps the rules that make the real ones dangerous.

- A replay repeats the recorded operations on the recorded tensors. It runs none of the Python that made them.
- A graph does not keep alive the tensors that it reads.
- Destroying any graph frees a workspace that every graph captured on its stream still uses.
- A memory pool cannot be used again once all of its graphs are gone.
"""

import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten


class Recording(TorchDispatchMode):
    """This records each torch operation, as capture does."""

    def __init__(self):
        super().__init__()
        self.operations, self.made = [], []  # Holding what it made keeps those ids unique.

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        assert operation is not torch.ops.aten._local_scalar_dense.default, "capture cannot read a value"
        leaves, shape = tree_flatten((arguments, keywords or {}))
        inputs = [Address(leaf) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        result = operation(*arguments, **(keywords or {}))
        self.made += tree_leaves(result)
        self.operations.append((operation, inputs, shape, [id(leaf) for leaf in tree_leaves(result)]))
        return result


class Address:
    """This refers to a tensor as a graph does, without keeping it alive."""

    def __init__(self, tensor):
        self.key, self.tensor = id(tensor), weakref.ref(tensor)

    def read(self, made):
        tensor = made.get(self.key, self.tensor())
        assert tensor is not None, "the graph read memory that has been freed"
        return tensor


class Graph:
    stream = pool = None

    def replay(self):
        assert self.stream is not None, "this graph was reset"
        assert self.workspace is self.stream.workspace, "a sibling was destroyed, and took the workspace with it"
        made = {}
        for operation, inputs, shape, outputs in self.operations:
            arguments, keywords = tree_unflatten([x.read(made) if isinstance(x, Address) else x for x in inputs], shape)
            made.update(zip(outputs, tree_leaves(operation(*arguments, **keywords)), strict=True))
        self.result.read({}).copy_(made[self.result.key])

    def reset(self):
        if self.stream is not None:
            self.stream.workspace = object()
            self.pool.graphs -= 1
            self.pool.closed = not self.pool.graphs
        self.stream = None

    __del__ = reset


def install(monkeypatch):
    """Put the stand-in in place of CUDA's graphs, and return running counts of the graphs and pools that are made."""
    counts = SimpleNamespace(graphs=0, pools=0)

    def stream():
        return SimpleNamespace(workspace=object(), wait_stream=lambda other: None)

    def pool():
        counts.pools += 1
        return SimpleNamespace(graphs=0, closed=False)

    streams = []

    @contextmanager
    def on_stream(stream):
        streams.append(stream)
        yield
        streams.pop()

    class Capturing(Graph):
        def capture_begin(self, pool, capture_error_mode):
            assert not pool.closed, "this pool's graphs are all gone"
            counts.graphs += 1
            pool.graphs += 1
            self.stream, self.pool, self.workspace = streams[-1], pool, streams[-1].workspace
            self.recording = Recording().__enter__()

        def capture_end(self):
            recording, self.recording = self.recording, None
            recording.__exit__(None, None, None)
            self.operations, self.result = recording.operations, recording.made and Address(recording.made[-1])

    stand_ins = {"CUDAGraph": Capturing, "graph_pool_handle": pool, "Stream": stream, "current_stream": stream}
    stand_ins |= {"stream": on_stream, "device": nullcontext, "synchronize": lambda: None}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    return counts
