"""The recurrent language model of Mikolov et al. (2010), whose input matrix is the embedding."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from adnn_torch.nn.word_softmax import word_softmax


class RnnLanguageModel(nn.Module):
    """s(t) = sigma(U w(t) + W s(t-1)), then a softmax factored into frequency classes.

    Id 0 is the sentence boundary, and ids are by frequency.
    """

    def __init__(self, words: int, dimension: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, dimension)  # U
        self.recurrence = nn.Linear(dimension, dimension, bias=False)  # W
        self.output = word_softmax(dimension, words)
        nn.init.normal_(self.embedding.weight, std=0.1)

    def forward(self, sentences: Tensor) -> Tensor:
        """Mean negative log-likelihood per word of [batch, length] sentences, padded with 0."""
        previous = nn.functional.pad(sentences, (1, 0))
        following = nn.functional.pad(sentences, (0, 1))
        state = self.embedding.weight.new_zeros(len(sentences), self.embedding.embedding_dim)
        states = []
        for inputs in self.embedding(previous).unbind(1):
            state = torch.sigmoid(inputs + self.recurrence(state))
            states.append(state)
        real = (previous != 0) | (following != 0)
        return self.output(torch.stack(states, 1)[real], following[real]).loss
