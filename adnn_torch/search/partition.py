"""The forests' log-partitions and marginals as torch functions of their arcs' scores."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from adnn_torch.search.forest import Forests


def log_partitions_and_marginals(forests: Forests, scores: Tensor) -> tuple[Tensor, Tensor]:
    """[sentences] and [arcs], from `scores` of [arcs]. The second is the gradient of the first.

    Both are differentiable. They are computed on the CPU, in double precision, and come back with
    the type and on the device of `scores`.
    """
    return _InsideOutside.apply(scores, forests)


def to_array(scores: Tensor) -> np.ndarray:
    """The scores as C++ takes them."""
    return scores.detach().to("cpu", torch.float64).numpy()


class _InsideOutside(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, forests: Forests) -> tuple[Tensor, Tensor]:
        log_partitions, marginals = map(scores.new_tensor, forests.marginals(to_array(scores)))
        ctx.forests = forests
        ctx.save_for_backward(scores, marginals)
        ctx.set_materialize_grads(False)
        return log_partitions, marginals

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor, None]:
        (scores, marginals), (of_log_partitions, of_marginals) = ctx.saved_tensors, gradients
        gradient = torch.zeros_like(scores)
        if of_log_partitions is not None:
            sentence_ids = torch.as_tensor(ctx.forests.sentence_ids, device=scores.device)
            gradient = gradient + of_log_partitions[sentence_ids] * marginals
        if of_marginals is not None:
            product = _HessianProduct.apply(scores.detach(), of_marginals, ctx.forests)
            gradient = gradient + product + _NoThirdDerivative.apply(scores)
        return gradient, None


class _HessianProduct(torch.autograd.Function):
    """A function that is its own derivative by `values`, which torch's `hvp` and `jvp` take."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, values: Tensor, forests: Forests) -> Tensor:
        ctx.forests = forests
        ctx.save_for_backward(scores)
        return scores.new_tensor(forests.covariances(to_array(scores), to_array(values)))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        return None, _HessianProduct.apply(*ctx.saved_tensors, *gradients, ctx.forests), None


class _NoThirdDerivative(torch.autograd.Function):
    """Zeros with no `backward`, so that a third derivative is an error and not a wrong value."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor) -> Tensor:
        return torch.zeros_like(scores)
