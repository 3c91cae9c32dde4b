"""BLEU statistics of whole k-best lists. They equal those of sacreBLEU."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged, offsets_of
from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.restoring import ScoredWords
from adnn_torch.search.bleu import LENGTH, MATCHES, REFERENCE_LENGTH, TOTALS
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import Vocabulary


class Quality(NamedTuple):
    """A corpus' BLEU, and the length of its translations over that of its references."""

    bleu: float  # 0 to 100
    length_ratio: float


class References:
    """The references of `held_out`, in the ids of the hypotheses' `vocabulary`.

    If the `target` tokeniser marks spacing, n-grams are counted in the text that it restores.
    """

    def __init__(
        self, held_out: HeldOut, vocabulary: Vocabulary, target: Tokenizer | None = None
    ) -> None:
        # A blank is no reference, unless the sentence has no other.
        rows = [[words for words in row if words] or row for row in held_out.references]
        sentences = [words for row in rows for words in row]
        self._vocabulary = vocabulary
        self._scored = ScoredWords(target) if target and target.marks_spacing else None
        if self._scored:
            spellings = vocabulary.extended(sentences)
            self._words = self._scored(spellings.encode(sentences), spellings)
        else:
            self._words = vocabulary.encode(sentences)
        self._offsets = offsets_of([len(row) for row in rows])

    def statistics(self, hypotheses: Ragged, offsets: np.ndarray) -> np.ndarray:
        """[hypotheses, 10]; `offsets` groups the hypotheses by sentence."""
        if self._scored:
            hypotheses = self._scored(hypotheses, self._vocabulary)
        references = self._words.values, self._words.offsets, self._offsets
        return _core.bleu_statistics(hypotheses.values, hypotheses.offsets, offsets, *references)


def quality(statistics: np.ndarray) -> Quality:
    """The quality of a corpus, from the [sentences, 10] statistics of its translations."""
    total = statistics.sum(0).tolist()
    score = BLEU.compute_bleu(
        total[MATCHES], total[TOTALS], total[LENGTH], total[REFERENCE_LENGTH], "exp"
    )
    return Quality(score.score, total[LENGTH] / max(total[REFERENCE_LENGTH], 1))
