"""Batch k-best MIRA (Cherry and Foster 2012), and the default tuner, which prefers it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adnn_torch import _core
from adnn_torch.base.settings import Amount, Share, Size
from adnn_torch.tuning.linear.pro import Pro
from adnn_torch.tuning.tuner import FEW_WEIGHTS, LinearProblem, LinearTuner, Round


@dataclass
class Mira(LinearTuner):
    """Moves towards each sentence's hope and away from its fear, and averages the weights."""

    epochs: Size = 20  # passes over the pool in each round
    max_step: Amount = 0.01  # the largest step for one sentence: C in Cherry and Foster (2012)
    decay: Share = 0.999  # of the background corpus in which sentences are scored

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        pool, features = problem.pool, problem.all_features("MIRA")
        orders = np.stack([round.random.permutation(pool.sentences) for _ in range(self.epochs)])
        averages = _core.batch_mira(
            *pool.for_core, features, weights, orders, self.max_step, self.decay
        )
        gains = [pool.gain(features @ average.astype(np.float32)) for average in averages]
        round.monitor.scalar("training/objective", 1 - max(gains), round.number)
        return averages[np.argmax(gains)]


@dataclass
class Automatic(LinearTuner):
    """MIRA, which looks at every hypothesis; or PRO, if the features are sparse or many."""

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        few = len(weights) <= FEW_WEIGHTS
        tuner = Mira() if few and not any(block.is_sparse for block in problem.blocks) else Pro()
        return tuner.optimise(problem, weights, round)
