"""A neural lexicon: which target words a translation of this whole sentence is likely to hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.data.vocabulary import UNKNOWN
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch, capped
from adnn_torch.features.context.corpus_training import padded, with_unknowns
from adnn_torch.features.context.rare_words import RareWords
from adnn_torch.features.schedule import Schedule
from adnn_torch.nn.sentence_encoders import ConvolutionEncoder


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
        self.schedule = Schedule(**(training or {}))
        self.encoder = ConvolutionEncoder(self.source_words, dimension, hidden, dropout)
        self.output = nn.Linear(hidden, self.target_words)
        self.rare_words = RareWords(self.target_words)
        self.requires_grad_(False)

    def logits(self, sentences: Tensor) -> Tensor:
        """[sentences, target words]"""
        return self.output(self.encoder(capped(sentences, self.source_words)).amax(1))

    def fit(self, data: TrainingData) -> None:
        source, target = data.bitext.source, data.bitext.target
        prior = torch.as_tensor((target.counts[: self.target_words] + 0.5) / len(data.bitext))
        self.output.bias.copy_(prior.clamp(max=0.9).logit())

        def loss(rows: np.ndarray) -> Tensor:
            logits = self.logits(
                with_unknowns(padded(source, rows, self.source_words, data.device), source)
            )
            words = padded(target, rows, self.target_words, data.device)
            occurs = torch.zeros_like(logits).scatter_(1, words, (words != 0).float())
            return functional.binary_cross_entropy_with_logits(
                logits, occurs, reduction="sum"
            ) / len(rows)

        self.schedule.run(self, loss, data)
        self.rare_words.count(target.counts)

    def forward(self, rules: RuleBatch) -> Tensor:
        scores = functional.logsigmoid(self.logits(rules.sentences))
        scores[:, :UNKNOWN] = 0  # non-terminals
        targets = rules.target_rows
        words, owners = rules.tensor(targets.values), rules.tensor(targets.rows)  # [symbols]
        cells = rules.sentence_ids[owners] * self.target_words + capped(words, self.target_words)
        terms = scores.take(cells) + self.rare_words(words)
        return scores.new_zeros(len(rules)).index_add_(0, owners, terms)
