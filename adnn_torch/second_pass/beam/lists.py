"""What the search gives the beam, and the lists that the beam returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, joined_offsets, offsets_of, row_ids
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.kbest import KBest
from adnn_torch.search.ngram_posteriors import NgramPosteriors


class FirstPass(NamedTuple):
    """All that the beam keeps of a batch's forests."""

    words: Ragged  # the best few translations of each sentence
    offsets: np.ndarray  # [sentences + 1]
    posteriors: dict[float, NgramPosteriors]  # by sharpness
    confidences: NgramPosteriors | None = None  # of words, if they were asked for

    @classmethod
    def concatenate(cls, parts: Sequence[FirstPass]) -> FirstPass:
        confidences = [part.confidences for part in parts if part.confidences is not None]
        return cls(
            Ragged.concatenate([part.words for part in parts]),
            joined_offsets([part.offsets for part in parts]),
            {
                sharpness: NgramPosteriors.concatenate([p.posteriors[sharpness] for p in parts])
                for sharpness in parts[0].posteriors
            },
            NgramPosteriors.concatenate(confidences) if confidences else None,
        )

    @property
    def best(self) -> Ragged:
        """A row per sentence."""
        return self.words.take(self.offsets[:-1])


@dataclass(frozen=True, eq=False)
class BeamLists(KBest):
    """Translations that were written word by word. They use no rules, and have other features."""

    values: np.ndarray = field(kw_only=True)  # [hypotheses, the beam's weights]

    @classmethod
    def of_words(
        cls, table: RuleTable, sentence_ids: np.ndarray, words: Ragged, values: np.ndarray
    ) -> BeamLists:
        """Without scores yet. `sentence_ids` must be sorted."""
        offsets = offsets_of(np.bincount(sentence_ids, minlength=len(table.sentences)))
        zeros, nothing = np.zeros(len(words), np.float32), np.empty(0, np.int32)
        uses = Ragged(nothing, np.zeros(len(words) + 1, np.int64))
        spans = nothing.reshape(0, 2)
        no_lms = np.empty((len(words), 0), np.float32)
        return cls(table, offsets, zeros, no_lms, zeros, words, uses, nothing, spans, values=values)

    def take(self, hypotheses: np.ndarray) -> BeamLists:
        return BeamLists(**vars(super().take(hypotheses)), values=self.values[hypotheses])

    def merged(self, other: BeamLists) -> BeamLists:
        """The translations of both, each once, and without scores."""
        ids = np.r_[row_ids(self.offsets), row_ids(other.offsets)]
        words = Ragged.concatenate([self.words, other.words])
        # Not by sorting padded rows, as one long line would then pad all the others.
        places = {(s, *row.tolist()): n for n, (s, row) in enumerate(zip(ids, words, strict=True))}
        rows = np.array([places[key] for key in sorted(places)], np.int64)
        values = np.vstack([self.values, other.values])
        return BeamLists.of_words(self.table, ids[rows], words.take(rows), values[rows])
