"""A neural lexicon: which target words a translation of this whole sentence is likely to hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.base.devices import mixed_precision
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch, capped
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.rare_words import RareWords, padded, with_unknowns
from adnn_torch.nn.layers import ConvolutionEncoder
from adnn_torch.text.vocabulary import UNKNOWN

_TRAINING = {"epochs": None, "usual_epochs": 2.5, "batch_words": 1400, "matrix_pace": 3.4}


class NeuralLexicon(RuleFeature):
    """The sum over a rule's target words of ln p(the word occurs | source sentence)."""

    sees_sentence = True

    def __init__(
        self,
        sizes: Sizes,
        dimension: int = 96,
        hidden: int = 256,
        dropout: float = 0.1,
        source_vocabulary: int = 20_000,
        target_vocabulary: int = 6000,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        """Word vectors of `dimension` feed `hidden` convolutions. Each side's vocabulary is capped
        at so many ids, and `training` sets the `Schedule`.
        """
        super().__init__()
        self.source_words = min(sizes.source_words, source_vocabulary)
        self.target_words = min(sizes.target_words, target_vocabulary)
        self.schedule = Schedule.of(training, **_TRAINING)
        self.encoder = ConvolutionEncoder(self.source_words, dimension, hidden, dropout)
        self.output = nn.Linear(hidden, self.target_words)
        self.rare_words = RareWords(self.target_words)
        self.requires_grad_(False)

    def logits(self, sentences: Tensor) -> Tensor:
        """[sentences, target words]"""
        return self.output(self.encoder(capped(sentences, self.source_words)).amax(1))

    def hidden_matrices(self) -> list[Tensor]:
        return [self.encoder.window.weight]

    def fit(self, data: TrainingData) -> None:
        counts = data.bitext.target.counts
        prior = torch.as_tensor((counts[: self.target_words] + 0.5) / len(data.bitext))
        self.output.bias.copy_(prior.clamp(max=0.9).logit())
        with self.learning():
            self.schedule.train(self, self.loss, data)
        self.rare_words.count(counts)

    def loss(self, data: TrainingData, rows: np.ndarray) -> Tensor:
        """-ln p(which words occur), as a mean over these pairs of the bitext."""
        source, target = data.bitext.source, data.bitext.target
        sentences = padded(source, rows, self.source_words, data.device)
        if self.training:
            sentences = with_unknowns(sentences, source.counts)
        with mixed_precision(data.device, self.training):
            logits = self.logits(sentences).float()
        words = padded(target, rows, self.target_words, data.device)
        occurs = torch.zeros_like(logits).scatter_(1, words, (words != 0).to(logits))
        total = functional.binary_cross_entropy_with_logits(logits, occurs, reduction="sum")
        return total / len(rows)

    def forward(self, rules: RuleBatch) -> Tensor:
        scores = functional.logsigmoid(self.logits(rules.sentences))
        scores[:, :UNKNOWN] = 0  # non-terminals
        targets = rules.target_rows
        words, owners = rules.tensor(targets.values), rules.tensor(targets.rows)  # [symbols]
        cells = rules.sentence_ids[owners] * self.target_words + capped(words, self.target_words)
        terms = scores.take(cells) + self.rare_words(words)
        return scores.new_zeros(len(rules)).index_add_(0, owners, terms)
