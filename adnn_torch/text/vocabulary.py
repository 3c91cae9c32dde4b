"""Words and their ids. The reserved ids have no spelling, so any token can be a word."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count, pairwise
from pathlib import Path

import numpy as np

from adnn_torch.base.files import write_lines
from adnn_torch.base.ragged import Ragged

NULL = 0  # pads a rule
X1, X2 = 1, 2  # non-terminals, numbered in source order
UNKNOWN = 3  # what a network sees for a word outside the training corpus
FIRST_WORD = 4

_RESERVED_NAMES = ("", "[X1]", "[X2]", "[unknown]")


def is_word(symbols: np.ndarray) -> np.ndarray:
    """Which ids are words, unknown ones included, and not padding or non-terminals."""
    return symbols > X2


class Vocabulary:
    """The reserved ids and a corpus' words, most frequent first; or more on top of a `base`."""

    def __init__(
        self, words: Iterable[str] = (), base: Vocabulary | None = None, fitted: int | None = None
    ) -> None:
        self.base, self._fitted = base, fitted
        self.first_id: int = len(base) if base else FIRST_WORD
        self.own_words = list(words)  # those from `first_id` on
        self._ids = dict(zip(self.own_words, count(self.first_id)))
        self._words: list[str] = []

    @classmethod
    def load(cls, path: Path, base: Vocabulary | None = None) -> Vocabulary:
        """From a file of `save`, with the same `base`."""
        return cls(path.read_bytes().decode().split("\n")[:-1], base)

    def save(self, path: Path) -> None:
        """Write a word per line, without the reserved ids and those of the `base`."""
        write_lines(path, self.own_words)

    def __len__(self) -> int:
        return self.first_id + len(self.own_words)

    @property
    def words(self) -> list[str]:
        """`words[i]` is the spelling of id i."""
        if len(self._words) != len(self):
            self._words = [*(self.base.words if self.base else _RESERVED_NAMES), *self.own_words]
        return self._words

    @property
    def known(self) -> int:
        """Ids below this belong to the model, and the rest to one batch of input."""
        return len(self.base or self)

    @property
    def fitted(self) -> int:
        """Ids below this are those that features have learned. They see the others as UNKNOWN."""
        return self.base.fitted if self.base else self._fitted or len(self)

    def id(self, word: str) -> int:
        """The word's id, or UNKNOWN."""
        return self._ids.get(word) or (self.base.id(word) if self.base else UNKNOWN)

    def add(self, word: str) -> int:
        """The word's id, which is the next free one if the word is new."""
        found = self.id(word)
        if found == UNKNOWN:
            found = self._ids[word] = len(self)
            self.own_words.append(word)
        return found

    def word(self, symbol: int) -> str:
        if symbol >= self.first_id:
            return self.own_words[symbol - self.first_id]
        return self.base.word(symbol) if self.base else _RESERVED_NAMES[symbol]

    def encode(self, sentences: Sequence[Sequence[str]]) -> Ragged:
        """A row of ids per sentence, with UNKNOWN for words that are not here."""
        return Ragged.from_rows([[self.id(word) for word in words] for words in sentences])

    def decode(self, symbols: np.ndarray) -> list[str]:
        """The spellings of a row of ids, without its padding."""
        return [self.word(symbol) for symbol in symbols.tolist() if symbol != NULL]

    def spell(self, rows: Ragged) -> list[list[str]]:
        """The words of each row."""
        return [self.decode(row) for row in rows]

    def join(self, rows: Ragged, respell: Callable[[str], str] = str) -> list[str]:
        """Each row as a string. Every distinct word is looked up only once."""
        distinct, places = np.unique(rows.values, return_inverse=True)
        spellings = np.array([respell(self.word(s)) for s in distinct.tolist()], object)
        words = spellings[places].tolist()
        return [" ".join(words[a:b]) for a, b in pairwise(rows.offsets.tolist())]

    def extended(self, sentences: Iterable[Sequence[str]]) -> Vocabulary:
        """A vocabulary that also has these words. This one is left as it is."""
        extension = Vocabulary(base=self)
        for words in sentences:
            for word in words:
                extension.add(word)
        return extension
