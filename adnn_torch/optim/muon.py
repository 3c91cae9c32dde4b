"""Muon (Jordan et al. 2024): momentum whose singular values are all set to about one."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

_QUINTIC = 3.4445, -4.7750, 2.0315  # the authors': steep at zero, and it leaves 0.7 to 1.2
_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    """For the matrices of hidden layers. `lr` is on Adam's scale, as in Liu et al. (2025)."""

    def __init__(
        self,
        matrices: Iterable[Tensor],
        lr: float,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        """Steps are orthogonalised in `dtype`."""
        super().__init__(matrices, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                state = self.state[matrix]
                if not state:
                    state["velocity"] = torch.zeros_like(matrix)
                velocity = state["velocity"].lerp_(matrix.grad, 1 - group["momentum"])
                ahead = matrix.grad.lerp(velocity, group["momentum"])  # Nesterov's
                size = 0.2 * max(matrix.shape) ** 0.5  # entries of about 0.2, like Adam's
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(orthogonalised(ahead.to(self.dtype)), alpha=group["lr"] * size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """About U V' for `matrix` = U S V', by Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    x = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
