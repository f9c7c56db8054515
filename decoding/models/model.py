"""A loaded model joins an engine, a layout, a tokenizer and the profile of what it can do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NotRequired, Protocol, cast

import torch
from torch import Tensor
from typing_extensions import TypedDict

from decoding import limits
from decoding.core.cache import Cache
from decoding.core.conversation import Prompt, as_messages, last_turn
from decoding.core.cost import CostCurve, ModelSize
from decoding.core.layout import Layout
from decoding.core.profile import LayoutName, Profile
from decoding.core.proposing import Head
from decoding.core.rows import Rows
from decoding.engines.engine import Engine
from decoding.engines.hardware import hardware_name
from decoding.errors import InputError, RunError
from decoding.files import Json
from decoding.limits import Amount, Label, Positive, Text

STAND_IN_DRAFT_COST = 0.1
"""A draft model's call is taken to cost this much where either model has no known size."""
LAYER_AS_WEIGHTS = 1e6
"""In a model too small to be timed, a layer's fixed cost is taken as that of reading this many weights."""


class SizeNotes(TypedDict):
    """This is the stored form of a `ModelSize`."""

    layers: Positive
    parameters: Positive
    weights_read: Positive
    query_width: Amount
    key_width: Amount
    window_width: NotRequired[Amount]
    window: NotRequired[Amount]
    state: NotRequired[Amount]
    experts: NotRequired[Amount]
    experts_read: NotRequired[Amount]
    weight_bits: NotRequired[Amount]
    context: NotRequired[Amount]


class DraftModelNotes(TypedDict):
    name: Label
    revision: Label | None
    size: NotRequired[SizeNotes]


class ModelNotes(TypedDict):
    """A trace or a benchmark records these facts about its model."""

    name: Label
    revision: Label | None
    layout: LayoutName
    adapter: bool
    device: Label
    hardware: Label
    dtype: Label
    mode: Label
    notice: Text | None
    size: NotRequired[SizeNotes]
    draft_model: NotRequired[DraftModelNotes]
    sequential_head: NotRequired[bool]


class TextCodec(Protocol):
    """This is all that a model needs of its tokenizer. `Tokenizer` documents the methods."""

    def encode_chat(self, prompt: Prompt, options: Json) -> list[int]: ...
    def pinned(self, options: Json) -> Json: ...
    def left_out(self, prompt: Prompt, options: Json) -> list[str]: ...
    def encode_raw(self, text: str) -> list[int]: ...
    def decode(self, ids: list[int]) -> str: ...
    def settled_text(self, ids: list[int]) -> str: ...
    def token_bytes(self, token: int) -> bytes: ...
    def unknown_words(self, message: str) -> list[str]: ...


@dataclass(frozen=True)
class Encoded:
    """This is a prompt as a model gets it, with what a person should be told about it."""

    ids: list[int]
    unknown_words: list[str] = field(default_factory=list)
    options: Json = field(default_factory=dict)
    """These are the chat template's options, with the date if the template reads one."""
    left_out: list[str] = field(default_factory=list)
    """Each sentence names something in the prompt that the chat template has no place for."""


def encode_prompt(tokenizer: TextCodec, prompt: Prompt, raw: bool, options: Json) -> list[int]:
    """Return a prompt's ids: as it is if `raw`, and otherwise through the chat template, with its `options`."""
    return tokenizer.encode_raw(last_turn(prompt)) if raw else tokenizer.encode_chat(prompt, options)


@dataclass(frozen=True)
class Model:
    """This is a model that is ready to decode. `decoding.load` makes one."""

    name: str
    engine: Engine
    layout: Layout
    tokenizer: TextCodec
    profile: Profile
    vocab: int
    context: int
    stops: Sequence[Sequence[int]] = ()
    """These are the stop markers, each of one token or several."""
    revision: str | None = None
    adapter: bool = False
    """True means that drafting rows get a LoRA, which is either our drafter's or Nemotron's proposal LoRA.

    The name is that of the key under which traces and benchmarks store this.
    """
    weights_id: str = ""
    """This id comes from a sample of its weights and its drafter's, as every release has recorded it."""
    parameters: int = 0
    longest_prompt: int = limits.MAX_PROMPT_TOKENS
    warmed: set[object] = field(default_factory=set, repr=False)
    """This holds the kinds of lane that have already been warmed up on this model."""
    guide: object = field(default=None, repr=False)
    """A drafter that has no head may bring this, to help a schedule guess. Only that schedule knows its type."""
    markers: frozenset[int] = field(default=frozenset(), repr=False)
    size: ModelSize | None = field(default=None, repr=False)
    """It is None for a stand-in that has no weights, and for a model whose size could not be found."""
    digests: Callable[[], dict[str, str]] = field(default=dict, repr=False)
    """It returns a digest of each part that decides the model's answers or calls, by the part's name in words."""
    trained_on: frozenset[str] = field(default=frozenset(), repr=False)
    """These are the marks of the prompts that its drafter learnt from, where they are known."""
    folder: Path | None = field(default=None, repr=False)
    draft_model: "Model | None" = field(default=None, repr=False)

    @property
    def cost_curve(self) -> CostCurve:
        return self.engine.cost_curve

    @property
    def head(self) -> Head | None:
        return self.engine.head

    def measure_costs(self) -> list[CostCurve]:
        """Return its own cost curve, and any draft model's. Call this ahead of a race to spare that race the wait."""
        return [model.cost_curve for model in (self, self.draft_model) if model]

    @property
    def on_cpu(self) -> bool:
        return self.engine.device == "cpu"

    @property
    def draft_cost(self) -> float:
        """Return what a call of its draft model costs, in one-row calls of its own."""
        small = self.draft_model
        if not (small and small.size and self.size):
            return STAND_IN_DRAFT_COST
        if small.cost_curve.one_row_ms and self.cost_curve.one_row_ms:
            return small.cost_curve.one_row_ms / self.cost_curve.one_row_ms
        draft_work = small.size.weights_read + LAYER_AS_WEIGHTS * small.size.layers
        own_work = self.size.weights_read + LAYER_AS_WEIGHTS * self.size.layers
        return draft_work / own_work

    def drafted_by(self, draft_model: "Model") -> "Model":
        return replace(self, draft_model=draft_model, profile=replace(self.profile, draft_model=True))

    def without_adapter(self) -> "Model":
        """Return the model with its optional proposal LoRA off, sharing its weights. Our drafters stay on."""
        return replace(self, adapter=False) if self.profile.optional_adapter else self

    def logits(self, rows: Rows, cache: Cache) -> Tensor:
        """Make one forward pass, and return the logits [rows read, vocab]."""
        if not self.adapter:
            rows = replace(rows, draft_from=len(rows))  # No row counts as drafting, so none gets the LoRA.
        if self.profile.masks is not None and max(rows.tokens) >= self.vocab + self.profile.masks:
            raise RunError(f"A branch needs more masks than the {self.profile.masks} that this drafter has. Narrow it.")
        if max(rows.positions, default=0) >= self.context:
            # Such rows guess beyond the answer's end, so no token of theirs is kept, whichever position they are given.
            rows = replace(rows, positions=[min(position, self.context - 1) for position in rows.positions])
        logits = self.engine.timed_forward(rows, cache)
        cache.calls += 1
        if self.layout.any_order:  # An any-order model never learns the logit of the mask token itself.
            logits[:, self.layout.mask_id].fill_(-torch.inf)
        return logits

    def settle(self, cache: Cache) -> None:
        """Wait until the device has finished the calls on `cache`, so that their times are known."""
        self.engine.settle(cache)

    def move(self, cache: Cache, slots: Sequence[int], to: int) -> None:
        """Move the keys and values in `slots` to consecutive slots that begin at `to`."""
        self.engine.move(cache, slots, to)

    def prompt_ids(
        self, prompt: Prompt, max_new_tokens: int, raw: bool = False, options: Json | None = None
    ) -> list[int]:
        """Return the ids of a prompt that `checked_prompt` has passed, if they leave space for the answer."""
        return self.checked_ids(encode_prompt(self.tokenizer, prompt, raw, options or {}), max_new_tokens)

    def encoded(self, prompt: Prompt, max_new_tokens: int, raw: bool, options: Json) -> Encoded:
        """Return a prompt's ids, with what a person should be told about them."""
        options = {} if raw else self.tokenizer.pinned(options)
        ids = self.prompt_ids(prompt, max_new_tokens, raw, options)
        unknown_words = self.tokenizer.unknown_words(" ".join(turn["content"] for turn in as_messages(prompt)))
        return Encoded(ids, unknown_words, options, self.tokenizer.left_out(prompt, options))

    def checked_ids(self, prompt: object, max_new_tokens: int) -> list[int]:
        """Return `prompt` as a list of valid ids, or raise an `InputError` that says what is wrong with it."""
        if not isinstance(prompt, list | tuple):
            raise InputError(
                f"The prompt must be text or a list of token ids or of messages, not {type(prompt).__name__}."
            )
        if not prompt:
            raise InputError("The prompt is empty. Give at least one token id.")
        if len(prompt) > self.longest_prompt:
            raise InputError(
                f"The prompt has {len(prompt):,} tokens; the limit is {self.longest_prompt:,}. Shorten it."
            )
        if len(prompt) + max_new_tokens > self.context:
            raise InputError(
                f"The prompt's {len(prompt):,} tokens plus {max_new_tokens:,} new ones exceed this model's context of "
                f"{self.context:,}. Shorten the prompt or ask for fewer new tokens."
            )
        ids = [limits.whole_number("A token id in this vocabulary", token, 0, self.vocab - 1) for token in prompt]
        if self.layout.any_order and self.layout.mask_id in ids:
            raise InputError(f"The prompt contains the mask id {self.layout.mask_id}, which marks a hole. Remove it.")
        return ids

    def describe(self) -> ModelNotes:
        engine = self.engine
        notes: ModelNotes = {
            "name": self.name,
            "revision": self.revision,
            "layout": self.layout.name,
            "adapter": self.adapter,
            "device": engine.device,
            "hardware": hardware_name(engine.device),
            "dtype": engine.dtype,
            "mode": engine.mode,
            "notice": engine.notice,
        }
        if self.size:
            notes["size"] = cast(SizeNotes, self.size._asdict())
        if self.head:
            notes["sequential_head"] = True
        if draft := self.draft_model:
            notes["draft_model"] = {"name": draft.name, "revision": draft.revision}
            if draft.size:
                notes["draft_model"]["size"] = cast(SizeNotes, draft.size._asdict())
        return notes
