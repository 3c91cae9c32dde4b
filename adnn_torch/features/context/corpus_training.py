"""What the features that are trained by likelihood on the bitext have in common."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adnn_torch.data.bitext import Text
from adnn_torch.data.vocabulary import UNKNOWN
from adnn_torch.features.batch import capped


def padded(text: Text, rows: np.ndarray, vocabulary: int, device: torch.device) -> Tensor:
    """[rows, longest]: these sentences of `text`, with ids from `vocabulary` on as UNKNOWN."""
    return capped(
        torch.as_tensor(text.sentences.take(rows).padded(), device=device).long(), vocabulary
    )


def with_unknowns(sentences: Tensor, text: Text) -> Tensor:
    """Hide rare words now and then, so that the unknown word's vector is trained."""
    counts = torch.as_tensor(text.counts[sentences.cpu().numpy()], device=sentences.device)
    hidden = (torch.rand(sentences.shape, device=sentences.device) * (counts + 0.5) < 0.5) & (
        sentences != 0
    )
    return sentences.masked_fill(hidden, UNKNOWN)
