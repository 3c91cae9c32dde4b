"""BLEU statistics of whole k-best lists. They equal sacreBLEU's, which computes the final score.

A row is: length, reference length, four counts of matching n-grams, four of all n-grams.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU

from adnn_torch import _core
from adnn_torch.data.bitext import HeldOut
from adnn_torch.data.vocabulary import Vocabulary
from adnn_torch.ragged import Ragged, offsets_of

LENGTH, REFERENCE_LENGTH, MATCHES, TOTALS = 0, 1, slice(2, 6), slice(6, 10)


class Quality(NamedTuple):
    bleu: float  # 0 to 100
    length_ratio: float


class References:
    """A held-out set's references, in the ids of the hypotheses that they will judge."""

    def __init__(self, held_out: HeldOut, vocabulary: Vocabulary) -> None:
        self._words = vocabulary.encode([words for row in held_out.references for words in row])
        self._offsets = offsets_of([len(row) for row in held_out.references])

    def statistics(self, hypotheses: Ragged, offsets: np.ndarray) -> np.ndarray:
        """[hypotheses, 10]; `offsets` groups the hypotheses by sentence."""
        references = self._words.values, self._words.offsets, self._offsets
        return _core.bleu_statistics(hypotheses.values, hypotheses.offsets, offsets, *references)


def quality(statistics: np.ndarray) -> Quality:
    """Of the corpus that has these rows."""
    total = statistics.sum(0).tolist()
    score = BLEU.compute_bleu(
        total[MATCHES], total[TOTALS], total[LENGTH], total[REFERENCE_LENGTH], "exp"
    )
    return Quality(score.score, total[LENGTH] / max(total[REFERENCE_LENGTH], 1))


def bleu_of_sums(sums: np.ndarray) -> np.ndarray:
    """Unsmoothed BLEU, 0 to 1, of each row."""
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = (sums[..., MATCHES] / sums[..., TOTALS]).prod(-1) ** 0.25
        brevity = np.exp(np.minimum(0, 1 - sums[..., REFERENCE_LENGTH] / sums[..., LENGTH]))
    return np.nan_to_num(precision * brevity)


def sentence_bleu(statistics: np.ndarray) -> np.ndarray:
    """BLEU+1 of each row, 0 to 1.

    Adding one to the counts flatters short output, so the reference is made one word longer too
    (Nakov, Guzman and Vogel 2012).
    """
    return bleu_of_sums(statistics + np.array([0, 1, 0, 1, 1, 1, 0, 1, 1, 1], np.float32))
