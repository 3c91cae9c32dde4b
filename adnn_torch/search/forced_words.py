"""Word features in forced decoding, where every word's history is known from the start."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.nn import functional

from adnn_torch.base.ragged import Ragged
from adnn_torch.features.batch import known_only
from adnn_torch.features.words.affiliation import UNLINKED, middle_links
from adnn_torch.features.words.tables import source_side
from adnn_torch.grammar.table import RuleTable
from adnn_torch.text.vocabulary import X1, X2, is_word

if TYPE_CHECKING:
    from adnn_torch.search.additive import AdditiveModel


class ForcedWords:
    """The weighted scores of the words of `target`, which translates the table's one sentence.

    `jumps` is [1 + source, source]: from the start or one affiliation, to the next.
    """

    @torch.no_grad()
    def __init__(self, model: AdditiveModel, table: RuleTable, target: np.ndarray) -> None:
        self._table, length = table, len(table.sentences.values)
        self._scores = np.zeros((len(target) + 1, length))  # by affiliation
        self.jumps = np.zeros((1 + length, length))
        words = torch.as_tensor(known_only(target, table.target_vocabulary), device=model.device)
        for _, feature, weight in model.word_blocks():
            rows, jumps = source_side(feature, table)
            if feature.placement:
                self.jumps += weight.item() * jumps.reshape(self.jumps.shape)
            sources = torch.as_tensor(rows[:, : feature.hidden], device=model.device)
            padded = functional.pad(words.long(), (feature.history, 1))
            for place, ngram in enumerate(padded.unfold(0, feature.history + 1, 1).flip(1)):
                scores = weight * feature.word_scores(sources, ngram[1:], ngram[:1])
                self._scores[place] += scores.cpu().numpy()

    @property
    def sentence_end(self) -> float:
        """The score of </s>, without the jump to it."""
        return float(self._scores[-1, -1])

    def of_rules(
        self, rules: np.ndarray, sites: np.ndarray, ends: np.ndarray, children: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What each rule adds to its children's scores, [n], and its edges, [n, 2].

        A translation's edges are its first and last words' affiliations, or UNLINKED if it has no
        word. Each rule's stops at `ends`. `children` is [2, n, 3]: for X1 and X2, where the
        translation begins, and its edges.
        """
        symbols, links = self._symbols(rules, sites)
        position, place = self._table.sites.positions[sites].max(1), ends
        total, (first, last) = np.zeros(len(rules)), np.full((2, len(rules)), UNLINKED)
        for symbol, link in zip(symbols.T[::-1], links.T[::-1], strict=True):
            position = np.where(first == UNLINKED, position, first)
            own, position = is_word(symbol), np.where(link == UNLINKED, position, link)
            word = np.where(own, position, UNLINKED)
            part = np.stack([place - own, word, word], 1)  # in the form of a child
            gaps = [symbol[:, None] == X1, symbol[:, None] == X2]
            place, left, right = np.select(gaps, list(children), part).T
            total += own * self._scores[place, position]
            total += (right != UNLINKED) * (first != UNLINKED) * self.jumps[right + 1, first]
            first = np.where(left == UNLINKED, first, left)
            last = np.where(last == UNLINKED, right, last)
        return total, np.stack([first, last], 1)

    def _symbols(self, rules: np.ndarray, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[n, longest] each: the target sides, and the position of each word's middle link."""
        targets, positions = self._table.rules.targets, self._table.sites.positions[sites]
        masks = Ragged(self._table.rules.links, targets.offsets).take(rules).padded()
        linked = masks[..., None] >> np.arange(positions.shape[1], dtype=np.uint16) & 1
        middle = middle_links(torch.as_tensor(linked.astype(bool))).numpy()
        found = np.where(middle == UNLINKED, UNLINKED, np.take_along_axis(positions, middle, 1))
        return targets.take(rules).padded(), found
