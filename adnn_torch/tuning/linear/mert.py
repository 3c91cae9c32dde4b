"""Minimum error rate training (Och 2003), with random directions and restarts."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from adnn_torch import _core
from adnn_torch.base.settings import Count, Size
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.tuner import LinearProblem, LinearTuner, Round

_MIN_GAIN = 1e-4  # from 0 to 1, for another sweep to be worth making


@dataclass
class Mert(LinearTuner):
    """Maximises the pool's corpus score by exact line searches. It suits some dozens of weights."""

    restarts: Count = 3  # starting points besides the current weights
    random_directions: Count = 6  # per sweep, besides the axes
    max_sweeps: Size = 6  # over all directions, from each starting point

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        features = np.ascontiguousarray(problem.all_features("MERT").T)  # [weights, hypotheses]
        spread = _spread(features, problem.pool.offsets)
        # A feature that seldom varies within the lists could drift far at no cost on them, and
        # then ruin the next decoding, so it takes no larger steps than a typical one.
        units = (spread > 1e-4) / np.maximum(spread, max(np.median(spread), 1e-4))
        size = np.abs(weights) @ spread

        def climb(restart: int, random: np.random.Generator) -> tuple[float, np.ndarray]:
            noise = units * size / len(units) * random.normal(size=len(units))
            start = weights + noise if restart else weights
            return self._climb(problem.pool, features, start, units, random)

        with ThreadPoolExecutor(round.threads) as executor:
            generators = round.random.spawn(self.restarts + 1)
            peaks = list(executor.map(climb, range(self.restarts + 1), generators))
        gain, best = max(peaks, key=lambda peak: peak[0])
        round.monitor.scalar("training/objective", 1 - gain, round.number)
        # The metric ignores the scale of the weights, but a margin in later training does not.
        return best * (size / (np.abs(best) @ spread)) if size else best

    def _climb(
        self,
        pool: Pool,
        features: np.ndarray,
        weights: np.ndarray,
        units: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[float, np.ndarray]:
        gain = -1.0
        for _ in range(self.max_sweeps):
            before, scores = gain, weights.astype(np.float32) @ features
            axes = np.diag(units)[random.permutation(np.flatnonzero(units))]
            oblique = random.normal(size=(self.random_directions, len(units))) * units
            for direction in (*axes, *oblique):
                moved = np.flatnonzero(direction)
                rows = slice(moved[0], moved[-1] + 1) if len(moved) else slice(0)
                slopes = direction[rows].astype(np.float32) @ features[rows]
                distance, reached = _core.line_search(*pool.for_core, scores, slopes)
                if reached > gain:
                    gain, weights = reached, weights + distance * direction
                    scores += distance * slopes
            if gain - before < _MIN_GAIN:
                break
        return gain, weights


def _spread(features: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How much each feature varies among the hypotheses of one sentence."""
    counts = np.diff(offsets)
    means = np.add.reduceat(features, offsets[:-1], axis=1) / counts
    return np.array(
        [(f - mean.repeat(counts)).std() for f, mean in zip(features, means, strict=True)]
    )
