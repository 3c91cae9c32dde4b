"""Refusing an autoencoder that cannot fit, before any time is spent on it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import torch

from adnn_torch.base.errors import InputError
from adnn_torch.nn.autoencoder import Layer


def require_room(
    features: int, layers: Sequence[Layer], batch_size: int, device: torch.device
) -> None:
    """Raise `InputError` unless `device` can train these `layers` on so many input `features`."""
    needed, there = _bytes_needed(features, layers, batch_size), _memory(device)
    if needed > there:
        shape = " x ".join(map(str, [features, *(units for units, _ in layers), features]))
        free = " free" if device.type == "cuda" else ""
        raise InputError(
            f"an autoencoder of {shape} needs {needed / 2**30:.1f} GB, and the {device.type} has "
            f"{there / 2**30:.1f}{free}; lower max_features, or choose smaller layers."
        )


def _bytes_needed(features: int, layers: Sequence[Layer], batch_size: int) -> int:
    """The two wide matrices, the inner ones with Adam's state, the factors, and one batch."""
    units = [size for size, _ in layers]
    inner = sum(a * b for a, b in pairwise(units))
    batch = batch_size * (6 * sum(units) + 20 * units[-1] + 4 * batch_size)
    values = features * (units[0] + units[-1] + 2) + 4 * inner + 12 * units[-1] ** 2 + batch
    return values * torch.float32.itemsize


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        # Other programs may hold the rest. What torch has reserved and does not use is ours.
        spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + spare
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container or a batch job may have less
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical
