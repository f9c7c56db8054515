"""Compute digests of all that decides a model's answers, so that two models' results and drafters are never mixed."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from decoding.errors import InputError
from decoding.files import remembered, write_atomically

SMALL_FILES = {
    "the model's config": ("config.json", "generation_config.json"),
    "the tokenizer": ("tokenizer.json", "special_tokens_map.json", "tokenizer_config.json", "vocab.json", "merges.txt"),
    "the chat template": ("chat_template.jinja",),
}
SETTLED_SECONDS = 2
"""A newer file's digest is not remembered, as some disks date files too coarsely to show a second change."""


def digest(parts: Iterable[bytes | memoryview]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part)
    return hashed.hexdigest()[:24]


def sampled_digest(tensors: Iterable[Tensor]) -> str:
    """Hash a few thousand numbers of each tensor. Drafters and runs are stored under this, so it cannot change."""
    samples = (tensor.flatten()[:: max(1, tensor.numel() // 4096)] for tensor in tensors)
    return digest(sample.to(torch.bfloat16).float().cpu().numpy().tobytes() for sample in samples)


def tensors_digest(tensors: Iterable[Tensor]) -> str:
    """Hash every number of the tensors. A copy that is stored in a wider dtype has the same digest."""

    def stored(tensor: Tensor) -> memoryview:
        is_narrow = tensor.dtype == torch.bfloat16 or torch.equal(tensor.bfloat16().to(tensor.dtype), tensor)
        flat = tensor.detach().to("cpu", torch.bfloat16 if is_narrow else torch.float32).reshape(-1)
        return flat.view(torch.uint8).numpy().data

    return digest(map(stored, tensors))


def weights_digest(paths: list[Path], read: Callable[[], Mapping[str, Tensor]]) -> str:
    """Hash all weights. A large model takes seconds, so the digest is remembered while its files stay unchanged."""
    stats = [(str(path.resolve()), path.stat()) for path in paths]
    key = json.dumps([(name, each.st_size, each.st_ino, each.st_mtime_ns, each.st_ctime_ns) for name, each in stats])
    note = remembered("weights", digest([key.encode()]))
    with suppress(OSError, ValueError):
        known, check = note.read_text().split()
        if check == digest([known.encode()]):  # A damaged note is worked out again.
            return known
    found = tensors_digest(tensor for _, tensor in sorted(read().items()))
    if all(time.time() - each.st_ctime > SETTLED_SECONDS for _, each in stats):
        with suppress(InputError):
            write_atomically(note, f"{found} {digest([found.encode()])}")
    return found


def small_file_digests(folder: Path) -> dict[str, str]:
    """Hash the config, the tokenizer and the chat template. Each key completes the words "a change to ..."."""
    return {
        part: digest(
            (folder / name).read_bytes().replace(b"\r\n", b"\n") for name in names if (folder / name).is_file()
        )
        for part, names in SMALL_FILES.items()
    }
