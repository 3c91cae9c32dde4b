"""Matrix products by oneDNN, over rows that are padded to a few round numbers.

oneDNN compiles a kernel for each shape of product. That takes ten times as long as a small product
itself, and it keeps only a thousand of them. Training in bfloat16 always runs on it. Decoding does
where the processor has AVX-512, of which torch's default, MKL, makes no use on AMD's.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

_TRAINING_MULTIPLE, _DECODING_MULTIPLE = 64, 32
_FEWEST_TO_PAD = 20  # rows; fewer are multiplied sooner as they are
_HAS_WIDE_KERNELS = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


class Linear(nn.Linear):
    """A layer without a bias, for the result of `as_rows`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, which is faster for the result of `as_rows`."""
    if rows.ndim == 2 and rows.shape[0] % _DECODING_MULTIPLE == 0 and _decodes_by_onednn(rows):
        return torch.ops.mkldnn._linear_pointwise.default(rows, weight, bias, "none", [], "")
    return functional.linear(rows, weight, bias)


def as_rows(vectors: Tensor) -> Tensor:
    """[..., d] -> [rows, d], perhaps with rows of zeros at the end."""
    if vectors.is_cpu and torch.is_autocast_enabled("cpu"):
        halved = vectors.to(torch.bfloat16, memory_format=torch.contiguous_format)
        return _padded(halved.flatten(0, -2), _TRAINING_MULTIPLE)
    rows = vectors.flatten(0, -2)
    return _padded(rows, _DECODING_MULTIPLE) if _decodes_by_onednn(rows) else rows


def from_rows(rows: Tensor, shape: torch.Size) -> Tensor:
    """[rows, d] -> [*shape, d], without the rows that `as_rows` added."""
    return rows[: shape.numel()].unflatten(0, shape)


def _padded(rows: Tensor, multiple: int) -> Tensor:
    missing = -len(rows) % multiple
    return functional.pad(rows, (0, 0, 0, missing)) if missing else rows


def _decodes_by_onednn(rows: Tensor) -> bool:
    return (
        rows.shape[0] >= _FEWEST_TO_PAD
        and _HAS_WIDE_KERNELS
        and rows.is_cpu
        and rows.dtype == torch.float32
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    )
