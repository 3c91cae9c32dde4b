"""PRO's sampler of preference pairs (Hopkins and May 2011, figure 4)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adnn_torch.base.errors import require_range
from adnn_torch.tuning.pool import Pool

_DRAWS_PER_BLOCK = 200_000


@dataclass
class PairSampler:
    """Draws pairs of one sentence's hypotheses, and keeps those that differ most in BLEU."""

    draws: int = 5000  # per sentence
    keep: int = 50  # of those, the ones that differ most
    min_gap: float = 0.05  # in sentence BLEU, which runs from 0 to 1

    def __post_init__(self) -> None:
        require_range("pairs.draws", self.draws, 1)
        require_range("pairs.keep", self.keep, 1)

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
