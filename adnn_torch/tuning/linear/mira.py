"""Batch k-best MIRA (Cherry and Foster 2012)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adnn_torch import _core
from adnn_torch.base.errors import require_range
from adnn_torch.tuning.tuner import LinearProblem, LinearTuner, Round


@dataclass
class Mira(LinearTuner):
    """Moves towards each sentence's hope and away from its fear, and averages the weights."""

    epochs: int = 20  # passes over the pool in each round
    max_step: float = 0.01  # the largest step for one sentence: C in Cherry and Foster (2012)
    decay: float = 0.999  # of the background corpus in which sentences are scored

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("epochs", self.epochs, 1)
        require_range("decay", self.decay, 0, 1)

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        pool, features = problem.pool, problem.all_features("MIRA")
        orders = np.stack([round.random.permutation(pool.sentences) for _ in range(self.epochs)])
        averages = _core.batch_mira(
            pool.offsets, pool.statistics, features, weights, orders, self.max_step, self.decay
        )
        bleus = [pool.quality(features @ average.astype(np.float32)).bleu for average in averages]
        round.monitor.scalar("training/objective", 1 - max(bleus) / 100, round.number)
        return averages[np.argmax(bleus)]
