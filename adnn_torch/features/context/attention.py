"""A small attentional translation model (Luong, Pham and Manning 2015), as a step scorer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.features.base import Sizes, TrainingData
from adnn_torch.features.batch import capped
from adnn_torch.features.hypotheses import HypothesisBatch
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.rare_words import RareWords, padded, with_unknowns
from adnn_torch.features.steps import StepScorer
from adnn_torch.nn.layers import RecurrentEncoder, word_embedding
from adnn_torch.nn.softmax import word_log_probabilities, word_softmax


class _State(NamedTuple):
    source: Tensor  # [n, source, 3d]
    keys: Tensor  # [n, source, 2d]
    real: Tensor  # [n, source]: not padding
    hidden: Tensor  # [n, 2d]
    cell: Tensor


class AttentionRescorer(StepScorer):
    """ln p(translation | source). Id 0 begins and ends the translation."""

    def __init__(
        self,
        sizes: Sizes,
        dimension: int = 128,
        dropout: float = 0.2,
        source_vocabulary: int = 20_000,
        target_vocabulary: int = 10_000,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        """`dimension` is the word vectors' d. Each side's vocabulary is capped at so many ids, and
        `training` sets the `Schedule`.
        """
        super().__init__()
        self.source_words = min(sizes.source_words, source_vocabulary)
        self.target_words = min(sizes.target_words, target_vocabulary)
        self.schedule = Schedule.of(training)
        self.encoder = RecurrentEncoder(self.source_words, dimension, dropout)
        self.embedding = word_embedding(self.target_words, dimension)
        self.bridge = nn.Linear(self.encoder.width, 2 * dimension)
        self.decoder = nn.LSTM(dimension, 2 * dimension, batch_first=True)
        self.keys = nn.Linear(self.encoder.width, 2 * dimension)
        self.combine = nn.Linear(self.encoder.width + 2 * dimension, dimension)
        self.dropout = nn.Dropout(dropout)
        self.output = word_softmax(dimension, self.target_words)
        self.rare_words = RareWords(self.target_words)
        self.requires_grad_(False)

    def fit(self, data: TrainingData) -> None:
        source, target = data.bitext.source, data.bitext.target

        def loss(epoch: TrainingData, rows: np.ndarray) -> Tensor:
            sentences = padded(epoch.bitext.source, rows, self.source_words, data.device)
            sentences = with_unknowns(sentences, source.counts)
            words = padded(epoch.bitext.target, rows, self.target_words, data.device)
            return -self(
                HypothesisBatch(sentences, torch.arange(len(rows), device=data.device), words)
            ).mean()

        with self.learning():
            self.schedule.train(self, loss, data)
        self.rare_words.count(target.counts)

    def start(self, batch: HypothesisBatch) -> _State:
        real = batch.sentences != 0  # [m, source]
        source = self.encoder(capped(batch.sentences, self.source_words))  # [m, source, 3d]
        mean = (source * real[..., None]).sum(1) / real.sum(1, keepdim=True)  # [m, 3d]
        first = self.bridge(mean).tanh()  # [m, 2d]
        return _State(source, self.keys(source), real, first, first)

    def step(self, state: _State, previous: Tensor) -> tuple[Tensor, _State]:
        attended, state = self._read(state, previous[:, None])
        return word_log_probabilities(self.output, self.combine(attended[:, 0]).tanh()), state

    def shares(self, words: Tensor) -> Tensor:
        return self.rare_words(words)

    def forward(self, hypotheses: HypothesisBatch) -> Tensor:
        state = self.reorder(self.start(hypotheses), hypotheses.sentence_ids)
        words = capped(hypotheses.words, self.target_words)
        attended, _ = self._read(state, functional.pad(words, (1, 0)))  # [n, target, 5d]
        scored = functional.pad(words != 0, (1, 0), value=True)  # each word, and then the end
        hidden = self.combine(attended[scored]).tanh()  # [words, d]
        following = functional.pad(words, (0, 1))[scored]
        log_p = self.output(self.dropout(hidden), following).output  # [words]
        per_word = log_p.new_zeros(scored.shape).masked_scatter(scored, log_p)  # [n, target]
        return per_word.sum(1) + self.shares(hypotheses.words).sum(1)

    def _read(self, state: _State, previous: Tensor) -> tuple[Tensor, _State]:
        """After each of `previous`, [n, target], the decoder's output beside its context."""
        inputs = self.dropout(self.embedding(previous))  # [n, target, d]
        queries, (hidden, cell) = self.decoder(inputs, (state.hidden[None], state.cell[None]))
        # Global attention with the "general" score of Luong et al. The scaling is milder than a
        # Transformer's square root.
        scores = queries @ state.keys.mT / queries.shape[-1] ** 0.25  # [n, target, source]
        weights = scores.masked_fill(~state.real[:, None], -torch.inf).softmax(-1)
        attended = torch.cat([queries, weights @ state.source], -1)
        return attended, state._replace(hidden=hidden[0], cell=cell[0])
