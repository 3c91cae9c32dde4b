"""What a translation must contain, and how far each prefix of the beam has got with that.

Each requirement needs words of its own. Where their forms overlap, as "New" and "New York" do, only
later words show which one a word belongs to, so a prefix has several readings at once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import le
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, pair_keys
from adnn_torch.text.vocabulary import NULL

_MOST_READINGS = 16  # of one prefix: those with the most progress


class Requirement(NamedTuple):
    """Any one of its `forms`, in word ids, meets it."""

    forms: Sequence[Sequence[int]]
    in_order: bool = False  # it must follow the earlier ones that are so marked


class Requirements:
    """A prefix cannot end before it has met them all, each with an occurrence of its own.

    Its progress is in words, a requirement that is met counting as its longest form.
    """

    def __init__(self, required: Sequence[Sequence[Requirement]], reserved: np.ndarray) -> None:
        """`required` has a row per sentence. `reserved` is [words], and marks those that may
        appear only as a part of a requirement, such as placeholders.
        """
        self._reserved = reserved
        self._standings = list(map(_Standing.at_start, required))  # one for each prefix

    def wanted(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and words that would carry an open requirement further."""
        words = Ragged.from_rows([list(standing.wanted) for standing in self._standings])
        return words.rows, words.values

    def judge(self, rows: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of `rows` with its word: whether that is allowed, and its progress after it.

        No pair of a row and a word may be given twice.
        """
        is_met = np.array([standing.is_met for standing in self._standings])[rows]
        progress = np.array([standing.free_progress for standing in self._standings])[rows]
        allowed = np.where(words == NULL, is_met, (progress >= 0) & ~self._reserved[words])
        if gains := [gain for standing in self._standings for gain in standing.wanted.values()]:
            keys = pair_keys(rows, words), pair_keys(*self.wanted())
            _, helping, found = np.intersect1d(*keys, assume_unique=True, return_indices=True)
            allowed[helping] = True
            progress[helping] = np.maximum(progress[helping], np.array(gains)[found])
        return allowed, progress

    def extend(self, rows: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Go on with a row for each of `rows` and its allowed word. Returns their progress."""
        steps = zip(rows.tolist(), words.tolist(), self._reserved[words].tolist(), strict=True)
        self._standings = [self._standings[row].after(*step) for row, *step in steps]
        return np.array([standing.readings[0].progress for standing in self._standings], int)

    def keep(self, rows: np.ndarray) -> None:
        """Go on with only these rows."""
        self._standings = [self._standings[row] for row in rows.tolist()]


class _Opening(NamedTuple):
    """A way to begin on a requirement with some word."""

    requirement: int  # among the sentence's distinct ones
    owed: tuple[int, ...]  # the other words of that form
    progress: int  # that the word makes
    after: int | None  # a requirement that must have been begun before


class _Reading(NamedTuple):
    """One way to share out a prefix's words among the requirements."""

    unbegun: tuple[int, ...]  # for each distinct requirement, how many of it
    owed: tuple[int, ...]  # the words that must come next, to finish a form
    progress: int

    def may_begin(self, opening: _Opening) -> bool:
        is_early = opening.after is not None and self.unbegun[opening.after]
        return bool(self.unbegun[opening.requirement]) and not is_early

    def beginning(self, opening: _Opening) -> _Reading:
        unbegun = list(self.unbegun)
        unbegun[opening.requirement] -= 1
        return _Reading(tuple(unbegun), opening.owed, self.progress + opening.progress)

    def is_as_far_as(self, other: _Reading) -> bool:
        return self.owed == other.owed and all(map(le, self.unbegun, other.unbegun))


@dataclass(frozen=True, eq=False)
class _Standing:
    """All the readings of one prefix, the furthest first."""

    openings: dict[int, list[_Opening]]  # of its sentence, by word
    readings: list[_Reading]

    @classmethod
    def at_start(cls, required: Sequence[Requirement]) -> _Standing:
        counts = Counter(
            (tuple(map(tuple, forms)), place if in_order else None)
            for place, (forms, in_order) in enumerate(required)
        )
        openings: dict[int, list[_Opening]] = {}
        last = None
        for number, (forms, place) in enumerate(counts):
            longest = max(map(len, forms))
            after, last = (None, last) if place is None else (last, number)
            for form in forms:
                opening = _Opening(number, form[1:], longest - len(form[1:]), after)
                openings.setdefault(form[0], []).append(opening)
        return cls(openings, [_Reading(tuple(counts.values()), (), 0)])

    @cached_property
    def is_met(self) -> bool:
        return any(not (reading.owed or any(reading.unbegun)) for reading in self.readings)

    @cached_property
    def free_progress(self) -> int:
        """After a word that is in no form. It is -1 if every reading is in the middle of one."""
        return max((reading.progress for reading in self.readings if not reading.owed), default=-1)

    @cached_property
    def wanted(self) -> dict[int, int]:
        """Each word that begins or continues a form, and the progress after it."""
        wanted: dict[int, int] = {}
        for reading in self.readings:
            for word, gain in self._gains(reading):
                wanted[word] = max(wanted.get(word, 0), reading.progress + gain)
        return wanted

    def after(self, word: int, is_reserved: bool) -> _Standing:
        if word not in self.wanted and len(self.readings) == 1:
            return self
        return _Standing(self.openings, _furthest(self._continued(word, is_reserved)))

    def _gains(self, reading: _Reading) -> list[tuple[int, int]]:
        """The words that would carry a reading further, and by how much."""
        if reading.owed:
            return [(reading.owed[0], 1)]
        return [
            (word, opening.progress)
            for word, openings in self.openings.items()
            for opening in openings
            if reading.may_begin(opening)
        ]

    def _continued(self, word: int, is_reserved: bool) -> Iterator[_Reading]:
        for reading in self.readings:
            if reading.owed:
                if reading.owed[0] == word:
                    yield reading._replace(owed=reading.owed[1:], progress=reading.progress + 1)
                continue
            for opening in self.openings.get(word, ()):
                if reading.may_begin(opening):
                    yield reading.beginning(opening)
            if not is_reserved:
                yield reading


def _furthest(readings: Iterable[_Reading]) -> list[_Reading]:
    """Without those that another has overtaken: a requirement is met as early as it can be."""
    kept: list[_Reading] = []
    for reading in sorted(readings, key=lambda reading: -reading.progress):
        if not any(other.is_as_far_as(reading) for other in kept):
            kept.append(reading)
    return kept[:_MOST_READINGS]
