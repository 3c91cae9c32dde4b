"""PRO's linear classifier, which has no bias and should call every row positive."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from scipy.sparse.linalg import LinearOperator

from adnn_torch.tuning.tuner import Matrix

Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # each margin's loss and derivative

_KEPT_SHARES = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_WIDE_BLOCK = 50  # columns; the few dense features are not worth a copy


def _logistic(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, -margins), -special.expit(-margins)


def _squared_hinge(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shortfall = np.maximum(0, 1 - margins)
    return shortfall**2, -2 * shortfall


LOSSES: dict[str, Loss] = {"logistic": _logistic, "svm": _squared_hinge}


def _for_products(x: Matrix) -> Matrix | LinearOperator:
    """An operator equal to `x`, which multiplies a wide block of filled columns densely."""
    if isinstance(x, np.ndarray):
        return x
    filled = np.bincount(x.indices, minlength=x.shape[1]) > x.shape[0] / 2
    if filled.sum() < _WIDE_BLOCK:
        return x
    block, rest = x[:, filled].toarray(), x[:, ~filled]

    def transposed(slopes: np.ndarray) -> np.ndarray:
        sums = np.empty(len(filled), x.dtype)
        sums[filled], sums[~filled] = slopes @ block, slopes @ rest
        return sums

    return LinearOperator(
        x.shape, lambda w: block @ w[filled] + rest @ w[~filled], transposed, dtype=x.dtype
    )


class Examples(NamedTuple):
    """The differences between better and worse hypotheses."""

    x: Matrix  # [rows, weights]
    importance: np.ndarray  # [rows]

    def take(self, chosen: np.ndarray) -> Examples:
        """The rows that this mask marks."""
        return Examples(self.x[np.flatnonzero(chosen)], self.importance[chosen])

    def mean(self, losses: np.ndarray) -> float:
        """The mean of `losses`, [rows], weighted by the rows' importance."""
        return float(np.average(losses.astype(np.float64), weights=self.importance))


@dataclass(frozen=True, eq=False)
class Classifier:
    """Minimises the examples' mean loss + 1/2 sum of l2 (w - anchor)^2. Both are [weights]."""

    loss: Loss
    l2: np.ndarray
    anchor: np.ndarray

    def fit(
        self, examples: Examples, start: np.ndarray, held: np.ndarray | bool = False
    ) -> tuple[np.ndarray, float]:
        """The best weights, and their objective.

        Those that `held` marks stay at `start`. One that no row touches is at its anchor.
        """
        x, shares = examples.x, examples.importance / examples.importance.sum()
        weights = np.where(held, start, self.anchor)
        free = np.flatnonzero((abs(x).sum(0) > 0) & np.logical_not(held))
        if not len(free):
            return weights, examples.mean(self.loss(x @ weights)[0])
        anchored_margins = x @ weights.astype(np.float32)
        x, l2 = x[:, free], self.l2[free]
        # Solving for rescaled weights gives the same optimum in far fewer iterations.
        scale = 1 / np.sqrt((x * x).mean(0) + 4 * l2 + 1e-12)
        x = _for_products(x)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            change = scaled * scale
            losses, slopes = self.loss(anchored_margins + x @ change.astype(np.float32))
            gradient = (shares * slopes) @ x + l2 * change
            return examples.mean(losses) + 0.5 * (l2 * change) @ change, gradient * scale

        first, options = (start - weights)[free] / scale, {"maxiter": 200, "ftol": 1e-7}
        found = optimize.minimize(objective, first, method="L-BFGS-B", jac=True, options=options)
        weights[free] += found.x * scale
        return weights, float(found.fun)

    def best_share(self, examples: Examples, folds: np.ndarray, prunable: np.ndarray) -> float:
        """The share for `pruned` with the least held-out loss. `folds` gives each row's."""
        losses = np.zeros(len(_KEPT_SHARES))
        for fold in np.unique(folds):
            if (held_out := folds == fold).all():
                continue
            # From the anchor: the current weights have seen the held-out sentences.
            weights, _ = self.fit(examples.take(~held_out), self.anchor)
            unseen = examples.take(held_out)
            for i, share in enumerate(_KEPT_SHARES):
                margins = unseen.x @ self.pruned(weights, share, prunable)
                losses[i] += self.loss(margins)[0] @ unseen.importance
        return _KEPT_SHARES[losses.argmin()]

    def pruned(self, weights: np.ndarray, share: float, prunable: np.ndarray) -> np.ndarray:
        """Of the `prunable` weights that have moved, all but the furthest `share` go back."""
        distances = np.abs(weights - self.anchor) * prunable
        moved = np.flatnonzero(distances)
        dropped = moved[np.argsort(-distances[moved])][round(share * len(moved)) :]
        kept = weights.copy()
        kept[dropped] = self.anchor[dropped]
        return kept
