"""What the tuners that minimise a ranking loss share: preference pairs, and the weights' scale."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from adnn_torch.base.settings import Settings, Size
from adnn_torch.tuning.pool import Pool

_DRAWS_PER_BLOCK = 200_000
_LARGEST_SPREAD = 30.0


@dataclass
class PairSampler(Settings):
    """Draws pairs of one sentence's hypotheses, and keeps those that differ most in gain.

    This is PRO's sampler: figure 4 of Hopkins and May (2011).
    """

    draws: Size = 5000  # per sentence
    keep: Size = 50  # of those, the ones that differ most
    min_gap: float = 0.05  # in the metric, whose gain runs from 0 to 1

    def sample(self, pool: Pool, random: np.random.Generator) -> np.ndarray:
        """[pairs, 2]: the better hypothesis, then the worse; grouped by sentence."""
        found, block = [], max(1, _DRAWS_PER_BLOCK // self.draws)
        keep = min(self.keep, self.draws)
        for start in range(0, pool.sentences, block):
            offsets = pool.offsets[start : start + block + 1, None]
            uniform = random.random((2, len(offsets) - 1, self.draws), np.float32)
            drawn = offsets[:-1] + (uniform * np.diff(offsets, axis=0)).astype(np.int64)
            gaps = pool.gains[drawn[0]] - pool.gains[drawn[1]]  # [sentences, draws]
            widest = np.argpartition(-np.abs(gaps), keep - 1, axis=1)[:, :keep]
            gaps = np.take_along_axis(gaps, widest, 1).ravel()
            pairs = np.take_along_axis(drawn, widest[None], 2).reshape(2, -1).T
            pairs = np.where(gaps[:, None] > 0, pairs, pairs[:, ::-1])
            found.append(pairs[np.abs(gaps) > self.min_gap])
        return np.concatenate(found)


def best_scale(loss: Callable[[float], float], differences: np.ndarray, least: float) -> float:
    """The factor for the weights that has the lowest `loss(factor)`. The search ignores it.

    `differences` are between rival hypotheses' scores. Their root mean square is kept at `least`
    or more, or weights that rank badly would be scaled to nothing.
    """
    spread = math.sqrt(np.mean(np.square(differences), dtype=np.float64))
    if not 0 < spread < math.inf:
        return 1.0
    bounds = math.log(least / spread), math.log(_LARGEST_SPREAD / spread)
    options = {"xatol": 0.01}
    found = optimize.minimize_scalar(lambda x: loss(math.exp(x)), bounds=bounds, options=options)
    return math.exp(found.x)
