"""N-gram matches with the expected counts of a k-best list (DeNero et al. 2009).

They give minimum Bayes risk decoding in time that is linear in k.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adnn_torch.base.ragged import Ragged
from adnn_torch.evaluation.protocol import Translations


class Counts(NamedTuple):
    """Each is [options, hypotheses, orders]."""

    own: np.ndarray  # a hypothesis' n-grams
    expected: np.ndarray  # the mean of those in its list
    matches: np.ndarray


def consensus_counts(lists: Translations, posteriors: np.ndarray, orders: int) -> Counts:
    """`posteriors` is [options, hypotheses], and sums to one over each list."""
    own, expected, matches = counts = Counts(*np.empty((3, *posteriors.shape, orders)))
    own[:] = np.maximum(lists.words.lengths[:, None] - np.arange(orders), 0)
    for first, stop in pairwise(lists.offsets):
        rows = slice(first, stop)
        expected[:, rows] = posteriors[:, None, rows] @ own[:, rows]
        for order, ngrams in enumerate(_ngram_counts(lists.words.take(rows), orders)):
            of_hypotheses = Ragged(ngrams.data, ngrams.indptr)
            for option, mean in enumerate(posteriors[:, rows] @ ngrams):
                clipped = np.minimum(ngrams.data, mean[ngrams.indices])
                matches[option, rows, order] = of_hypotheses.sums(clipped)
    return counts


def _ngram_counts(words: Ragged, orders: int) -> Iterator[csr_array]:
    """For each order, [hypotheses, distinct n-grams]."""
    owners, starts = words.rows, np.arange(len(words.values))
    prefixes = np.zeros(len(starts), np.int64)
    for order in range(orders):
        fits = starts + order < words.offsets[owners[starts] + 1]
        starts = starts[fits]
        keys = prefixes[fits] << 32 | words.values[starts + order]
        distinct, prefixes = np.unique(keys, return_inverse=True)
        places = owners[starts], prefixes
        yield csr_array((np.ones(len(starts)), places), (len(words), len(distinct)))
