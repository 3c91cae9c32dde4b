"""Rare words: how a network learns the unknown word, and shares its probability among them."""

from __future__ import annotations

from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor

from adnn_torch.corpus.bitext import Text
from adnn_torch.features.base import FittedModule
from adnn_torch.features.batch import capped
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN

VocabularySize = Annotated[int, Meta(ge=FIRST_WORD)]  # the reserved ids count

_UNSEEN_COUNT = 0.5


class RareWords(FittedModule):
    """ln p(word | its output class). Ids from `cap` on share a class, by their frequencies."""

    log_shares: Tensor  # [ids]

    def __init__(self, cap: int) -> None:
        super().__init__()
        self.cap = cap
        self.register_buffer("log_shares", torch.empty(0))

    def count(self, counts: np.ndarray) -> None:
        """Learn from how often each id occurs."""
        ids = np.arange(len(counts))
        members = (ids >= max(self.cap, FIRST_WORD)) | (ids == UNKNOWN)
        weights = np.maximum(counts, _UNSEEN_COUNT)
        shares = np.where(members, weights / weights[members].sum(), 1)
        self.log_shares = self.log_shares.new_tensor(np.log(shares))

    def forward(self, words: Tensor) -> Tensor:
        """The log-shares of uncapped ids, in any shape. They are 0 until `count` is called."""
        if not len(self.log_shares):
            return self.log_shares.new_zeros(words.shape)
        return self.log_shares[words]


def padded(text: Text, rows: np.ndarray, vocabulary: int, device: torch.device) -> Tensor:
    """[rows, longest]: these sentences of `text`, with ids from `vocabulary` on as UNKNOWN."""
    ids = torch.as_tensor(text.sentences.take(rows).padded(), device=device)
    return capped(ids.long(), vocabulary)


def with_unknowns(sentences: Tensor, counts: np.ndarray) -> Tensor:
    """Hide the ids that have low `counts` now and then, so that the unknown word is learned."""
    occurrences = torch.as_tensor(counts[sentences.cpu().numpy()], device=sentences.device)
    hidden = torch.rand(sentences.shape, device=sentences.device) * (occurrences + 0.5) < 0.5
    return sentences.masked_fill(hidden & (sentences != 0), UNKNOWN)
