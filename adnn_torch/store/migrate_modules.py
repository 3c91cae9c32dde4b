"""The options and tensors of features that older formats stored, in today's form."""

from __future__ import annotations

from torch import Tensor

from adnn_torch.base.imports import Spec


def upgraded(spec: Spec, state: dict[str, Tensor]) -> tuple[Spec, dict[str, Tensor]]:
    """One module of a model of format version 1 or 2, with any that are nested in it."""
    return spec, state
