"""Holding the length of translations at `length_ratio`, by a bonus for each word.

Losses over single sentences know nothing of a corpus' length, and chrF would have it too long.
"""

from __future__ import annotations

import numpy as np

from adnn_torch.evaluation.protocol import length_ratio
from adnn_torch.tuning.pool import Judged

TOLERANCE = 0.015
CORRECTIONS = 2  # per decoding

_BISECTIONS = 12


def word_bonus(
    lists: Judged, scores: np.ndarray, lengths: np.ndarray, ratio: float, reach: float
) -> float:
    """What to add to the score per word, within `reach`, for the best to have this length ratio.

    `lengths` are in the model's words, which need not be the unit of the metric's ratio. If the
    ratio is out of reach, the bonus is the least that does nearly all that can be done. So it is
    zero once the length has stopped following it, and repeated corrections do not run away.
    """

    def ratio_at(bonus: float) -> float:
        return float(length_ratio(lists.total(scores + bonus * lengths)))

    low, high, now = -reach, reach, ratio_at(0)
    furthest = ratio_at(high if now < ratio else low)
    if (ratio - furthest) * np.sign(ratio - now) > TOLERANCE:
        if (furthest - now) * np.sign(ratio - now) <= TOLERANCE:
            return 0.0
        ratio = furthest - np.sign(ratio - now) * TOLERANCE / 2
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if ratio_at(middle) < ratio else (low, middle)
    return (low + high) / 2
