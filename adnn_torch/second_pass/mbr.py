"""Minimum Bayes risk: each hypothesis' BLEU against the posterior over its k-best list."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from adnn_torch.base.ragged import Ragged
from adnn_torch.search.bleu import LENGTH, MATCHES, REFERENCE_LENGTH, TOTALS, sentence_bleu
from adnn_torch.search.kbest import KBest

_ORDERS = 4


def consensus_bleu(kbest: KBest, scores: np.ndarray, sharpness: Sequence[float]) -> np.ndarray:
    """[sharpness, hypotheses]: BLEU against expected n-gram counts (DeNero et al. 2009).

    The posterior is the softmax of `scores` times each `sharpness`. The time is linear in k.
    """
    gains = np.empty((len(sharpness), len(kbest)), np.float32)
    for rows, words, posterior in _lists(kbest, scores, sharpness):
        statistics = np.empty((*posterior.shape, TOTALS.stop))  # [sharpness, k, 10]
        statistics[..., LENGTH] = words.lengths
        statistics[..., REFERENCE_LENGTH] = (posterior @ words.lengths)[:, None]
        statistics[..., TOTALS] = np.maximum(words.lengths[:, None] - np.arange(_ORDERS), 0)
        for order, counts in enumerate(_ngram_counts(words)):
            own = Ragged(counts.data, counts.indptr)
            for row, expected in zip(statistics, posterior @ counts, strict=True):
                clipped = np.minimum(own.values, expected[counts.indices])
                row[:, MATCHES.start + order] = own.sums(clipped)
        gains[:, rows] = sentence_bleu(statistics)
    return gains


def _lists(
    kbest: KBest, scores: np.ndarray, sharpness: Sequence[float]
) -> Iterator[tuple[slice, Ragged, np.ndarray]]:
    """Each sentence's rows, their words, and their posterior, which is [sharpness, k]."""
    for first, stop in pairwise(kbest.offsets):
        rows = slice(first, stop)
        yield rows, kbest.words.take(rows), softmax(np.outer(sharpness, scores[rows]), 1)


def _ngram_counts(words: Ragged) -> Iterator[csr_array]:
    """For each order, [hypotheses, distinct n-grams]."""
    owners, starts = words.rows, np.arange(len(words.values))
    prefixes = np.zeros(len(starts), np.int64)
    for order in range(_ORDERS):
        fits = starts + order < words.offsets[owners[starts] + 1]
        starts = starts[fits]
        keys = prefixes[fits] << 32 | words.values[starts + order]
        distinct, prefixes = np.unique(keys, return_inverse=True)
        places = owners[starts], prefixes
        yield csr_array((np.ones(len(starts)), places), (len(words), len(distinct)))
