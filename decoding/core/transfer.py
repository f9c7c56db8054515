"""Move small values between host and device. `fetch` is a call's only synchronisation."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor


def send(values: Sequence[Any], beside: Tensor, dtype: torch.dtype = torch.int64) -> Tensor:
    """Return `values` as a tensor on the same device as `beside`."""
    # Only CUDA is known to have read a tensor by the time that a copy which does not block returns.
    return torch.tensor(values, dtype=dtype, device="cpu").to(beside.device, non_blocking=beside.is_cuda)


def fetch(*tensors: Tensor) -> list[list[float]]:
    """Return the values of each tensor, flattened. They cross as float32, which holds any token id exactly."""
    joined = torch.cat([tensor.flatten().float() for tensor in tensors]).tolist()
    offsets = accumulate((tensor.numel() for tensor in tensors), initial=0)
    return [joined[start:end] for start, end in pairwise(offsets)]
