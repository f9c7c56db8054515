"""Any causal language model as transformers runs it, with what drafting adds: masks' embeddings, and a LoRA."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from decoding.core.cost import ModelSize
from decoding.network.survey import cache_in, cache_name, survey
from decoding.network.transformer import Drafter, without_cudnn_attention

ATTENTION_OUTPUTS = ("o_proj", "out_proj", "c_proj", "dense", "wo")
FUSED = {"qkv": ("q_proj", "k_proj", "v_proj"), "gate_up": ("gate_proj", "up_proj"), "down": ("down_proj",)}
"""The projections that our own engines stack. A drafter that was trained on those may have a LoRA for each."""
SAMPLED_EMBEDDINGS = 4096
STATES_IN_LAYERS = ("conv1d_state", "recurrent_states")
"""RecurrentGemma's layers keep their states under these names."""


def _weight(module: Any) -> Tensor:
    """[out, in]. GPT-2 stores its own the other way round."""
    weight: Tensor = module.weight
    return weight.T if type(module).__name__ == "Conv1D" else weight


class StockResult(NamedTuple):
    logits: Tensor
    """[batch, rows read, vocab]."""
    states: Tensor
    """[batch, rows read, width]. These are the inputs of the output matrix. Unless asked for, the width is 0."""
    past: Any


class PastInLayers(NamedTuple):
    """The past of a model that returns none, because it keeps its recurrent states in its own layers.

    Lanes take turns on one model, so each must put its own states back before a call.
    """

    cache: Any
    states: list[Tensor | None]


@dataclass(frozen=True)
class StockNetwork:
    model: Any
    context: int
    fingerprint: str = ""
    digest: Callable[[], str] = str

    @property
    def config(self) -> Any:
        return self.model.config.get_text_config(decoder=True)

    @property
    def vocab(self) -> int:
        return len(self.read_head())

    def read_head(self) -> Tensor:
        """Return the output matrix, [vocab, width]."""
        return _weight(self.model.get_output_embeddings())

    @property
    def parameters(self) -> int:
        return int(self.model.num_parameters())

    @cached_property
    def size(self) -> ModelSize:
        return survey(self.model)

    @cached_property
    def embedding(self) -> Tensor:
        """The inputs of a sample of the tokens, scaled as the model scales them."""
        embed = self.model.get_input_embeddings()
        tokens = torch.linspace(0, len(embed.weight) - 1, min(SAMPLED_EMBEDDINGS, len(embed.weight)))
        return torch.as_tensor(embed(tokens.long().to(self.model.device)))

    @cached_property
    def _projections(self) -> list[dict[str, list[nn.Module]]]:
        """For each layer that has attention."""
        modules, found = dict(self.model.get_decoder().named_modules()), []
        for name, module in modules.items():
            parent, _, last = name.rpartition(".")
            if last in ATTENTION_OUTPUTS and "Attention" in type(modules[parent]).__name__:
                layer = modules[parent.rpartition(".")[0]]
                beside = {inner.rpartition(".")[2]: each for inner, each in layer.named_modules()}
                fused = {key: [beside[n] for n in names] for key, names in FUSED.items() if beside.keys() >= {*names}}
                found.append({"out": [module], **fused})
        return found

    @property
    def layers(self) -> list[dict[str, Tensor]]:
        return [{"out": _weight(layer["out"][0])} for layer in self._projections]

    def lora_shapes(self) -> list[dict[str, tuple[int, int]]]:
        def shape(modules: list[nn.Module]) -> tuple[int, int]:
            return sum(len(_weight(module)) for module in modules), _weight(modules[0]).shape[1]

        return [{name: shape(modules) for name, modules in layer.items()} for layer in self._projections]

    def to(self, device: str, dtype: torch.dtype) -> "StockNetwork":
        """It was loaded on its device, and keeps its dtypes: rotary frequencies would lose digits in another."""
        return self

    @cached_property
    def arguments(self) -> set[str]:
        return set(inspect.signature(self.model.forward).parameters)

    def attention_masks(self, visible: Tensor, positions: Tensor, key_positions: Tensor) -> Tensor | dict[str, Tensor]:
        """From booleans [batch, rows, keys]. transformers passes a mask on as it is, so windows are applied here."""
        window = getattr(self.config, "sliding_window", None)
        kinds = set(getattr(self.config, "layer_types", None) or ["sliding_attention" if window else "full_attention"])

        def mask(kind: str) -> Tensor:
            reach = window if window and kind == "sliding_attention" else torch.inf
            near = positions[..., None] - key_positions[:, None] < reach
            blank = torch.zeros_like(visible, dtype=self.model.dtype)
            return blank.masked_fill(~(visible & near), torch.finfo(blank.dtype).min)[:, None]

        return {kind: mask(kind) for kind in kinds} if len(kinds) > 1 else mask(*kinds)

    @without_cudnn_attention()
    def run(
        self, tokens: Tensor, read: Tensor, past: Any = None, with_states: bool = False, **inputs: Any
    ) -> StockResult:
        """Run the tokens, and keep the results of the rows `read`. Without `past`, the model makes its own cache."""
        if self._places_of_states:
            past = self._put_back(past)
        picks = "logits_to_keep" in self.arguments
        inputs |= {self._cache_name: past, "use_cache": True} | ({"logits_to_keep": read} if picks else {})
        states: list[Tensor] = []
        watch = self.model.get_output_embeddings().register_forward_pre_hook
        with watch(lambda _, given: states.append(given[0])) if with_states else nullcontext():
            output = self.model(input_ids=tokens, **inputs)
        rows = slice(None) if picks else read
        logits = output.logits[:, rows]
        kept = [getattr(layer, name) for layer, name in self._places_of_states]
        past = PastInLayers(past, kept) if kept else cache_in(output)
        return StockResult(logits, states[0][:, rows] if with_states else logits[..., :0], past)

    @cached_property
    def _cache_name(self) -> str:
        return cache_name(self.model)

    @cached_property
    def _places_of_states(self) -> list[tuple[nn.Module, str]]:
        return [(layer, name) for layer in self.model.modules() for name in STATES_IN_LAYERS if name in vars(layer)]

    def _put_back(self, past: Any) -> Any:
        """Give the layers the states of `past`, or none for a new text. Return the cache of the other layers."""
        from transformers import DynamicCache

        if not isinstance(past, PastInLayers):
            past = PastInLayers(DynamicCache(config=self.config), [None] * len(self._places_of_states))
        for (layer, name), state in zip(self._places_of_states, past.states, strict=True):
            setattr(layer, name, state)
        return past.cache

    @contextmanager
    def drafting(self, drafter: Drafter, tokens: Tensor, first_row: int) -> Iterator[Tensor]:
        """Gives the tokens to run. Meanwhile a mask's id gets its embedding, and rows from `first_row` on the LoRA."""
        masks, is_mask = drafter.mask_embeddings, tokens >= self.vocab
        assert masks is not None

        def embed(_: nn.Module, __: Any, embedded: Tensor) -> Tensor:
            return torch.where(is_mask[..., None], masks[(tokens - self.vocab).clamp(min=0)].to(embedded), embedded)

        def adapt(a: Tensor, b: Tensor, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            change = F.linear(F.linear(inputs[0][:, first_row:].to(a), a), b)
            return output + F.pad(change.to(output), (0, 0, first_row, 0))

        with ExitStack() as hooks:
            hooks.enter_context(self.model.get_input_embeddings().register_forward_hook(embed))
            for layer, lora in zip(self._projections, drafter.lora, strict=True):
                for name, (a, b) in lora.items():
                    parts = b.split([len(_weight(module)) for module in layer[name]])
                    for module, part in zip(layer[name], parts, strict=True):
                        hooks.enter_context(module.register_forward_hook(partial(adapt, a, part)))
            yield tokens.masked_fill(is_mask, 0)
