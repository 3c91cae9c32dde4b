"""The neural network joint model of Devlin et al. (2014), over a recurrent encoder."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from adnn_torch.base.settings import require
from adnn_torch.features.base import Sizes
from adnn_torch.features.batch import capped
from adnn_torch.features.rare_words import VocabularySize
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.nn.layers import RecurrentEncoder


class JointModel(WordFeature):
    """A bidirectional LSTM stands in for the paper's window of eleven source words."""

    def __init__(
        self,
        sizes: Sizes,
        history: int = 3,
        hidden: int = 256,
        dimension: int = 128,
        dropout: float = 0.2,
        source_vocabulary: int = 20_000,
        target_vocabulary: int = 16_000,
        alpha: float = 0.1,
        placement: bool = True,
        training: dict[str, Any] | None = None,
    ) -> None:
        """`dimension` and `dropout` are the encoder's too. See `WordFeature` for the others."""
        shared = history, hidden, dimension, dropout, target_vocabulary, alpha, placement, training
        super().__init__(sizes, *shared)
        require("source_vocabulary", source_vocabulary, VocabularySize)
        self.source_words = min(sizes.source_words, source_vocabulary)
        self.encoder = RecurrentEncoder(self.source_words, dimension, dropout)
        self.from_source = nn.Linear(self.encoder.width, hidden)

    def hidden_matrices(self) -> list[Tensor]:
        return [*super().hidden_matrices(), self.from_source.weight, *self.encoder.matrices()]

    def encode(self, sentences: Tensor) -> Tensor:
        return self.from_source(self.encoder(capped(sentences, self.source_words)))
