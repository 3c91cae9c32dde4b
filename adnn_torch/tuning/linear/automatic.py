"""The default tuner of a run."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adnn_torch.tuning.linear.mira import Mira
from adnn_torch.tuning.linear.pro import Pro
from adnn_torch.tuning.tuner import LinearProblem, LinearTuner, Round

_MOST_WEIGHTS_FOR_MIRA = 100


@dataclass
class Automatic(LinearTuner):
    """MIRA, which looks at every hypothesis; or PRO, if the features are sparse or many."""

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        few = len(weights) <= _MOST_WEIGHTS_FOR_MIRA
        tuner = Mira() if few and not any(block.is_sparse for block in problem.blocks) else Pro()
        return tuner.optimise(problem, weights, round)
