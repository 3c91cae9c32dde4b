"""The second pass over k-best lists: rescoring, and minimum Bayes risk decoding."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from adnn_torch.base.ragged import Ragged, row_ids
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.bleu import LENGTH, MATCHES, REFERENCE_LENGTH, TOTALS, sentence_bleu
from adnn_torch.search.derivation import word_links
from adnn_torch.search.first_pass import Request, SearchResult
from adnn_torch.search.kbest import KBest
from adnn_torch.second_pass.base import SecondPass
from adnn_torch.second_pass.settings import RerankerSettings


class Reranker(SecondPass):
    """It weights the dense features, each added feature's total, and each scorer's values.

    With a `sharpness`, it ranks hypotheses by their expected BLEU under those scores.
    """

    kind = "reranker"
    settings: RerankerSettings

    def _own_weights(self, tuned: Mapping[str, float]) -> dict[str, float]:
        return _completed(tuned, self.model.total_weights)

    def needs(self, table: RuleTable, request: Request) -> Request:
        return replace(request, k=max(request.k, self.settings.k), distinct=True)

    def decode(self, table: RuleTable, searched: SearchResult | None, k: int) -> KBest:
        assert searched
        kbest = self.rescored(searched.kbest)
        weights = _completed(self.weights, self.model.weights_for(table))
        weights |= {name: self.weights[name] for name in kbest.features}
        scores = self.values(kbest) @ np.array(list(weights.values()))
        if self.sharpness is not None:
            scores = consensus_bleu(kbest, scores, [self.sharpness])[0]
        return replace(kbest, scores=scores).top(k)

    def rescored(self, kbest: KBest) -> KBest:
        """The lists with each scorer's values as their `features`."""
        translations = kbest.table, row_ids(kbest.offsets), kbest.words, partial(word_links, kbest)
        features: dict[str, np.ndarray] = {}
        for name in self.scorers:
            features |= zip(self.names_of(name), self.rescore(name, *translations).T, strict=True)
        return replace(kbest, features=features)

    def values(self, rescored: KBest) -> np.ndarray:
        """[hypotheses, weights]: the first pass's totals, and then the scorers' values."""
        return np.column_stack([self.model.totals(rescored), *rescored.features.values()])

    def follow_first_pass(self) -> None:
        """Take over the first pass's new weights, at the scale of the old ones."""
        new = self.model.total_weights
        scale = _scale(self.weights, new)
        of_scorers = {name: weight for name, weight in self.weights.items() if name not in new}
        self.weights = {name: scale * weight for name, weight in new.items()} | of_scorers


def _completed(own: Mapping[str, float], first_pass: Mapping[str, float]) -> dict[str, float]:
    """A weight for each of the `first_pass`. One that `own` lacks is that pass's, to scale."""
    scale = _scale(own, first_pass)
    return {name: own.get(name, scale * weight) for name, weight in first_pass.items()}


def _scale(own: Mapping[str, float], first_pass: Mapping[str, float]) -> float:
    """How many times larger the reranker's weights are, among those that both passes have."""
    shared = [name for name in first_pass if name in own]
    ours, theirs = (math.hypot(*(w[name] for name in shared)) for w in (own, first_pass))
    return ours / theirs if theirs else 1.0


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
