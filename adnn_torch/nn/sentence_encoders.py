"""Encoders of padded sentences: [batch, length] ids -> [batch, length, width] states."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from adnn_torch.nn.dropout import ByteDropout


def word_embedding(words: int, dimension: int) -> nn.Embedding:
    """A table of small random vectors, in which id 0 is padding."""
    embedding = nn.Embedding(words, dimension, padding_idx=0)
    embedding.weight.data *= 0.1
    return embedding


class ConvolutionEncoder(nn.Module):
    """One layer over windows of three words."""

    def __init__(self, words: int, dimension: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding = word_embedding(words, dimension)
        self.dropout = ByteDropout(dropout)
        self.window = nn.Linear(3 * dimension, width)

    def forward(self, sentences: Tensor) -> Tensor:
        """[batch, length] -> [batch, length, width], which is zero at padding."""
        vectors = self.dropout(self.embedding(nn.functional.pad(sentences, (1, 1))))
        windows = torch.cat([vectors[:, :-2], vectors[:, 1:-1], vectors[:, 2:]], -1)
        return self.window(windows).relu() * (sentences != 0)[..., None]


class RecurrentEncoder(nn.Module):
    """A bidirectional LSTM, with each word's own vector beside its two states."""

    def __init__(self, words: int, dimension: int, dropout: float) -> None:
        super().__init__()
        self.width = 3 * dimension
        self.embedding = word_embedding(words, dimension)
        self.dropout = ByteDropout(dropout)
        self.forwards = nn.LSTM(dimension, dimension, batch_first=True)
        self.backwards = nn.LSTM(dimension, dimension, batch_first=True)

    def forward(self, sentences: Tensor) -> Tensor:
        """[batch, length] -> [batch, length, 3 * dimension]"""
        vectors = self.dropout(self.embedding(sentences))
        # Reversing each sentence within its own length keeps the padding last, which is faster
        # than packing and makes the states independent of the batch.
        lengths = (sentences != 0).sum(1, keepdim=True)
        places = torch.arange(sentences.shape[1], device=sentences.device)
        mirror = torch.where(places < lengths, lengths - 1 - places, places)[..., None].expand_as(
            vectors
        )
        backwards = self.backwards(vectors.gather(1, mirror))[0].gather(1, mirror)
        return self.dropout(torch.cat([vectors, self.forwards(vectors)[0], backwards], -1))
