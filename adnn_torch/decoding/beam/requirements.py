"""What a translation must contain, and how far each prefix of the beam has got with that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from adnn_torch.data.vocabulary import NULL

Requirement = Sequence[Sequence[int]]  # its allowed forms, in word ids; any one of them meets it

_NO_WORD = -1


class Requirements:
    """A prefix cannot end before it has met them all, each with an occurrence of its own."""

    def __init__(self, required: Sequence[Sequence[Requirement]], reserved: np.ndarray) -> None:
        """`required` has a row per sentence. `reserved` is [words], and marks those that may
        appear only as a part of a requirement, such as placeholders.
        """
        needs = [need for row in required for need in row]
        shape = (
            len(required),
            max(map(len, required)),
            max(map(len, needs), default=0),
            max((len(form) for need in needs for form in need), default=0) + 1,
        )
        self._forms = np.full(shape, _NO_WORD, np.int32)  # [sentences, needs, forms, words]
        for sentence, row in enumerate(required):
            for number, need in enumerate(row):
                for choice, form in enumerate(need):
                    self._forms[sentence, number, choice, : len(form)] = form
        self._lengths = (self._forms != _NO_WORD).sum(3)  # [sentences, needs, forms]
        self._reserved = reserved
        self._sentences = np.arange(len(required))  # [prefixes]
        self._open = self._lengths.any(2)  # [prefixes, needs]: not met yet
        self._matched = np.zeros_like(self._lengths)  # how much of each form ends the prefix

    def wanted(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and words that would carry an open requirement further."""
        following = self._following(np.arange(len(self._sentences)))
        places = np.nonzero(following != _NO_WORD)
        return places[0], following[places]

    def judge(self, rows: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of `rows` with its word: whether that is allowed, and its progress after it."""
        allowed = np.where(words == NULL, ~self._open.any(1)[rows], ~self._reserved[words])
        progress = self._progress(self._sentences, self._open, 0 * self._matched)[rows]
        # Most words are in no form, and only undo what has been matched.
        involved = np.flatnonzero(np.isin(words, self._forms))
        still_open, matched, helps = self._after(rows[involved], words[involved])
        progress[involved] = self._progress(self._sentences[rows[involved]], still_open, matched)
        allowed[involved] |= helps
        return allowed, progress

    def extend(self, rows: np.ndarray, words: np.ndarray) -> np.ndarray:
        """Go on with a row for each of `rows` and its word. Returns their progress."""
        self._open, self._matched, _ = self._after(rows, words)
        self._sentences = self._sentences[rows]
        return self._progress(self._sentences, self._open, self._matched)

    def keep(self, rows: np.ndarray) -> None:
        """Go on with only these rows."""
        self._sentences, self._open = self._sentences[rows], self._open[rows]
        self._matched = self._matched[rows]

    def _following(self, rows: np.ndarray) -> np.ndarray:
        """[rows, needs, forms]: the next word of each form of an open requirement."""
        forms, matched = self._forms[self._sentences[rows]], self._matched[rows]
        following = np.take_along_axis(forms, matched[..., None], 3)[..., 0]
        return np.where(self._open[rows, :, None], following, _NO_WORD)

    def _after(self, rows: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, ...]:
        """What is open and matched after these words, and whether each was part of a form."""
        sentences, was_open, words = self._sentences[rows], self._open[rows], words[:, None, None]
        begins = (self._forms[sentences, :, :, 0] == words) & was_open[..., None]
        matched = np.where(self._following(rows) == words, self._matched[rows] + 1, begins)
        lengths = self._lengths[sentences]
        whole = (matched == lengths) & (lengths > 0)
        # Of equal requirements, one occurrence meets only the first, and the others start again.
        met = whole.any(2) & (whole.any(2).cumsum(1) == 1)
        return was_open & ~met, np.where(whole | met[..., None], 0, matched), matched.any((1, 2))

    def _progress(
        self, sentences: np.ndarray, is_open: np.ndarray, matched: np.ndarray
    ) -> np.ndarray:
        """[rows]: in words, a requirement that is met counting as its longest form."""
        longest = self._lengths.max(2, initial=0)[sentences]
        return np.where(is_open, matched.max(2, initial=0), longest).sum(1)
