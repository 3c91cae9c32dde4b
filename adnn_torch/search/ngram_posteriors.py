"""The probability that each sentence's translation holds each n-gram, as a trie of arrays.

A beam search keeps a row of histories for each prefix, and looks up all its prefixes at once:

    histories = posteriors.start(sentence_ids)
    while ...:
        rows, orders, words, values = posteriors.following(histories)
        np.add.at(next_word_scores, (rows, words), weights[orders] * values)
        ...
        histories = posteriors.advance(histories[kept_rows], chosen_words)

Words are ids of the table's target vocabulary. NULL is <s> in a history, and </s> as a next word.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adnn_torch.base.ragged import Ragged, gather_rows, joined_offsets, pair_keys, row_ids
from adnn_torch.text.vocabulary import NULL

ABSENT = -1


@dataclass(frozen=True, eq=False)
class Ngrams:
    """The n-grams of one order, grouped by their history and then sorted by their last word.

    A history is an n-gram of the order below. That of a single word is its sentence.
    """

    offsets: np.ndarray  # [histories + 1]
    words: np.ndarray  # [n-grams]: the last
    posteriors: np.ndarray  # [n-grams]: see csrc/forest/ngram_posteriors.h for their exactness
    counts: np.ndarray  # [n-grams]: expected

    @classmethod
    def concatenate(cls, parts: Sequence[Ngrams]) -> Ngrams:
        return cls(
            joined_offsets([part.offsets for part in parts]),
            np.concatenate([part.words for part in parts]),
            np.concatenate([part.posteriors for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    def find(self, histories: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The n-gram of each history and word, or ABSENT. A history may itself be ABSENT."""
        keys = pair_keys(histories, words)
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, places, ABSENT)

    def posteriors_of(self, ngrams: np.ndarray) -> np.ndarray:
        """Zero for those that are ABSENT."""
        values, present = np.zeros(len(ngrams), np.float32), ngrams != ABSENT
        values[present] = self.posteriors[ngrams[present]]
        return values

    @cached_property
    def _keys(self) -> np.ndarray:
        """The last is beyond any that is looked for, so that every search ends on one."""
        return np.append(pair_keys(row_ids(self.offsets), self.words), np.iinfo(np.int64).max)


@dataclass(frozen=True, eq=False)
class NgramPosteriors:
    """`orders[n]` has the n-grams with n words of history.

    Histories are [prefixes, orders]. Column 0 is the prefix's sentence, and column n the n-gram of
    its last n words, or ABSENT.
    """

    orders: list[Ngrams]

    @classmethod
    def concatenate(cls, parts: Sequence[NgramPosteriors]) -> NgramPosteriors:
        """The posteriors of the sentences of one part after those of another."""
        orders = zip(*(part.orders for part in parts), strict=True)
        return cls(list(map(Ngrams.concatenate, orders)))

    def start(self, sentence_ids: np.ndarray) -> np.ndarray:
        """The histories of empty prefixes, in these sentences."""
        histories = np.full((len(sentence_ids), len(self.orders)), ABSENT)
        histories[:, 0] = sentence_ids
        return self.advance(histories, np.full(len(sentence_ids), NULL))

    def advance(self, histories: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The histories after one more word each, which need not be in the forest."""
        longer = (ngrams.find(histories[:, n], words) for n, ngrams in enumerate(self.orders[:-1]))
        return np.stack([histories[:, 0], *longer], 1)

    def following(self, histories: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each n-gram that one more word would complete, in four arrays.

        They hold its row of `histories`, its index into `orders`, that word, and its posterior.
        """
        found = []
        for n, ngrams in enumerate(self.orders):
            rows = np.flatnonzero(histories[:, n] != ABSENT)
            places, offsets = gather_rows(ngrams.offsets, histories[rows, n])
            rows, orders = rows[row_ids(offsets)], np.full(len(places), n)
            found.append((rows, orders, ngrams.words[places], ngrams.posteriors[places]))
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def along(self, sentence_ids: np.ndarray, translations: Ragged) -> np.ndarray:
        """[words, orders]: the posteriors of the n-grams that end at each word of `translations`.

        `sentence_ids` is [translations]. End a row with NULL to get those that end at </s> too.
        """
        rows, is_first = translations.rows, translations.columns == 0
        starts = self.start(sentence_ids)[rows[is_first]]
        found, columns = np.empty(len(rows), np.int64), []
        for n, ngrams in enumerate(self.orders):
            histories = np.roll(found, 1) if n else sentence_ids[rows]
            histories[is_first] = starts[:, n]
            found = ngrams.find(histories, translations.values)
            columns.append(ngrams.posteriors_of(found))
        return np.stack(columns, 1)

    def listed(self, sentence: int) -> Iterator[tuple[tuple[int, ...], float, float]]:
        """One sentence's n-grams, for reading: the words, posterior and expected count of each."""
        spelled: dict[int, tuple[int, ...]] = {sentence: ()}
        for ngrams in self.orders:
            spelled = {
                place: (*words, int(ngrams.words[place]))
                for history, words in spelled.items()
                for place in range(ngrams.offsets[history], ngrams.offsets[history + 1])
            }
            for place, words in spelled.items():
                yield words, float(ngrams.posteriors[place]), float(ngrams.counts[place])
