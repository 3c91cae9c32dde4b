"""The beam search, for many sentences at once. `csrc/beam/` keeps its prefixes.

A translation's score is the weighted sum of the n-grams' bonuses, the counts of words, and the step
scorers' values, over its words and its end.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from adnn_torch import _core
from adnn_torch.base.errors import InputError
from adnn_torch.base.ragged import Ragged
from adnn_torch.search.kbest import top_rows
from adnn_torch.second_pass.beam.guide import Guide
from adnn_torch.second_pass.beam.required_words import Requirement
from adnn_torch.text.vocabulary import UNKNOWN


class Sentence(NamedTuple):
    """What holds for one sentence's translations, in word ids: see `csrc/beam/task.h`."""

    id: int
    longest: int
    copies: list[int]
    required: list[Requirement]
    openings: list[list[int]]
    rivals: list[list[int]]

    def for_core(self, known: int, drafts: Iterable[list[int]]) -> _core.BeamSentence:
        """The scorers' `drafts` propose their words, and compete whole if all can be written.

        Of the ids from `known` on, only its own can be: the others depend on the batch.
        """
        proposed, whole = [], []
        for draft in filter(None, drafts):
            proposed += [word for word in draft if word != UNKNOWN and word < known]
            if UNKNOWN not in draft and all(word < known or word in self.copies for word in draft):
                whole.append(draft)
        return _core.BeamSentence(*self._replace(copies=self.copies + proposed), whole)


class Pruning(NamedTuple):
    """A beam keeps `size` prefixes, and drops any that is so far below..."""

    size: int
    threshold: float  # the best of its length that has met as many requirements
    margin: float  # a finished translation
    patience: float  # either of those, although a rival begins with it


class Finished(NamedTuple):
    """Whole translations, with the values of the beam's features."""

    sentence_ids: np.ndarray
    words: Ragged
    values: np.ndarray  # [translations, values]

    @classmethod
    def concatenate(cls, parts: Sequence[Finished]) -> Finished:
        ids, words, values = zip(*parts, strict=True)
        return cls(np.concatenate(ids), Ragged.concatenate(words), np.concatenate(values))

    def take(self, rows: np.ndarray) -> Finished:
        return Finished(self.sentence_ids[rows], self.words.take(rows), self.values[rows])

    def top(self, weights: np.ndarray, k: int) -> Finished:
        """The k best of each sentence under these `weights`, by sentence and then best first."""
        return self.take(top_rows(self.sentence_ids, self.values @ weights, k))

    def merged(self, other: Finished) -> Finished:
        """The translations of both, each once, sorted by sentence."""
        both = Finished.concatenate([self, other])
        # Not by sorting padded rows, as one long line would then pad all the others.
        keys = (
            (s, *words.tolist()) for s, words in zip(both.sentence_ids, both.words, strict=True)
        )
        rows = {key: row for row, key in enumerate(keys)}
        return both.take(np.array([rows[key] for key in sorted(rows)], np.int64))


def beam_search(
    sentences: list[_core.BeamSentence],
    posteriors: _core.BeamPosteriors,
    weights: Sequence[float],
    guides: Sequence[Guide],
    known: int,
    reserved: np.ndarray,
    pruning: Pruning,
) -> Finished:
    """The translations that were finished. A sentence has none if its requirements were never met.

    `weights` are those of the n-grams and the counts. Words from `known` on are new, and the mask
    `reserved` marks those that may appear only to meet a requirement.
    """
    *ngrams, word, new_word = weights
    scorers, marks = [guide.description for guide in guides], reserved.view(np.uint8)
    beam = _core.BatchBeam(
        posteriors, ngrams, word, new_word, scorers, known, marks, *pruning, sentences
    )
    while _advance(beam):
        for number, guide in enumerate(guides):
            guide.serve(beam, number)
    sentence_ids, words, offsets, values = beam.finished()
    return Finished(sentence_ids, Ragged(words, offsets), values)


def _advance(beam: _core.BatchBeam) -> bool:
    try:
        return beam.advance(torch.get_num_threads())
    except ValueError as error:  # of a scorer's predictions, which only the core looks at
        raise InputError(str(error)) from None
