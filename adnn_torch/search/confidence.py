"""A word's confidence: the posterior probability that a translation in the forest holds it."""

from __future__ import annotations

from dataclasses import replace

from adnn_torch.base.ragged import row_ids
from adnn_torch.search.forest import Forests
from adnn_torch.search.kbest import KBest
from adnn_torch.search.linear import LinearModel
from adnn_torch.search.ngram_posteriors import NgramPosteriors

# The language model's weight in the posterior. `experiments.confidence` compares values.
LM_WEIGHT = 0.3
_THRESHOLD = 1e-4  # a word below this gets zero


def sharpness_of(model: LinearModel, lm_weight: float = LM_WEIGHT) -> float:
    """What the model's scores are multiplied by to give its language models this weight in all.

    Tuning fixes only the weights' ratios, so their own scale says nothing of probabilities. A model
    that ignores its language models keeps its scale.
    """
    return lm_weight / model.nat if model.nat else 1.0


def confidences_of(forests: Forests, sharpness: float) -> NgramPosteriors:
    """The posteriors of single words."""
    return forests.ngram_posteriors(sharpness * forests.scores, 1, _THRESHOLD)


def with_confidence(kbest: KBest, confidences: NgramPosteriors) -> KBest:
    """`kbest` with its `confidence`. Its translations need not be in the forests."""
    return replace(kbest, confidence=confidences.along(row_ids(kbest.offsets), kbest.words)[:, 0])
