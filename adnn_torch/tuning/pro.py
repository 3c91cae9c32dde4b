"""Pairwise ranking optimisation (Hopkins and May 2011): tuning as binary classification."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import optimize, special

from adnn_torch.errors import require_choice, require_range
from adnn_torch.progress import log
from adnn_torch.tuning.pairs import PairSampler
from adnn_torch.tuning.tuner import LinearProblem, LinearTuner, Matrix, Round

_DENSE_L2 = 1e-5  # only so that a feature that separates the pairs keeps a finite weight
_KEPT_SHARES = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)


def _logistic(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, -margins), -special.expit(-margins)


def _squared_hinge(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shortfall = np.maximum(0, 1 - margins)
    return shortfall**2, -2 * shortfall


_LOSSES = {"logistic": _logistic, "svm": _squared_hinge}  # each pair's loss and its derivative


@dataclass
class Pro(LinearTuner):
    iterations: int = 4
    length_ratio: float | None = 1.0
    pairs: PairSampler = field(default_factory=PairSampler)
    classifier: str = "logistic"
    l2: float = 1e-3  # on the weights of added features, against the mean loss of a pair
    interpolation: float = 0.75  # the share of the new weights
    selection_folds: int = 0  # cross-validate how many added features to keep; 0 keeps all

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("classifier", self.classifier, *_LOSSES)
        require_range("interpolation", self.interpolation, 0, 1)
        require_range("l2", self.l2, 0)

    def optimise(self, problem: LinearProblem, weights: np.ndarray, round: Round) -> np.ndarray:
        pairs = self.pairs.sample(problem.pool, round.random)
        if not len(pairs):
            log.warning("no two hypotheses differ enough in BLEU to tune on; check the references.")
            return weights
        hypotheses, places = np.unique(pairs, return_inverse=True)
        features = problem.features(hypotheses)
        differences = features[places[:, 0]] - features[places[:, 1]]
        new, loss = self.fit(differences, weights, problem.dense_width)
        round.monitor.scalar("training/objective", loss, round.number)
        new = self.interpolation * new + (1 - self.interpolation) * weights
        if self.selection_folds > 1 and len(new) > problem.dense_width:
            sentences = np.searchsorted(problem.pool.offsets, pairs[:, 0], side="right")
            share = self._best_share(differences, sentences, problem.dense_width)
            new = _keep_largest(new, share, problem.dense_width)
        return new

    def fit(self, x: Matrix, start: np.ndarray, dense_width: int) -> tuple[np.ndarray, float]:
        """The classifier without a bias that calls every row of `x` positive, and its objective."""
        used = np.flatnonzero(abs(x).sum(0))
        x, l2 = x[:, used], np.where(used < dense_width, _DENSE_L2, self.l2)
        # Solving for rescaled weights gives the same optimum in far fewer iterations.
        scale = 1 / np.sqrt((x * x).mean(0) + 4 * l2 + 1e-12)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            w = scaled * scale
            losses, slopes = _LOSSES[self.classifier](x @ w.astype(np.float32))
            gradient = slopes @ x / len(slopes) + l2 * w
            return losses.mean(dtype=np.float64) + 0.5 * (l2 * w) @ w, gradient * scale

        options = {"maxiter": 200, "ftol": 1e-7}
        found = optimize.minimize(
            objective, start[used] / scale, method="L-BFGS-B", jac=True, options=options
        )
        weights = np.where(np.arange(len(start)) < dense_width, start, 0)
        weights[used] = found.x * scale
        return weights, float(found.fun)

    def _best_share(self, x: Matrix, sentences: np.ndarray, dense_width: int) -> float:
        """The share of added features, largest weights first, with the least held-out loss."""
        losses = np.zeros(len(_KEPT_SHARES))
        for fold in range(self.selection_folds):
            held_out = sentences % self.selection_folds == fold
            if held_out.all() or not held_out.any():
                continue
            # From zero: the current weights have seen the held-out sentences.
            weights, _ = self.fit(x[np.flatnonzero(~held_out)], np.zeros(x.shape[1]), dense_width)
            unseen = x[np.flatnonzero(held_out)]
            for i, share in enumerate(_KEPT_SHARES):
                margins = unseen @ _keep_largest(weights, share, dense_width)
                losses[i] += _LOSSES[self.classifier](margins)[0].sum()
        return _KEPT_SHARES[losses.argmin()]


def _keep_largest(weights: np.ndarray, share: float, dense_width: int) -> np.ndarray:
    added = dense_width + np.flatnonzero(weights[dense_width:])
    dropped = added[np.argsort(-np.abs(weights[added]))][round(share * len(added)) :]
    kept = weights.copy()
    kept[dropped] = 0
    return kept
