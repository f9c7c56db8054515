"""An observation is what the model's rows held while it answered, and while its drafter learnt.

The sequential head learns from these alone. So it needs no pass of the model of its own, and can go through them
several times in a few minutes.
"""

import io
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from decoding.files import write_atomically
from decoding.network.sequential_head import Readout

FILES = "training-states-*.pt"
FILE_BYTES = 2**26
MOST_BYTES = 2**31
"""Beyond this many bytes, the oldest files are deleted. Their masks are those of the least trained drafter."""


class ObservedMasks(NamedTuple):
    """This is what the masks held in one step on one answer."""

    rows: Readout
    numbers: Tensor
    """[masks]. The masks of one block are consecutive, and count from 0."""
    targets: Tensor
    """[masks]. Each is the index in the answer of the token that its mask guessed."""


class Observation(NamedTuple):
    """An observation is one answer, with the readouts of its rows."""

    prompt: list[int]
    answer: list[int]
    verifier: Readout
    """This has a row for each token of the answer. Row i predicted token i."""
    masks: ObservedMasks | None = None
    """An answer has none until the drafter has learnt from it."""


def compact(rows: Readout) -> Readout:
    """Return a copy on the CPU, in types that are wide enough for learning."""
    kinds = torch.bfloat16, torch.int32, torch.float16
    return Readout(*(part.detach().to("cpu", kind, copy=True) for part, kind in zip(rows, kinds, strict=True)))


def _from_stored(stored: dict[str, Any]) -> Observation:
    masks = None
    if "masks" in stored:
        masks = ObservedMasks(Readout(*stored["masks"]), stored["numbers"], stored["targets"])
    return Observation(stored["prompt"], stored["answer"], Readout(*stored["verifier"]), masks)


class ObservationStore:
    """The store keeps the observations of one run in numbered files in its folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsaved: list[dict[str, Any]] = []
        self._unsaved_bytes = 0

    def add(self, observation: Observation) -> None:
        prompt, answer, verifier, masks = observation
        stored: dict[str, Any] = {"prompt": prompt, "answer": answer, "verifier": tuple(verifier)}
        if masks:
            stored |= {"masks": tuple(masks.rows), "numbers": masks.numbers, "targets": masks.targets}
        self._unsaved.append(stored)
        self._unsaved_bytes += verifier.states.nbytes + (masks.rows.states.nbytes if masks else 0)
        if self._unsaved_bytes > FILE_BYTES:
            self.save()

    def save(self) -> None:
        if not self._unsaved:
            return
        files = self._files()
        content = io.BytesIO()
        torch.save(self._unsaved, content)
        number = int(files[-1].stem.rpartition("-")[2]) + 1 if files else 1
        write_atomically(self._folder / FILES.replace("*", f"{number:05}"), content.getvalue())
        self._unsaved, self._unsaved_bytes = [], 0
        while files and content.tell() + sum(file.stat().st_size for file in files) > MOST_BYTES:
            files.pop(0).unlink()

    def load(self) -> list[Observation]:
        """Return the latest observation of each answer. The tensors stay in their files until they are read."""
        by_prompt = {}
        for file in self._files():
            try:
                stored = torch.load(file, weights_only=True, mmap=True)
            except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
                continue  # A damaged file costs only its own answers.
            for each in stored:
                by_prompt[tuple(each["prompt"])] = _from_stored(each)
        return list(by_prompt.values())

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob(FILES.replace("*", "[0-9]" * 5)))
