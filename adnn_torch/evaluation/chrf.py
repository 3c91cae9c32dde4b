"""chrF (Popović 2015) and chrF++ (Popović 2017) of whole k-best lists.

A row is the two lengths, in characters other than spaces, and then sacreBLEU's three counts for
each order: the hypothesis' n-grams, the reference's, and the matches.
"""

from __future__ import annotations

import numpy as np
from sacrebleu.metrics import CHRF

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged
from adnn_torch.evaluation.consensus import consensus_counts
from adnn_torch.evaluation.protocol import Metric, Spelling, Translations
from adnn_torch.evaluation.scored_words import ScoredWords


class Chrf(Metric):
    """With a `word_order` of 2 it is chrF++."""

    def __init__(self, word_order: int = 0) -> None:
        self.word_order = word_order
        self.name, self.title = "chrf" + "+" * word_order, "chrF" + "+" * word_order

    def statistics(
        self, hypotheses: Translations, references: Translations, spelling: Spelling
    ) -> np.ndarray:
        scored = self._scored(spelling)
        (ours, offsets), (theirs, their_offsets) = scored(hypotheses), scored(references)
        characters = _characters(scored)
        return _core.chrf_statistics(
            *(ours.values, ours.offsets, offsets),
            *(theirs.values, theirs.offsets, their_offsets),
            *(characters.values, characters.offsets, self.word_order),
        )

    def score(self, sums: np.ndarray) -> np.ndarray:
        return 100 * _precision_and_f(sums)[1]

    def gain(self, sums: np.ndarray) -> np.ndarray:
        """chrF, but no more than its precision.

        Recall counts four times as much as precision, so almost any added word raises chrF. But
        chrF is above its precision only if the output is longer than the references.
        """
        return np.minimum(*_precision_and_f(sums))

    @property
    def core_gain(self) -> str:
        return "chrf"

    def expected_gains(
        self, lists: Translations, posteriors: np.ndarray, spelling: Spelling
    ) -> np.ndarray:
        scored = self._scored(spelling)
        words, offsets = by_words = scored(lists)
        spelled = _characters(scored).take(words.values)
        by_characters = Translations(
            Ragged(spelled.values, spelled.offsets[words.offsets]), offsets
        )
        parts = (by_characters, CHRF.CHAR_ORDER), (by_words, self.word_order)
        counts = [np.stack(consensus_counts(part, posteriors, n), -1) for part, n in parts]
        rows = np.concatenate(counts, -2).reshape(*posteriors.shape, -1)
        return self.gain(np.concatenate([rows[..., :2], rows], -1))

    def _scored(self, spelling: Spelling) -> ScoredWords:
        if self.word_order:
            return ScoredWords(spelling, CHRF()._remove_punctuation, by_spaces=True)
        return ScoredWords(spelling, str.split)


def _characters(scored: ScoredWords) -> Ragged:
    """The code points of each of the words that have been found."""
    return Ragged.from_rows([list(map(ord, word)) for word in scored.words.words])


def _precision_and_f(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Precision and recall are means over the orders that both sides have."""
    own, theirs, matches = (sums[..., column::3] for column in (2, 3, 4))
    counted, factor = (own > 0) & (theirs > 0), CHRF.BETA**2
    precision, recall = (
        (matches / np.where(counted, total, np.inf)).sum(-1) / counted.sum(-1).clip(1)
        for total in (own, theirs)
    )
    return precision, (1 + factor) * precision * recall / (factor * precision + recall).clip(1e-30)
