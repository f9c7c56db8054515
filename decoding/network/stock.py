"""A stock network is any causal LM as transformers runs it. Hooks add what drafting needs: masks, and a LoRA."""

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
"""These are the names that model families give to attention's output projection."""
FUSED = {"qkv": ("q_proj", "k_proj", "v_proj"), "gate_up": ("gate_proj", "up_proj"), "down": ("down_proj",)}
"""Our own engines stack these projections. A drafter that was trained on them may have a LoRA for each stack."""
SAMPLED_EMBEDDINGS = 4096
STATES_IN_LAYERS = ("conv1d_state", "recurrent_states")
"""RecurrentGemma's layers keep their states under these names."""


def _weight(module: Any) -> Tensor:
    """Return a linear module's weight as [out, in]. GPT-2 stores its own the other way round."""
    weight: Tensor = module.weight
    return weight.T if type(module).__name__ == "Conv1D" else weight


class StockResult(NamedTuple):
    logits: Tensor
    """[batch, rows read, vocab]."""
    states: Tensor
    """[batch, rows read, width]. These are the inputs of the output matrix. Unless asked for, the width is 0."""
    past: Any
    """This is the model's cache after the call, or None if it returns none that we recognise."""


class PastInLayers(NamedTuple):
    """This is the cache of a model that returns none, because it keeps its recurrent states in its own layers.

    Lanes take turns on one model, so each must put its own states back before a call.
    """

    cache: Any
    states: list[Tensor | None]


@dataclass(frozen=True)
class StockNetwork:
    """This wraps a transformers model in what training and loading ask of a `Network`, whose docstrings apply."""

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
        """Return [sampled tokens, hidden]: the inputs of a sample of the tokens, scaled as the model scales them."""
        embed = self.model.get_input_embeddings()
        tokens = torch.linspace(0, len(embed.weight) - 1, min(SAMPLED_EMBEDDINGS, len(embed.weight)))
        return torch.as_tensor(embed(tokens.long().to(self.model.device)))

    @cached_property
    def _projections(self) -> list[dict[str, list[nn.Module]]]:
        """For each layer that has attention, map our name for a projection to the modules that make it up."""
        modules = dict(self.model.get_decoder().named_modules())
        found = []
        for path, module in modules.items():
            parent, _, name = path.rpartition(".")
            if name not in ATTENTION_OUTPUTS or "Attention" not in type(modules[parent]).__name__:
                continue
            layer = modules[parent.rpartition(".")[0]]
            in_layer = {inner.rpartition(".")[2]: each for inner, each in layer.named_modules()}
            projections = {"out": [module]}
            for stack, parts in FUSED.items():
                if all(part in in_layer for part in parts):
                    projections[stack] = [in_layer[part] for part in parts]
            found.append(projections)
        return found

    @property
    def layers(self) -> list[dict[str, Tensor]]:
        """Return each layer's attention output matrix [out, in], which is all that training reads of a layer."""
        return [{"out": _weight(layer["out"][0])} for layer in self._projections]

    def lora_shapes(self) -> list[dict[str, tuple[int, int]]]:
        def shape(modules: list[nn.Module]) -> tuple[int, int]:
            return sum(len(_weight(module)) for module in modules), _weight(modules[0]).shape[1]

        return [{name: shape(modules) for name, modules in layer.items()} for layer in self._projections]

    def to(self, device: str, dtype: torch.dtype) -> "StockNetwork":
        """Change nothing.

        The model was loaded on its device, and in another dtype its rotary frequencies lose digits.
        """
        return self

    @cached_property
    def arguments(self) -> set[str]:
        """Return the names of the arguments that the model's forward pass takes."""
        return set(inspect.signature(self.model.forward).parameters)

    def attention_masks(self, visible: Tensor, positions: Tensor, key_positions: Tensor) -> Tensor | dict[str, Tensor]:
        """Turn `visible`, booleans [batch, rows, keys], into an additive mask [batch, 1, rows, keys].

        transformers passes such a mask on as it is, so sliding windows are applied here, from `positions` [batch, rows]
        and `key_positions` [batch, keys]. A model with several kinds of layer gets a mask for each kind.
        """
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
        """Run `tokens` [batch, rows], and keep the results of the rows whose indices are in `read` [rows read].

        Without `past`, the model makes its own cache. `inputs` go to its forward pass as they are.
        """
        if self._places_of_states:
            past = self._put_back(past)
        inputs |= {self._cache_name: past, "use_cache": True}
        model_picks_rows = "logits_to_keep" in self.arguments
        if model_picks_rows:
            inputs["logits_to_keep"] = read
        states: list[Tensor] = []
        watch = self.model.get_output_embeddings().register_forward_pre_hook
        with watch(lambda _, given: states.append(given[0])) if with_states else nullcontext():
            output = self.model(input_ids=tokens, **inputs)
        rows = slice(None) if model_picks_rows else read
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
        """Hook the drafter into the model, and yield `tokens` [batch, rows] with each mask's id replaced by 0.

        While the hooks are in place, a mask gets its own embedding, and the rows from `first_row` on get the LoRA.
        """
        masks = drafter.mask_embeddings
        is_mask = tokens >= self.vocab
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
