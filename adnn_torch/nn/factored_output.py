"""A linear output layer under squared error with sparse targets, which never forms its output.

After Vincent, de Brebisson and Bouthillier (2015). The weights W, [D, d], are kept as V U, and
Q = W^T W is kept up to date. For hidden units H, [n, d], and targets Y, [n, D]:

    |H W^T - Y|^2 = <H Q, H> - 2 <Y W, H> + |Y|^2

and a gradient step, W <- W (a I - r H^T H) + r Y^T H, multiplies U by the bracket and adds to the
few rows of V that Y touches. The bias is a last column of W, met by a constant hidden unit.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from adnn_torch.nn.sparse_input import SparseRows

# No step shrinks a direction of U by more than this, which keeps the bracket invertible.
_MAX_CONTRACTION = 0.8
# Rounding error in V U grows with the condition of U. When U^-1 has stretched some direction
# by the first number, all that it stretches by more than the second are moved into V.
_MAX_STRETCH, _MOVED_STRETCH = 300.0, 10.0
_DIRECTIONS = 64  # the most that are moved at once
_ROWS_PER_BLOCK = 256  # few enough to stay in a CPU's cache between their two products


class FactoredOutput(nn.Module):
    """A linear layer from `units` to `features`. The buffers are V, U, U^-1 and Q."""

    v: Tensor
    u: Tensor
    u_inverse: Tensor
    q: Tensor

    def __init__(self, units: int, features: int) -> None:
        super().__init__()
        self.register_buffer("v", torch.zeros(features, units + 1))
        self.register_buffer("u", torch.eye(units + 1))
        self.register_buffer("u_inverse", torch.eye(units + 1))
        self.register_buffer("q", torch.zeros(units + 1, units + 1))
        self.last_rate = 0.0

    @property
    def weight(self) -> Tensor:
        """W, [D, d + 1], with the bias last. This does form it: for small layers and tests."""
        return self.v @ self.u

    def forward(self, hidden: Tensor, targets: SparseRows) -> Tensor:
        """The mean of 1/2 |W h - y|^2, differentiable in `hidden`."""
        h = functional.pad(hidden, (0, 1), value=1)
        return self._loss(h, h @ self.q, targets.times(self.v) @ self.u, targets)

    @staticmethod
    def _loss(h: Tensor, hq: Tensor, yw: Tensor, targets: SparseRows) -> Tensor:
        squares = float((targets.matrix.data**2).sum())
        return (((hq - 2 * yw) * h).sum() + squares) / (2 * len(h))

    @torch.no_grad()
    def descend(
        self, hidden: Tensor, targets: SparseRows, rate: float, decay: float, factor: float = 1
    ) -> tuple[Tensor, Tensor]:
        """Take one step, and return the loss and its gradient in `hidden` from before it.

        The rate is lowered where the batch's curvature would make the step overshoot, and then
        multiplied by `factor`; `last_rate` is the one used. The decay applies to the bias too, as
        in Eq. 2 of Zhao et al.
        """
        h, n = functional.pad(hidden, (0, 1), value=1), len(hidden)
        yw, hq = targets.times(self.v) @ self.u, h @ self.q
        loss, z = self._loss(h, hq, yw, targets), hq - yw  # z = (H W^T - Y) W
        hh = h @ h.T
        curvature = _largest_eigenvalue(hh) / n + decay
        self.last_rate = factor * min(rate, _MAX_CONTRACTION / curvature)
        r, a = self.last_rate / n, 1 - self.last_rate * decay

        # Q <- a^2 Q - a r (H^T Z + Z^T H) + r^2 H^T E H, where E is the errors' Gram matrix.
        half = z - yw
        errors = h @ half.T
        errors = (errors + errors.T) / 2 + targets.gram(h)
        update = h.T @ torch.addmm(z, errors, h, beta=-a * r, alpha=r * r / 2)
        self.q.mul_(a * a).add_(update).add_(update.T)

        # By the Woodbury identity, H (a I - r H^T H)^-1 = (a I - r H H^T)^-1 H.
        self.u.addmm_(self.u @ h.T, h, beta=a, alpha=-r)
        bracket = hh.mul_(-r)
        bracket.diagonal().add_(a)
        solved = torch.cholesky_solve(h @ self.u_inverse, torch.linalg.cholesky(bracket))
        self.u_inverse.addmm_(h.T, solved, beta=1 / a, alpha=r / a)
        targets.add_transposed(self.v, solved.mul_(r))  # solved = H U^-1, with the new U
        if self._stretch() > _MAX_STRETCH:
            self._recondition()
        return loss, z[:, :-1] / n

    def _stretch(self) -> float:
        """The largest singular value of U^-1."""
        probe = self.u_inverse.sum(0)
        for _ in range(2):
            probe = (self.u_inverse @ (probe / probe.norm())) @ self.u_inverse
        return float(probe.norm().sqrt())

    def _recondition(self) -> None:
        """Move U's small singular values into V, leaving V U as it is. The one cost that has D.

        That holds for any orthonormal directions, so a few rough ones will do.
        """
        stretches, directions = _most_stretched(self.u_inverse.double())
        moved = stretches > _MOVED_STRETCH
        stretches, directions, u = stretches[moved], directions[:, moved], self.u.double()
        self.u.copy_(u.addmm_(directions * (stretches - 1), directions.T @ u))
        self.u_inverse.copy_(torch.linalg.inv(self.u))
        shrink, directions = (directions * (1 / stretches - 1)).T.to(self.v), directions.to(self.v)
        for block in self.v.split(_ROWS_PER_BLOCK) if self.v.is_cpu else [self.v]:
            block.addmm_(block @ directions, shrink)


def _most_stretched(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The largest singular values, and their right vectors as columns, by subspace iteration."""
    # A generator of its own, so that a resumed training makes the same choices.
    start = torch.randn(len(matrix), _DIRECTIONS, generator=torch.Generator().manual_seed(0))
    basis = torch.linalg.qr(matrix @ (matrix.T @ (matrix @ start.to(matrix)))).Q
    _, values, vectors = torch.linalg.svd(basis.T @ matrix, full_matrices=False)
    return values, vectors.T


def _largest_eigenvalue(matrix: Tensor) -> float:
    """An upper bound, as a low estimate could ruin the step. The matrix is semi-definite."""
    power = matrix / matrix.norm()
    # |A^2|_F^(1/2) lies between the largest eigenvalue and |A|_F, and is close to the former.
    return float(matrix.norm() * (power @ power).norm().sqrt())
