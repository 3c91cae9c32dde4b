"""The words that a metric would find in the restored text of whole k-best lists.

Detokenising every hypothesis would take longer than the search. But a metric's tokeniser looks no
further than the next space, and lists repeat themselves. So the tokens between two spaces are
grouped in NumPy, and only each distinct group is restored and divided.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from adnn_torch.base.ragged import Ragged, compact, distinct_pairs
from adnn_torch.evaluation.protocol import Spelling, Translations
from adnn_torch.text.tokenizing.spacing import JOINED, is_spaced
from adnn_torch.text.vocabulary import Vocabulary


class ScoredWords:
    """Turns rows of the model's ids into rows of ids in `words`, the words that `divide` finds.

    Unspaced scripts join their tokens without a mark. Finding those places is slow, and is needed
    only if `divide` does not part such characters anyway, as `by_spaces` says.
    """

    def __init__(
        self, spelling: Spelling, divide: Callable[[str], list[str]], by_spaces: bool = False
    ) -> None:
        self._vocabulary, self._target = spelling
        self._divide, self._by_spaces = divide, by_spaces
        self.words = Vocabulary()

    def __call__(self, lists: Translations) -> Translations:
        groups = self._groups(lists.words)
        row_starts, keys = np.searchsorted(groups.offsets, lists.words.offsets), _hashes(groups)
        is_initial = self._initial(groups, keys, row_starts)
        _, examples, places = np.unique(keys + is_initial, return_index=True, return_inverse=True)
        distinct = [self._ids(groups[g], is_initial[g]) for g in examples]
        words = Ragged.from_rows(distinct).take(places)
        return Translations(Ragged(words.values, words.offsets[row_starts]), lists.offsets)

    def _ids(self, group: np.ndarray, is_initial: bool) -> list[int]:
        restore = self._target.detokenize if is_initial else self._target.join
        text = restore(self._vocabulary.decode(group))
        return [self.words.add(word) for word in self._divide(text)]

    def _groups(self, rows: Ragged) -> Ragged:
        """The ids, with a row for each run of tokens that are written without a space."""
        starts = np.ones(len(rows.values) + 1, bool)
        if self._target.marks_spacing:
            starts[1:-1] = ~self._joined(rows.values)
        starts[rows.offsets] = True
        return Ragged(rows.values, np.flatnonzero(starts))

    def _joined(self, ids: np.ndarray) -> np.ndarray:
        """[ids - 1]: whether each token is written against the next."""
        distinct, places = compact(ids)
        words = [self._vocabulary.word(symbol) for symbol in distinct.tolist()]

        def where(holds: Callable[[str], bool]) -> np.ndarray:
            return np.array(list(map(holds, words)), bool)[places]

        joined = where(lambda word: word.endswith(JOINED))[:-1]
        joined |= where(lambda word: word.startswith(JOINED))[1:]
        if self._by_spaces:
            plain = where(is_spaced)
            doubtful = np.flatnonzero(~joined & ~(plain[:-1] & plain[1:]))
            pairs = distinct_pairs(places[doubtful], places[doubtful + 1])
            texts = (
                self._target.join([words[left], words[right]])
                for left, right in zip(pairs.firsts.tolist(), pairs.seconds.tolist(), strict=True)
            )
            joined[doubtful] = np.array([" " not in text for text in texts], bool)[pairs.ids]
        return joined

    def _initial(self, groups: Ragged, keys: np.ndarray, row_starts: np.ndarray) -> np.ndarray:
        """[groups]: whether only signs come before each in its row, so it takes the capital."""
        is_initial = np.zeros(len(groups), bool)
        places, stops = row_starts[:-1], row_starts[1:]
        while (going := places < stops).any():
            places, stops = places[going], stops[going]
            is_initial[places] = True
            _, examples, kinds = np.unique(keys[places], return_index=True, return_inverse=True)
            probes = ([*self._vocabulary.decode(groups[g]), "a"] for g in places[examples])
            passed_on = np.array([self._target.detokenize(p).endswith("A") for p in probes])[kinds]
            places, stops = places[passed_on] + 1, stops[passed_on]
        return is_initial


def _hashes(rows: Ragged) -> np.ndarray:
    """64 bits for each row: its ids, which are never zero, times a random number for each place."""
    width = int(rows.lengths.max(initial=0))
    factors = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)
    return rows.sums(rows.values.astype(np.uint64) * factors[rows.columns])
