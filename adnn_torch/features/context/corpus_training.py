"""What the features that are trained by likelihood on the bitext have in common."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adnn_torch.corpus.bitext import Text
from adnn_torch.features.batch import capped
from adnn_torch.text.vocabulary import UNKNOWN


def padded(text: Text, rows: np.ndarray, vocabulary: int, device: torch.device) -> Tensor:
    """[rows, longest]: these sentences of `text`, with ids from `vocabulary` on as UNKNOWN."""
    return capped(
        torch.as_tensor(text.sentences.take(rows).padded(), device=device).long(), vocabulary
    )


def with_unknowns(sentences: Tensor, counts: np.ndarray) -> Tensor:
    """Hide the ids that have low `counts` now and then, so that the unknown word is learned."""
    occurrences = torch.as_tensor(counts[sentences.cpu().numpy()], device=sentences.device)
    hidden = torch.rand(sentences.shape, device=sentences.device) * (occurrences + 0.5) < 0.5
    return sentences.masked_fill(hidden & (sentences != 0), UNKNOWN)
