"""Layers that several networks share: dropout, word embeddings and encoders of sentences."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_BLOCKS_PER_MASK = 8


class ByteDropout(nn.Dropout):
    """Dropout that spends a random byte on several values. On a CPU, torch's own is far slower.

    Equal blocks of the first dimension share a mask. They are other sentences, so the draws for any
    one example are still independent.
    """

    def forward(self, input: Tensor) -> Tensor:
        threshold = min(round(256 * self.p), 255)
        if not self.training or not threshold:
            return input
        blocks = input.reshape(math.gcd(len(input), _BLOCKS_PER_MASK), -1)
        size = blocks.shape[1]
        words = input.new_empty(-(-size // 8), dtype=torch.long).random_(-(2**63), None)
        kept = words.view(torch.uint8)[:size] >= threshold
        return (blocks * kept.to(input.dtype).mul_(256 / (256 - threshold))).view(input.shape)


def word_embedding(words: int, dimension: int) -> nn.Embedding:
    """A table of small random vectors, in which id 0 is padding."""
    embedding = nn.Embedding(words, dimension, padding_idx=0)
    embedding.weight.data *= 0.1
    return embedding


class ConvolutionEncoder(nn.Module):
    """A convolution over windows of three words, with a ReLU."""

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

    def matrices(self) -> list[Tensor]:
        """The parameters of the two LSTMs."""
        return [
            p for p in (*self.forwards.parameters(), *self.backwards.parameters()) if p.ndim == 2
        ]

    def forward(self, sentences: Tensor) -> Tensor:
        """[batch, length] -> [batch, length, 3 * dimension]"""
        vectors = self.dropout(self.embedding(sentences))
        # Reversing each sentence within its own length keeps the padding last, which is faster
        # than packing and makes the states independent of the batch.
        lengths = (sentences != 0).sum(1, keepdim=True)
        places = torch.arange(sentences.shape[1], device=sentences.device)
        mirror = torch.where(places < lengths, lengths - 1 - places, places)
        mirror = mirror[..., None].expand_as(vectors)
        backwards = self.backwards(vectors.gather(1, mirror))[0].gather(1, mirror)
        return self.dropout(torch.cat([vectors, self.forwards(vectors)[0], backwards], -1))


@contextmanager
def differentiable_on(device: torch.device | str, module: nn.Module) -> Iterator[None]:
    """What `module` computes in this block has a gradient, and the values of its present mode.

    cuDNN keeps what a recurrent layer's backward pass needs only in training mode. Such layers
    are put in that mode with their dropout at zero, which is all that the mode would change.
    """
    needed = torch.is_grad_enabled() and torch.device(device).type == "cuda"
    parts = module.modules() if needed else ()
    dropouts = {m: m.dropout for m in parts if isinstance(m, nn.RNNBase) and not m.training}
    for layer in dropouts:
        layer.training, layer.dropout = True, 0.0
    try:
        yield
    finally:
        for layer, dropout in dropouts.items():
            layer.training, layer.dropout = False, dropout
