"""This module turns the prompts of a drafter's run into ids. A run that has begun keeps those that it began with."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from decoding.errors import InputError
from decoding.files import Json
from decoding.models.checkpoint import read_json
from decoding.models.drafters import ANSWERS_FILE
from decoding.models.model import TextCodec, encode_prompt
from decoding.prompts.request import FileRequest, Say

MOST_SKIPS_SHOWN = 5


@dataclass(frozen=True)
class TrainingPrompts:
    """These are a run's prompts. `digest` is part of the run's identity, and `origin` says how their file was read."""

    ids: list[list[int]]
    digest: str
    origin: Json


def digest_of(ids: list[list[int]]) -> str:
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()


class PromptsToTrainOn:
    """This reads the prompts' file at once, so that a bad one costs no download, and encodes them later."""

    def __init__(self, request: FileRequest, template_options: Json, folder: Path, say: Say) -> None:
        self._request, self._options, self._say = request, template_options, say
        self._origin = request.origin() | {"chat_template_kwargs": template_options}
        self._begun = read_json(folder / ANSWERS_FILE) if (folder / ANSWERS_FILE).exists() else {}
        origin = self._begun.get("origin")
        self._is_kept = bool(
            origin and request.is_origin(origin) and origin["chat_template_kwargs"] == template_options
        )
        self._prompts = [] if self._is_kept else request.prompts(say)

    def encoded(self, tokenizer: TextCodec, longest: int) -> TrainingPrompts:
        """Return the prompts' ids. Skip, and report, those that cannot be encoded or have over `longest` tokens."""
        digest = self._begun.get("recipe", {}).get("prompts")
        if self._is_kept:
            return TrainingPrompts(self._begun["prompts"], digest, self._begun["origin"])
        options = {} if self._request.reading.raw else tokenizer.pinned(self._options)
        ids, skipped = [], []
        for number, prompt in enumerate(self._prompts, 1):
            try:
                encoded = encode_prompt(tokenizer, prompt, self._request.reading.raw, options)
                if len(encoded) > longest:
                    raise InputError(f"It is longer than {longest} tokens.")
                ids.append(encoded)
            except InputError as error:
                skipped.append(f"Skipped prompt {number}: {error}")
        if not ids:
            raise InputError(f"No prompt can be used. {skipped[0]}")
        if skipped:
            self._say("\n".join([*skipped[:MOST_SKIPS_SHOWN], f"Skipped {len(skipped)} prompt(s) in all."]))
        return TrainingPrompts(ids, digest_of(ids), self._origin)
