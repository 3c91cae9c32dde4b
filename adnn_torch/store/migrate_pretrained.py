"""The checksums of pretrained models that older formats stored: one number, from their matrices."""

from __future__ import annotations

import math
from collections.abc import Callable

from torch import Tensor, nn

from adnn_torch.base.imports import Spec
from adnn_torch.features.pretrained.model import Pretrained


def with_new_checksums(
    spec: Spec, state: dict[str, Tensor], build: Callable[[Spec], nn.Module]
) -> dict[str, Tensor]:
    """A module's `state`, with today's checksum in place of each old one that its model has."""
    if not any(key.endswith(".checksum") for key in state):
        return state
    state = dict(state)
    for name, handle in build(spec).named_modules():
        key = f"{name}.checksum"
        if isinstance(handle, Pretrained) and key in state:
            if not math.isclose(state[key], _old_checksum(handle.model.network), rel_tol=1e-6):
                raise handle.mismatch()
            state[key] = handle.checksum
    return state


def _old_checksum(network: nn.Module) -> float:
    matrices = (w for name, w in network.named_parameters() if w.ndim == 2 and "pooler" not in name)
    return sum(float(weights.abs().sum(1).double().mean()) for weights in matrices)
