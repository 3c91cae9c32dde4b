"""Muon (Jordan et al. 2024): momentum whose singular values are all set to about one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor

# Each a s + b s^3 + c s^5 is the nearest to 1 over the range that the one before leaves (Amsel
# et al. 2025). Together they take singular values from 0.02 to 1.02 to within 0.11 of 1.
_QUINTICS = (7.5738, -20.8915, 14.7576), (3.2065, -2.3608, 0.4805), (2.2230, -1.5776, 0.3975)
# Below it the squares in a norm underflow, and a singular value that is left over 1 explodes.
_LEAST_NORM = 1e-14


class Muon(torch.optim.Optimizer):
    """An optimiser of hidden layers' matrices. `lr` is on Adam's scale, as in Liu et al. (2025).

    `torch.optim.Muon` takes five iterations where this takes three, and always multiplies in
    bfloat16, which is over ten times as slow on a processor that lacks it.
    """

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
            by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
            for matrix in group["params"]:
                by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():  # small products are faster in batches
                ahead = [self._ahead(matrix, group["momentum"]) for matrix in matrices]
                steps = orthogonalised(torch.stack(ahead))
                size = 0.2 * max(shape) ** 0.5  # entries of about 0.2, like Adam's
                for matrix, step in zip(matrices, steps, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.sub_(step, alpha=group["lr"] * size)

    def _ahead(self, matrix: Tensor, momentum: float) -> Tensor:
        """Update the matrix's velocity, and return Nesterov's direction."""
        state, gradient = self.state[matrix], cast(Tensor, matrix.grad)
        if not state:
            state["velocity"] = torch.zeros_like(matrix)
        velocity = state["velocity"].lerp_(gradient, 1 - momentum)
        return gradient.lerp(velocity, momentum).to(self.dtype)


def orthogonalised(matrices: Tensor) -> Tensor:
    """About U V' for each U S V' of [matrices, rows, columns], by Newton-Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT.contiguous()).mT
    gram = matrices @ matrices.mT
    # The Gram matrix's norm bounds the largest singular value more tightly than the matrix's own.
    scale = gram.norm(dim=(1, 2), keepdim=True).clamp(min=_LEAST_NORM).rsqrt()
    x, gram = matrices * scale, gram * scale.square()
    for step, (a, b, c) in enumerate(_QUINTICS):
        gram = x @ x.mT if step else gram
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
