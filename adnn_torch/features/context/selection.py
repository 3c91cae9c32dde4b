"""A rule-selection model: word choice and reordering, judged where the rule's words stand."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.base.devices import mixed_precision
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch, capped
from adnn_torch.features.context.word_events import (
    MAX_FERTILITY,
    PlacedEvents,
    WordEvents,
    word_events,
)
from adnn_torch.features.likelihood import Schedule
from adnn_torch.features.rare_words import RareWords, padded, with_unknowns
from adnn_torch.nn.layers import RecurrentEncoder
from adnn_torch.nn.softmax import word_log_probabilities, word_softmax
from adnn_torch.text.vocabulary import Vocabulary

_INSERTED_WORDS = 100
_ORDER_RANK = 32
_TRAINING = {
    "epochs": None,
    "usual_epochs": 3,
    "batch_words": 1400,
    "rate": 0.007,
    "matrix_pace": 0.85,
}


class WordEventModel(RuleFeature):
    """Log-probabilities of a rule's `WordEvents`, each given its source word's state in context.

    A subclass supplies the states, of `state_width` values each, for training and for decoding.
    """

    sees_sentence = True
    refitted_per_fold = True
    width = 4

    def __init__(
        self, state_width: int, dimension: int, target_words: int, schedule: Schedule
    ) -> None:
        super().__init__()
        self.target_words, self.schedule = target_words, schedule
        self.hidden = nn.Sequential(nn.Linear(state_width, dimension), nn.Tanh())
        self.translation = word_softmax(dimension, target_words)
        self.fertility = nn.Linear(dimension, MAX_FERTILITY + 1)
        self.insertion = nn.Linear(dimension, _INSERTED_WORDS)
        self.order = nn.Linear(state_width, 2 * _ORDER_RANK)
        self.rare_translations = RareWords(target_words)
        self.rare_insertions = RareWords(_INSERTED_WORDS)

    def training_states(self, data: TrainingData, rows: np.ndarray) -> Tensor:
        """[rows, longest, state width], for these source sentences of the corpus."""
        raise NotImplementedError

    def states(self, rules: RuleBatch) -> Tensor:
        """[m, longest, state width], for `rules.sentences`."""
        raise NotImplementedError

    def names(self, source: Vocabulary, target: Vocabulary) -> list[str]:
        return ["translation", "fertility", "insertion", "order"]

    def _swap_logits(self, states: Tensor) -> Tensor:
        """[sentences, left word, right word]"""
        left, right = self.order(states).chunk(2, -1)
        return left @ right.mT / _ORDER_RANK**0.5

    def hidden_matrices(self) -> list[Tensor]:
        return [self.hidden.get_parameter("0.weight"), self.order.weight]

    def fit(self, data: TrainingData) -> None:
        with self.learning():
            self.schedule.train(self, self.loss, data)
        for rare_words in self.rare_translations, self.rare_insertions:
            rare_words.count(data.bitext.target.counts)

    def loss(self, data: TrainingData, rows: np.ndarray) -> Tensor:
        """-ln p(all their events), as a mean over these pairs of the bitext."""
        sentences = data.bitext.source.sentences.take(rows).padded()
        targets, links = data.bitext.target.sentences.take(rows), data.alignment.take(rows)
        f = links.rows * sentences.shape[1] + links.values[:, 0]
        e = targets.offsets[links.rows] + links.values[:, 1]
        events = word_events(sentences, targets, f, e)
        states = self.training_states(data, rows)
        with mixed_precision(data.device, self.training):  # not the events: their number varies
            hidden, swap_logits = self.hidden(states), self._swap_logits(states)
        return self._loss(hidden.float(), swap_logits.float(), events) / len(rows)

    def _loss(self, hidden: Tensor, swap_logits: Tensor, events: WordEvents) -> Tensor:
        tensor = partial(torch.as_tensor, device=hidden.device)
        hidden, length = hidden.flatten(0, 1), hidden.shape[1]
        left, right = events.neighbours.T
        pairs, swapped = tensor(left * length + right % length), tensor(events.swapped).float()
        logits = swap_logits.flatten().index_select(0, pairs)
        loss = functional.binary_cross_entropy_with_logits(logits, swapped, reduction="sum")

        source, word, share = map(tensor, events.translations)
        if len(source):
            word = capped(word.long(), self.target_words)
            loss = loss - self.translation(hidden.index_select(0, source), word).output @ share
        for head, found in (
            (self.fertility, events.fertilities),
            (self.insertion, events.insertions),
        ):
            source, outcome, share = map(tensor, found)
            logits = head(hidden.index_select(0, source))
            outcome = capped(outcome.long(), head.out_features)
            loss = loss + functional.cross_entropy(logits, outcome, reduction="none") @ share
        return loss

    def forward(self, rules: RuleBatch) -> Tensor:
        placed = PlacedEvents(rules)
        states = self.states(rules)
        hidden, events = self.hidden(states[rules.sentences != 0]), placed.events
        translations = word_log_probabilities(self.translation, hidden)  # [tokens, words]
        insertions = self.insertion(hidden).log_softmax(1)
        values = [
            placed.total(events.translations, translations, self.rare_translations),
            placed.total(events.fertilities, self.fertility(hidden).log_softmax(1)),
            placed.total(events.insertions, insertions, self.rare_insertions),
            placed.total_of_swaps(self._swap_logits(states)),
        ]
        return torch.stack(values, 1)


class RuleSelection(WordEventModel):
    """The states are those of a bidirectional LSTM that is trained with the rest."""

    def __init__(
        self,
        sizes: Sizes,
        dimension: int = 128,
        dropout: float = 0.1,
        source_vocabulary: int = 20_000,
        target_vocabulary: int = 6000,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        """Each side's vocabulary is capped at so many ids, and `training` sets the `Schedule`."""
        source_words = min(sizes.source_words, source_vocabulary)
        encoder = RecurrentEncoder(source_words, dimension, dropout)
        target_words = min(sizes.target_words, target_vocabulary)
        schedule = Schedule.of(training, **_TRAINING)
        super().__init__(encoder.width, dimension, target_words, schedule)
        self.source_words, self.encoder = source_words, encoder
        self.requires_grad_(False)

    def hidden_matrices(self) -> list[Tensor]:
        return [*super().hidden_matrices(), *self.encoder.matrices()]

    def training_states(self, data: TrainingData, rows: np.ndarray) -> Tensor:
        source = data.bitext.source
        sentences = padded(source, rows, self.source_words, data.device)
        if self.training:
            sentences = with_unknowns(sentences, source.counts)
        with mixed_precision(data.device, self.training):
            return self.encoder(sentences)

    def states(self, rules: RuleBatch) -> Tensor:
        return self.encoder(capped(rules.sentences, self.source_words))
