"""A batch of sentences as one matrix, with a row for each place.

A CPU compiles a bfloat16 kernel for each shape of product. That takes ten times as long as a small
product itself, and it keeps only a thousand of them. So in such training the rows are padded to a
few round numbers, and stay in bfloat16.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

_ROUND = 64


def as_rows(vectors: Tensor) -> Tensor:
    """[..., d] -> [rows, d], perhaps with rows of zeros at the end."""
    if not (vectors.is_cpu and torch.is_autocast_enabled("cpu")):
        return vectors.flatten(0, -2)
    rows = vectors.to(torch.bfloat16, memory_format=torch.contiguous_format).flatten(0, -2)
    return functional.pad(rows, (0, 0, 0, -len(rows) % _ROUND))


def from_rows(rows: Tensor, shape: torch.Size) -> Tensor:
    """[rows, d] -> [*shape, d], without the rows that `as_rows` added."""
    return rows[: shape.numel()].unflatten(0, shape)
