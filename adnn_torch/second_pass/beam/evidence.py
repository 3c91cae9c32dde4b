"""The guides that need no network: the forest's n-gram posteriors, and counts of words."""

from __future__ import annotations

import numpy as np

from adnn_torch.base.ragged import Ragged, pair_keys, ranks_within
from adnn_torch.search.ngram_posteriors import ABSENT, NgramPosteriors
from adnn_torch.second_pass.beam.search import END, Candidates, Guide, Prefixes

COUNTS = "words", "new_words"


class ForestGuide(Guide):
    """For each order, the posterior of the n-gram that a word completes (Stahlberg et al. 2017).

    They reward an n-gram every time. Here, as in BLEU, a repetition earns only what the forest
    expects beyond the first occurrence, so the beam gains nothing by going in circles.
    """

    def __init__(
        self, posteriors: NgramPosteriors, sentence_ids: np.ndarray, weights: np.ndarray
    ) -> None:
        """The beam starts with a row for each of `sentence_ids`. No weight may be negative."""
        self.posteriors, self.weights = posteriors, weights
        self._histories = posteriors.start(sentence_ids)  # [prefixes, orders]
        self._used = np.empty((*self._histories.shape, 0), np.int64)  # [prefixes, orders, words]

    def propose(self, prefixes: Prefixes, size: int) -> Candidates:
        words = self.posteriors.orders[0]
        return Candidates.each(Ragged(words.words, words.offsets), self._histories[:, 0])

    def bound(self, candidates: Candidates) -> np.ndarray:
        pairs = zip(self.posteriors.orders, self._completed(candidates).T, strict=True)
        return self.weights @ np.stack([ngrams.posteriors_of(ids) for ngrams, ids in pairs])

    def extend(self, candidates: Candidates) -> np.ndarray:
        completed, used = self._completed(candidates), self._used[candidates.rows]
        repeats = (used == completed[..., None]).sum(2)  # [candidates, orders]
        values = np.zeros(completed.shape)
        for n, ngrams in enumerate(self.posteriors.orders):
            found = np.flatnonzero(completed[:, n] != ABSENT)
            ids, before = completed[found, n], repeats[found, n]
            once = ngrams.posteriors[ids]
            again = np.clip(ngrams.counts[ids] - once - (before - 1), 0, once)
            values[found, n] = np.where(before == 0, once, again)
        self._histories = np.hstack([self._histories[candidates.rows, :1], completed[:, :-1]])
        self._used = np.concatenate([used, completed[..., None]], 2)
        return values

    def keep(self, rows: np.ndarray) -> None:
        self._histories, self._used = self._histories[rows], self._used[rows]

    def _completed(self, candidates: Candidates) -> np.ndarray:
        """[candidates, orders]: the n-grams that end with each word."""
        pairs = zip(self.posteriors.orders, self._histories[candidates.rows].T, strict=True)
        found = np.full((len(self.weights), len(candidates.rows)), ABSENT)
        for ids, (ngrams, histories) in zip(found, pairs, strict=True):
            present = np.flatnonzero(histories != ABSENT)
            ids[present] = ngrams.find(histories[present], candidates.words[present])
        return found.T


def forest_values(
    posteriors: NgramPosteriors, sentence_ids: np.ndarray, words: Ragged
) -> np.ndarray:
    """[translations, orders]: the totals that `ForestGuide` gives whole translations."""
    totals = np.zeros((len(words), len(posteriors.orders)))
    guide, lengths = ForestGuide(posteriors, sentence_ids, np.ones(totals.shape[1])), words.lengths
    going_on = np.arange(len(words))
    for position, column in enumerate(words.padded(lengths.max(initial=0) + 1, END).T):
        rows = np.flatnonzero(lengths[going_on] >= position)
        going_on = going_on[rows]
        totals[going_on] += guide.extend(Candidates(rows, column[going_on]))
    return totals


class CountGuide(Guide):
    """The values of `COUNTS`: all words, and those that the corpus lacks. It proposes copies."""

    def __init__(self, copies: Ragged, known: int, weights: np.ndarray) -> None:
        """`copies` has each sentence's words as target ids. Those from `known` on are new."""
        self.copies, self.known, self.weights = copies, known, weights

    def propose(self, prefixes: Prefixes, size: int) -> Candidates:
        """The source's words, but a new one no more often than the source has it."""
        copies = Candidates.each(self.copies, prefixes.sentence_ids)
        new = np.flatnonzero(copies.words >= self.known)
        rows, places = np.nonzero(prefixes.words >= self.known)
        written = np.sort(pair_keys(rows, prefixes.words[rows, places]))
        keys = pair_keys(*copies.take(new))
        times = np.searchsorted(written, keys, "right") - np.searchsorted(written, keys)
        spent = new[ranks_within(keys, -new) < times]  # the earliest of each word
        return copies.take(np.delete(np.arange(len(copies.rows)), spent))

    def bound(self, candidates: Candidates) -> np.ndarray:
        return self.extend(candidates) @ self.weights

    def extend(self, candidates: Candidates) -> np.ndarray:
        return np.stack([candidates.words != END, candidates.words >= self.known], 1).astype(float)


def count_values(words: Ragged, known: int) -> np.ndarray:
    """[translations, 2]: the totals that `CountGuide` gives whole translations."""
    return np.stack([words.lengths, words.sums((words.values >= known).astype(int))], 1)
