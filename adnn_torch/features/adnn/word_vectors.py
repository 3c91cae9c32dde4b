"""Word vectors as the by-product of an RNN language model (Liu et al., section 3.3)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn

from adnn_torch.base.devices import seed_torch
from adnn_torch.base.progress import Monitor
from adnn_torch.base.settings import Amount, Count, Settings, Size
from adnn_torch.corpus.bitext import Text
from adnn_torch.features.batch import capped
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.rare_words import padded
from adnn_torch.nn.softmax import word_softmax
from adnn_torch.text.vocabulary import FIRST_WORD, UNKNOWN, Vocabulary


@dataclass
class EmbeddingSettings(Settings):
    """The settings under `embedding`: how word vectors are trained, and how AdNN uses them."""

    prefix = "embedding."

    dimension: Size = 30
    epochs: Amount = 6
    max_words: Count = 8_000_000  # trained on, over all epochs
    # Rarer words, and those seen once, get one vector to start from.
    vocabulary: Annotated[int, Meta(gt=FIRST_WORD)] = 30_000
    scale: float | None = 0.3  # centre the vectors, and give them this standard deviation
    trainable: bool = True  # AdNN goes on to train the vectors with its network
    pooled: bool = True  # AdNN also sees the sum of each side's vectors
    seed: Count = 1
    source_text: str | None = None  # monolingual text to train on, besides the bitext
    target_text: str | None = None
    source_vectors: str | None = None  # the user's vectors, used instead of training
    target_vectors: str | None = None


def train_word_vectors(
    text: Text,
    vocabulary: Vocabulary,
    settings: EmbeddingSettings,
    device: torch.device,
    folder: Path,
    monitor: Monitor,
) -> Tensor:
    """Train on `text`, and return a vector for each id of `vocabulary`."""
    words = min(settings.vocabulary, FIRST_WORD + int((text.counts > 1).sum()))
    seed_torch(settings.seed, device)
    model = RnnLanguageModel(words, settings.dimension).to(device)

    def loss(epoch: int, rows: np.ndarray) -> Tensor:
        return model(padded(text, rows, words, device))

    schedule = Schedule(settings.epochs, settings.max_words, batch_words=1500, rate=0.03)
    schedule.minimise(model, loss, text.sentences.lengths, "rnnlm", folder, monitor)
    ids = [UNKNOWN] * FIRST_WORD + [text.vocabulary.id(word) for word in vocabulary.own_words]
    return model.embedding.weight.detach().cpu()[capped(torch.tensor(ids), words)]


class RnnLanguageModel(nn.Module):
    """s(t) = sigma(U w(t) + W s(t-1)), then a softmax in classes (Mikolov et al. 2010).

    U has the word vectors. Id 0 is the sentence boundary, and ids are by frequency.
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
