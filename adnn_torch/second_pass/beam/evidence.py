"""The beam's features that need no network: the forest's n-gram posteriors, and counts of words."""

from __future__ import annotations

import numpy as np

from adnn_torch import _core
from adnn_torch.base.ragged import Ragged
from adnn_torch.search.ngram_posteriors import NgramPosteriors

COUNTS = "words", "new_words"


def for_core(posteriors: NgramPosteriors | None) -> _core.BeamPosteriors:
    orders = posteriors.orders if posteriors else []
    return _core.BeamPosteriors([(n.offsets, n.words, n.posteriors, n.counts) for n in orders])


def forest_values(
    posteriors: NgramPosteriors, sentence_ids: np.ndarray, words: Ragged
) -> np.ndarray:
    """[translations, orders]: their total bonuses, which `csrc/beam/evidence.h` defines."""
    totals = for_core(posteriors).total_bonuses(sentence_ids, words.values, words.offsets)
    return totals.reshape(-1, len(posteriors.orders))


def count_values(words: Ragged, known: int) -> np.ndarray:
    """[translations, 2]: all their words, and those from `known` on, which the corpus lacks."""
    return np.stack([words.lengths, words.sums((words.values >= known).astype(int))], 1)
