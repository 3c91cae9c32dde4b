"""Token sequences in padded batches of bounded size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from adnn_torch.base.ragged import Ragged

_TOKENS_PER_BATCH = 1024  # a language model's logits take 200 MB for so many


def by_length(
    sequences: Sequence[Sequence[int]], device: torch.device
) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Batches of like length: their rows, their ids as [rows, longest], and which ids are real."""
    ids = Ragged.from_rows(sequences, np.int64)
    order = np.argsort(-ids.lengths, kind="stable")
    while len(order):
        rows, order = np.split(order, [max(1, _TOKENS_PER_BATCH // max(len(ids[order[0]]), 1))])
        padded = torch.as_tensor(ids.take(rows).padded(fill=-1), device=device)
        yield rows.tolist(), padded.clamp(min=0), (padded >= 0).long()
