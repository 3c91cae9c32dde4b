"""Word features in forced decoding, where every word's history is known from the start."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from adnn_torch.data.vocabulary import X1, X2, is_word
from adnn_torch.decoding.model import AdditiveModel
from adnn_torch.features.batch import known_only
from adnn_torch.features.words.affiliation import UNLINKED, middle_links
from adnn_torch.features.words.tables import source_rows
from adnn_torch.grammar.table import RuleTable
from adnn_torch.ragged import Ragged


class ForcedWords:
    """The weighted scores of the words of `target`, which translates the table's one sentence."""

    @torch.no_grad()
    def __init__(self, model: AdditiveModel, table: RuleTable, target: np.ndarray) -> None:
        self._table = table
        self._scores = np.zeros((len(target) + 1, len(table.sentences.values)))  # by affiliation
        words = torch.as_tensor(known_only(target, table.target_vocabulary), device=model.device)
        for _, feature, weight in model.word_blocks():
            rows = source_rows(feature, table)[:, : feature.hidden]
            sources = torch.as_tensor(rows, device=model.device)
            padded = functional.pad(words.long(), (feature.history, 1))
            for place, ngram in enumerate(padded.unfold(0, feature.history + 1, 1).flip(1)):
                scores = weight * feature.word_scores(sources, ngram[1:], ngram[:1])
                self._scores[place] += scores.cpu().numpy()

    @property
    def sentence_end(self) -> float:
        """The score of </s>, which an empty line lacks."""
        return float(self._scores[-1, -1:].sum())

    def of_rules(
        self, rules: np.ndarray, sites: np.ndarray, ends: np.ndarray, children: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """[n] each: the score of each rule's own words, and its first word's affiliation.

        Its translation stops at `ends`. `children` is [2, n, 2]: for X1 and X2, where the
        translation begins, and its first word's affiliation, or UNLINKED if it has no word.
        """
        symbols, positions = self._symbols(rules, sites)
        position, place = self._table.sites.positions[sites].max(1), ends
        total, first = np.zeros(len(rules)), np.full(len(rules), UNLINKED)
        for symbol, linked in zip(symbols.T[::-1], positions.T[::-1], strict=True):
            own = is_word(symbol)
            place = place - own
            for gap, child in zip((symbol == X1, symbol == X2), children, strict=True):
                place = np.where(gap, child[:, 0], place)
                linked = np.where(gap, child[:, 1], linked)
            position = np.where(linked == UNLINKED, position, linked)
            first = np.where(own | (linked != UNLINKED), position, first)
            total += own * self._scores[place, position]
        return total, first

    def _symbols(self, rules: np.ndarray, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[n, longest] each: the target sides, and the position of each word's middle link."""
        targets, positions = self._table.rules.targets, self._table.sites.positions[sites]
        masks = Ragged(self._table.rules.links, targets.offsets).take(rules).padded()
        linked = masks[..., None] >> np.arange(positions.shape[1], dtype=np.uint16) & 1
        middle = middle_links(torch.as_tensor(linked.astype(bool))).numpy()
        found = np.where(middle == UNLINKED, UNLINKED, np.take_along_axis(positions, middle, 1))
        return targets.take(rules).padded(), found
