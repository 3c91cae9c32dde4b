"""Holding the length of translations at `length_ratio`, by a bonus for each word.

Losses over single sentences know nothing of a corpus' length, and chrF would have it too long.
"""

from __future__ import annotations

import numpy as np

from adnn_torch.evaluation.protocol import length_ratio
from adnn_torch.tuning.pool import Judged

TOLERANCE = 0.015
NEARER = 0.01  # in length ratio, for that to decide between two systems
CORRECTIONS = 2  # per decoding

_BISECTIONS = 12


def word_bonus(
    lists: Judged, scores: np.ndarray, lengths: np.ndarray, ratio: float, reach: float
) -> float:
    """What to add to the score per word, within `reach`, for the best to have this length ratio.

    `lengths` are the feature that gets the bonus, whose unit need not be the metric's. If the
    ratio is out of reach, the bonus is the least that does nearly all that can be done. So it is
    zero once the length has stopped following it, and repeated corrections do not run away.
    """

    def ratio_at(bonus: float) -> float:
        return float(length_ratio(lists.total(scores + bonus * lengths)))

    low, high, now = -reach, reach, ratio_at(0)
    direction = np.sign(ratio - now)
    furthest = ratio_at(direction * reach)
    if (ratio - furthest) * direction >= 0:
        if (furthest - now) * direction <= TOLERANCE:
            return 0.0
        ratio = furthest - direction * TOLERANCE / 2
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if ratio_at(middle) < ratio else (low, middle)
    return (low + high) / 2
