"""What a call of a transformers model costs, found by watching one. On the meta device that needs no weights."""

import inspect
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from decoding.core.cost import ModelSize

TOKENS = 3
CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")
"""What a model's forward pass may call it."""


def cache_name(model: Any) -> str:
    arguments = inspect.signature(model.forward).parameters
    return next((name for name in CACHE_NAMES if name in arguments), CACHE_NAMES[0])


def cache_in(output: Any) -> Any:
    return next((output[name] for name in CACHE_NAMES if name in output), None)


def _numbers(tensors: Any) -> int:
    return sum(tensor.numel() for tensor in tensors if isinstance(tensor, Tensor))


@torch.no_grad()
def survey(model: Any) -> ModelSize:
    """Whatever does not run, such as a vision tower, takes memory but no time."""
    from transformers import DynamicCache

    config = model.config.get_text_config(decoder=True)
    called: set[nn.Module] = set()
    chosen: dict[nn.Module, int] = {}

    def route(experts: nn.Module) -> Any:
        """In place of the experts' own code, which needs real numbers to choose among them."""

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
    experts = sum(_numbers(module.parameters()) for module in chosen)
    active = sum(_numbers(module.parameters()) * k // len(next(module.parameters())) for module, k in chosen.items())

    full = windowed = window = state = head_widths = 0
    for layer in cache_in(output).layers:
        width = _numbers([getattr(layer, "keys", None), getattr(layer, "values", None)]) // (2 * TOKENS)
        head_widths += layer.keys.shape[-1] if width else 0  # Gemma 4's heads are wider in some layers than in others.
        if getattr(layer, "is_sliding", False):
            windowed, window = windowed + width, max(window, layer.sliding_window)
        else:
            full += width
        for kind in ("conv_states", "recurrent_states"):
            state += _numbers(getattr(layer, kind, {}).values())
    layers, heads = config.num_hidden_layers, getattr(config, "num_attention_heads", 1)
    return ModelSize(
        layers,
        model.num_parameters(),
        _numbers(matrices) + active,
        query_width=round(heads * head_widths / layers),
        key_width=round(full / layers),
        window_width=round(windowed / layers),
        window=window,
        state=state,
        experts=experts,
        experts_read=active,
    )
