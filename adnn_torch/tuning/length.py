"""Setting the word penalty so that translations have a fair length.

Losses over sentence BLEU rank hypotheses well but know nothing of the corpus' brevity penalty.
"""

from __future__ import annotations

import numpy as np

from adnn_torch.features.dense import WORDS
from adnn_torch.search.additive import DENSE, AdditiveModel
from adnn_torch.tuning.pool import Pool

_BISECTIONS = 12
# A pool cannot show what a much larger bonus does to the search, which is to double the length.
_REACH_IN_NATS = 2.0


def set_length(model: AdditiveModel, pool: Pool, ratio: float) -> None:
    """Move the word penalty, if there is one, towards giving the pool's best this length ratio."""
    weights = model.dense_weights
    if WORDS in weights:
        per_nat = model.nat or max(map(abs, weights.values()))
        words, reach = model.dense_names.index(WORDS), _REACH_IN_NATS * per_nat
        bonus = word_bonus(pool, pool.scores(model), pool.dense[:, words], ratio, reach)
        model.weights[DENSE].data[words] += bonus


def word_bonus(
    pool: Pool, scores: np.ndarray, lengths: np.ndarray, ratio: float, reach: float
) -> float:
    """What to add to the score per word, within `reach`, for the pool's best to have this ratio.

    `lengths` are in the model's words, which under subwords are not those that BLEU counts.
    """
    low, high = -reach, reach
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if pool.quality(scores + middle * lengths).length_ratio < ratio:
            low = middle
        else:
            high = middle
    return (low + high) / 2
