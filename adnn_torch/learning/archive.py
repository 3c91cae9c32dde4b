"""The index of the learned pairs, and the choice of those that bear on a sentence.

It only ever grows at its end. A reader says how many pairs it sees, and so needs no lock while
more are added.
"""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections import defaultdict
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from adnn_torch.base.ragged import Ragged, gather_rows, ranks_within
from adnn_torch.grammar.index import SOURCE_RECORD, TARGET_RECORD, link_records
from adnn_torch.learning.pairs import Pairs
from adnn_torch.text.vocabulary import NULL

_NEVER = np.iinfo(np.int32).max
_LATEST = 64  # pairs with each n-gram of a sentence are looked at
_BEST, _BEST_PER_NGRAM, _MOST_NEIGHBOURS = 10, 2, 60
_BIGRAM_WEIGHT = 0.35  # times the sum of its words' weights
_HALF_LIFE = 30  # pairs, after which recency is a half
_LEAST_WEIGHT, _RECENT_BONUS = 0.003, 2.0


class Neighbours(NamedTuple):
    """The pairs that bear on a sentence, oldest first."""

    pairs: np.ndarray
    similarities: np.ndarray  # to the sentence, from 0 to 1
    ages: np.ndarray  # how many pairs have been learned since each


class Excerpt(NamedTuple):
    """Some pairs as the arrays of a corpus index: runs with NULL around each sentence."""

    words: np.ndarray
    source: np.ndarray
    target: np.ndarray
    owners: np.ndarray  # for each of `words`: its pair's place among those that were asked for


class _Growing:
    """An array with room at its end. What a reader has taken of `values` stays valid."""

    def __init__(self, dtype: DTypeLike, zeros: int = 0) -> None:
        self.values = self._room = np.zeros(zeros, dtype)

    def extend(self, more: np.ndarray) -> None:
        size = len(self.values) + len(more)
        if size > len(self._room):
            self._room = np.resize(self.values, 2 * size)
        self._room[len(self.values) : size] = more
        self.values = self._room[:size]

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {"values": self.values, "_room": self.values}


class Archive:
    """`counts` are those of the model's source words, by which a rare word weighs more."""

    def __init__(self, counts: np.ndarray, max_span: int) -> None:
        self._rarities = np.log((counts.sum() + 1000) / np.append(counts + 1, 1))
        self._max_span = max_span
        self._words, self._masses = _Growing(np.int32), _Growing(np.float64)
        # Each sentence's records follow a separator, and their links count from the pair's own.
        self._source, self._target = _Growing(SOURCE_RECORD), _Growing(TARGET_RECORD)
        self._source_offsets, self._target_offsets = (
            _Growing(np.int64, 1),
            _Growing(np.int64, 1),
        )
        self._successors = _Growing(np.int32)  # the next pair with each one's source
        self._by_ngram: defaultdict[int, array[int]] = defaultdict(partial(array, "i"))
        self._by_text: dict[str, list[tuple[int, str]]] = {}

    def add(self, pairs: Pairs) -> None:
        first = len(self._masses.values)
        (words, starts), (targets, target_starts) = pairs.source.joined(), pairs.target.joined()
        f, e = (pairs.links.values + np.stack([starts, target_starts], 1)[pairs.links.rows]).T
        source, target = link_records(words, targets, f, e, self._max_span)
        source["lexical"][words != NULL] = pairs.source_lexical
        target["lexical"][targets != NULL] = pairs.target_lexical
        source, target = source[:-1], target[:-1]
        _shift(
            source,
            target,
            pairs.source.lengths + 1,
            pairs.target.lengths + 1,
            1 - starts,
            1 - target_starts,
        )
        self._words.extend(words[:-1])
        self._source.extend(source)
        self._target.extend(target)
        for offsets, side in (
            (self._source_offsets, pairs.source),
            (self._target_offsets, pairs.target),
        ):
            offsets.extend(offsets.values[-1] + np.cumsum(side.lengths + 1))
        self._successors.extend(np.full(len(pairs), _NEVER))

        masses = np.empty(len(pairs))
        for n, (sentence, (key, translation)) in enumerate(
            zip(pairs.source, pairs.texts, strict=True)
        ):
            ngrams = self._ngrams(sentence)
            masses[n] = sum(ngrams.values())
            for ngram in ngrams:
                self._by_ngram[ngram].append(first + n)
            if earlier := self._by_text.setdefault(key, []):
                self._successors.values[earlier[-1][0]] = first + n
            earlier.append((first + n, translation))
        self._masses.extend(masses)

    def latest(self, key: str, seen: int) -> tuple[int, str] | None:
        """The last of the first `seen` pairs that has this source, and its translation."""
        return next((found for found in self._by_text.get(key, [])[::-1] if found[0] < seen), None)

    def neighbours(self, sentence: np.ndarray, seen: int, without: int = -1) -> Neighbours:
        """Among the first `seen` pairs, the most alike, and the best few with each n-gram.

        Likeness is the cosine between sets of words and bigrams. Only the latest pairs with each
        are looked at, so the time does not grow with the archive.
        """
        ngrams, rows = self._ngrams(sentence), []
        for ngram in ngrams:
            stop = bisect_left(pairs := self._by_ngram.get(ngram, array("i")), seen)
            rows.append(pairs[max(stop - _LATEST, 0) : stop])
        found = np.frombuffer(b"".join(rows), np.int32)
        owners = np.repeat(np.arange(len(rows)), [*map(len, rows)])
        counts = (self._successors.values[found] >= seen) & (found != without)
        (distinct, places), owners = np.unique(found[counts], return_inverse=True), owners[counts]
        weights = np.fromiter(ngrams.values(), float)
        shared = np.bincount(places, weights[owners])
        alike = shared / np.sqrt(weights.sum() * self._masses.values[distinct])
        all_found = Neighbours(distinct, alike, seen - 1 - distinct)
        priorities = weights_of(all_found)
        ranked = np.argsort(-priorities, kind="stable")
        is_wanted = np.zeros(len(distinct), bool)
        is_wanted[ranked[:_BEST]] = True
        is_wanted[places[ranks_within(owners, priorities[places]) < _BEST_PER_NGRAM]] = True
        chosen = np.sort(ranked[is_wanted[ranked]][:_MOST_NEIGHBOURS])
        return Neighbours(*(column[chosen] for column in all_found))

    def excerpt(self, pairs: np.ndarray) -> Excerpt:
        sources = Ragged(*gather_rows(self._source_offsets.values, pairs))
        targets = Ragged(*gather_rows(self._target_offsets.values, pairs))
        # The archive begins with a separator, which also ends each run.
        source = self._source.values.take(np.append(sources.values, 0))
        target = self._target.values.take(np.append(targets.values, 0))
        _shift(
            source[:-1],
            target[:-1],
            sources.lengths,
            targets.lengths,
            sources.offsets[:-1],
            targets.offsets[:-1],
        )
        words = self._words.values[np.append(sources.values, 0)]
        return Excerpt(words, source, target, np.append(sources.rows, 0))

    def _ngrams(self, sentence: np.ndarray) -> dict[int, float]:
        """A sentence's distinct words and bigrams, with their weights."""
        words = list(
            zip(sentence.tolist(), self._rarities.take(sentence, mode="clip").tolist(), strict=True)
        )
        return dict(words) | {
            a << 32 | b: _BIGRAM_WEIGHT * (x + y) for (a, x), (b, y) in pairwise(words)
        }


def recency_of(neighbours: Neighbours) -> np.ndarray:
    """1 for the latest pair, and less for each one before it."""
    return 1 / (1 + neighbours.ages / _HALF_LIFE)


def weights_of(neighbours: Neighbours) -> np.ndarray:
    """How much each pair counts. The same sentence, learned long ago, counts about once."""
    alike = _LEAST_WEIGHT + neighbours.similarities**2
    return alike * (1 + _RECENT_BONUS * recency_of(neighbours))


def _shift(
    source: np.ndarray,
    target: np.ndarray,
    source_lengths: np.ndarray,
    target_lengths: np.ndarray,
    source_shifts: np.ndarray,
    target_shifts: np.ndarray,
) -> None:
    """Move the positions that records link to, by so much for each pair."""
    shifts = np.repeat(target_shifts, source_lengths) * (source["last"] >= 0)
    source["first"] += shifts
    source["last"] += shifts
    target["first"] += np.repeat(source_shifts, target_lengths) * (target["links"] > 0)
