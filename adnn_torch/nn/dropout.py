"""Dropout that is cheap on a CPU."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class ByteDropout(nn.Dropout):
    """Dropout that spends a random byte on each value. On a CPU, torch's own is far slower."""

    def forward(self, input: Tensor) -> Tensor:
        threshold = min(round(256 * self.p), 255)
        if not self.training or not threshold:
            return input
        words = input.new_empty(-(-input.numel() // 8), dtype=torch.long).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: input.numel()].view(input.shape) >= threshold
        return input * kept.to(input.dtype).mul_(256 / (256 - threshold))
