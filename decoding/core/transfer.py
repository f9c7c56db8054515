"""Moving small values between host and device. `fetch` is a call's only synchronisation."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor


def send(values: Sequence[Any], beside: Tensor, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.tensor(values, dtype=dtype, device="cpu").to(beside.device, non_blocking=True)


def fetch(*tensors: Tensor) -> list[list[float]]:
    """The values of each tensor, flattened."""
    if tensors[0].is_cpu:
        return [tensor.flatten().tolist() for tensor in tensors]
    joined = torch.cat([tensor.flatten().double() for tensor in tensors]).tolist()
    return [joined[start:end] for start, end in pairwise(accumulate((t.numel() for t in tensors), initial=0))]
