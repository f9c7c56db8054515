"""A survey finds what a transformers model's call costs by watching one. On the meta device it needs no weights."""

import inspect
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from decoding.core.cost import ModelSize

TOKENS = 3
CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")
"""A model's forward pass may take and return its cache under any of these names."""


def cache_name(model: Any) -> str:
    """Return the name of the argument by which the model takes its cache."""
    arguments = inspect.signature(model.forward).parameters
    return next((name for name in CACHE_NAMES if name in arguments), CACHE_NAMES[0])


def cache_in(output: Any) -> Any:
    """Return the cache in a forward pass's output, or None."""
    return next((output[name] for name in CACHE_NAMES if name in output), None)


def _count_elements(tensors: Any) -> int:
    return sum(tensor.numel() for tensor in tensors if isinstance(tensor, Tensor))


@torch.no_grad()
def survey(model: Any) -> ModelSize:
    """Count a model's weights, those that a call reads, and its cache's widths.

    Whatever does not run, such as a vision tower, takes memory but no time.
    """
    from transformers import DynamicCache

    config = model.config.get_text_config(decoder=True)
    called: set[nn.Module] = set()
    chosen: dict[nn.Module, int] = {}  # For each set of experts, this is how many a token goes through.

    def route(experts: nn.Module) -> Any:
        """Return a stand-in for the experts' own code, which needs real numbers to choose among them."""

        def forward(hidden: Tensor, indices: Tensor, *_: Any, **__: Any) -> Tensor:
            chosen[experts] = indices.shape[-1]
            return hidden

        return forward

    with ExitStack() as watching:
        for name, module in model.named_modules():
            watching.enter_context(module.register_forward_pre_hook(lambda module, _: called.add(module)))
            if name.endswith("experts") and any(part.dim() == 3 for part in module.parameters(recurse=False)):
                watching.enter_context(patch.object(module, "forward", route(module)))
        tokens = torch.zeros(1, TOKENS, dtype=torch.long, device=model.device)
        # Given no cache, a wrapper around a text model looks at the positions' values, and the meta device has none.
        given = {} if config is model.config else {cache_name(model): DynamicCache(config=config)}
        output = model(input_ids=tokens, use_cache=True, **given)
    if any("expert" in name for name, part in model.named_parameters() if part.dim() == 3) and not chosen:
        raise NotImplementedError("it chooses its experts in a way of its own")

    dense = [module for module in called if module not in chosen and not isinstance(module, nn.Embedding)]
    matrices = {part for module in dense for part in module.parameters(recurse=False) if part.dim() > 1}
    experts = sum(_count_elements(module.parameters()) for module in chosen)
    active = 0
    for module, experts_a_token in chosen.items():
        expert_count = len(next(module.parameters()))
        active += _count_elements(module.parameters()) * experts_a_token // expert_count

    full = windowed = window = state = head_widths = 0
    for layer in cache_in(output).layers:
        width = _count_elements([getattr(layer, "keys", None), getattr(layer, "values", None)]) // (2 * TOKENS)
        head_widths += layer.keys.shape[-1] if width else 0  # Gemma 4's heads are wider in some layers than in others.
        if getattr(layer, "is_sliding", False):
            windowed += width
            window = max(window, layer.sliding_window)
        else:
            full += width
        for kind in ("conv_states", "recurrent_states"):
            state += _count_elements(getattr(layer, kind, {}).values())
    layers, heads = config.num_hidden_layers, getattr(config, "num_attention_heads", 1)
    return ModelSize(
        layers,
        model.num_parameters(),
        _count_elements(matrices) + active,
        query_width=round(heads * head_widths / layers),
        key_width=round(full / layers),
        window_width=round(windowed / layers),
        window=window,
        state=state,
        experts=experts,
        experts_read=active,
    )
