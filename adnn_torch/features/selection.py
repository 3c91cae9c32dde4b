"""A rule-selection model: word choice and reordering, judged where the rule's words stand."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.data.vocabulary import Vocabulary
from adnn_torch.features.base import RuleFeature, Sizes, TrainingData
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.corpus_training import Schedule, padded, with_unknowns
from adnn_torch.features.embedding import capped
from adnn_torch.features.word_events import MAX_FERTILITY, WordEvents, word_events
from adnn_torch.nn.sentence_encoders import RecurrentEncoder, word_softmax
from adnn_torch.ragged import gather_rows, offsets_of, row_ids

_INSERTED_WORDS = 100
_ORDER_RANK = 32


class RuleSelection(RuleFeature):
    """Log-probabilities of a rule's `WordEvents`, each given its source word's state in context."""

    sees_sentence = True
    width = 4

    def __init__(
        self,
        sizes: Sizes,
        dimension: int = 128,
        dropout: float = 0.2,
        source_vocabulary: int = 20_000,
        target_vocabulary: int = 6000,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.source_words = min(sizes.source_words, source_vocabulary)
        self.outcomes = (
            min(sizes.target_words, target_vocabulary),
            MAX_FERTILITY + 1,
            _INSERTED_WORDS,
        )
        self.schedule = Schedule(**(training or {}))
        self.encoder = RecurrentEncoder(self.source_words, dimension, dropout)
        self.hidden = nn.Sequential(nn.Linear(self.encoder.width, dimension), nn.Tanh())
        self.translation = word_softmax(dimension, self.outcomes[0])
        self.fertility = nn.Linear(dimension, self.outcomes[1])
        self.insertion = nn.Linear(dimension, self.outcomes[2])
        self.order = nn.Linear(self.encoder.width, 2 * _ORDER_RANK)
        self.requires_grad_(False)

    def names(self, source: Vocabulary, target: Vocabulary) -> list[str]:
        return ["translation", "fertility", "insertion", "order"]

    def _swap_logits(self, states: Tensor) -> Tensor:
        """[sentences, left word, right word]"""
        left, right = self.order(states).chunk(2, -1)
        return left @ right.mT / _ORDER_RANK**0.5

    def fit(self, data: TrainingData) -> None:
        source, target = data.bitext.source, data.bitext.target

        def loss(rows: np.ndarray) -> Tensor:
            sentences = padded(source, rows, self.source_words, data.device)
            targets, links = target.sentences.take(rows), data.alignment.take(rows)
            f = links.rows * sentences.shape[1] + links.values[:, 0]
            events = word_events(
                sentences.cpu().numpy(),
                targets,
                f,
                targets.offsets[links.rows] + links.values[:, 1],
            )
            return self._loss(self.encoder(with_unknowns(sentences, source)), events) / len(rows)

        self.schedule.run(self, loss, data)

    def _loss(self, states: Tensor, events: WordEvents) -> Tensor:
        hidden, length = self.hidden(states).flatten(0, 1), states.shape[1]
        left, right = events.neighbours.T
        pairs, swapped = (
            torch.as_tensor(a, device=states.device)
            for a in (left * length + right % length, events.swapped)
        )
        logits = self._swap_logits(states).flatten().index_select(0, pairs)
        loss = functional.binary_cross_entropy_with_logits(logits, swapped.float(), reduction="sum")
        for head, size, found in zip(
            (self.translation, self.fertility, self.insertion),
            self.outcomes,
            events[:3],
            strict=True,
        ):
            source, outcome, share = (
                torch.as_tensor(array, device=states.device) for array in found
            )
            inputs, outcome = hidden.index_select(0, source), capped(outcome.long(), size)
            if head is self.translation:
                loss = loss - head(inputs, outcome).output @ share if len(share) else loss
            else:
                loss = (
                    loss + functional.cross_entropy(head(inputs), outcome, reduction="none") @ share
                )
        return loss

    def forward(self, rules: RuleBatch) -> Tensor:
        # Events are found once per distinct rule, and looked up at each of its sites.
        distinct, places = rules.distinct(with_sites=False)
        events, symbols = _events_of(distinct), distinct.source_array.shape[1]
        positions, sentence_ids = (
            rules.table.sites.positions[rules.sites].ravel(),
            rules.sentence_ids.cpu().numpy(),
        )

        def at_sites(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """For every event of every candidate: which event, and which candidate."""
            found, offsets = gather_rows(
                offsets_of(np.bincount(sources // symbols, minlength=len(distinct))), places
            )
            return found, row_ids(offsets)

        states, real = (
            self.encoder(capped(rules.sentences, self.source_words)),
            rules.sentences != 0,
        )
        hidden = self.hidden(states[real])
        first_token = offsets_of(real.sum(1).cpu().numpy())[sentence_ids]
        tables = (
            self.translation.log_prob(hidden),
            self.fertility(hidden).log_softmax(1),
            self.insertion(hidden).log_softmax(1),
        )
        values = hidden.new_zeros(self.width, len(rules))
        for total, table, (source, outcome, share) in zip(values, tables, events[:3], strict=False):
            event, candidate = at_sites(source)
            token = (
                first_token[candidate] + positions[candidate * symbols + (source % symbols)[event]]
            )
            cells = (
                rules.tensor(token) * table.shape[1]
                + capped(rules.tensor(outcome), table.shape[1])[event]
            )
            total.index_add_(
                0, rules.tensor(candidate), table.take(cells) * rules.tensor(share[event])
            )

        # Only swaps are scored: the odds against monotone order, which is what glue gives.
        swaps = events.neighbours[events.swapped]
        event, candidate = at_sites(swaps[:, 0])
        left, right = (candidate[:, None] * symbols + swaps[event] % symbols).T
        left = np.where(positions[left] >= 0, positions[left], positions[left + 1] - 1)
        right = np.where(positions[right] >= 0, positions[right], positions[right - 1] + 1)
        pairs = [rules.tensor(a).long() for a in (sentence_ids[candidate], left, right)]
        values[3].index_add_(0, rules.tensor(candidate), self._swap_logits(states)[tuple(pairs)])
        return values.T


def _events_of(rules: RuleBatch) -> WordEvents:
    sources, targets, masks = rules.source_array, rules.target_rows, rules.link_rows.values
    e, column = np.nonzero(masks[:, None] >> np.arange(sources.shape[1], dtype=np.uint16) & 1)
    f = targets.rows[e] * sources.shape[1] + column
    order = np.argsort(f, kind="stable")
    return word_events(sources, targets, f[order], e[order])
