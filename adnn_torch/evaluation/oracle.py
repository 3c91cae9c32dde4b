"""The best corpus BLEU that a choice from k-best lists could reach."""

from __future__ import annotations

import numpy as np

from adnn_torch.base.ragged import argmax_rows
from adnn_torch.evaluation.bleu import Quality, quality
from adnn_torch.search.bleu import bleu_of_sums, sentence_bleu

_PASSES = 3


def oracle(statistics: np.ndarray, offsets: np.ndarray) -> Quality:
    """Found greedily, one sentence at a time, so it is a lower bound on the true best.

    `statistics` is [hypotheses, 10], and `offsets` groups its rows by sentence.
    """
    starts = argmax_rows(sentence_bleu(statistics), offsets), offsets[:-1].copy()
    chosen = max(starts, key=lambda choice: quality(statistics[choice]).bleu)
    total = statistics[chosen].sum(0)
    for sentence in np.tile(np.arange(len(chosen)), _PASSES):
        rest = total - statistics[chosen[sentence]]
        rows = statistics[offsets[sentence] : offsets[sentence + 1]]
        bleus = bleu_of_sums(rest + rows)
        if bleus.max() > 0:
            chosen[sentence] = offsets[sentence] + bleus.argmax()
        total = rest + statistics[chosen[sentence]]
    return quality(statistics[chosen])
