"""Tensors on disk, in safetensors files with JSON notes.

A checkpoint is such a file with a checksum, as it lies in no checksummed folder. Training and
tuning write it with `save_progress`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import atomic, digest
from adnn_torch.base.progress import log


def save_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Any = None) -> None:
    """Write the file whole or not at all. `notes` is anything that JSON can hold."""
    with atomic(path) as scratch:
        plain, seen = {}, set()
        for name, tensor in tensors.items():
            plain[name] = tensor = tensor.detach().cpu().contiguous()
            if (memory := tensor.untyped_storage().data_ptr()) in seen:
                plain[name] = tensor.clone()  # safetensors refuses tied weights
            seen.add(memory)
        try:
            save_file(plain, scratch, {"notes": json.dumps(notes)})
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None
        scratch.chmod(scratch.parent.stat().st_mode & 0o666)  # safetensors makes private files


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors, on the CPU, and the notes."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            notes = json.loads((file.metadata() or {}).get("notes", "null"))
            return {name: file.get_tensor(name) for name in names}, notes
    except SafetensorError as error:
        raise InputError(f"{path}: it is damaged ({error}); restore or remove it.") from None


def tensor_digest(tensor: Tensor) -> str:
    """The `digest` of a tensor's type, shape and values."""
    flat = tensor.detach().cpu().to_dense().contiguous().flatten()
    return digest(
        str(tensor.dtype), tensor.shape, flat.view(torch.uint8).numpy() if len(flat) else 0
    )


def save_progress(path: Path, tensors: Mapping[str, Tensor], notes: Any) -> None:
    """Write a checkpoint: the state of unfinished work."""
    save_tensors(path, tensors, [notes, _checksum(tensors, notes)])


def load_progress(path: Path) -> tuple[dict[str, Tensor], Any] | None:
    """What `save_progress` wrote, or None if the work has to start from the beginning."""
    if not path.exists():
        return None
    with suppress(InputError, TypeError, ValueError):
        tensors, (notes, checksum) = load_tensors(path)
        if checksum == _checksum(tensors, notes):
            return tensors, notes
    log.warning(f"{path} is damaged, so that work starts again.")
    return None


def _checksum(tensors: Mapping[str, Tensor], notes: Any) -> str:
    return digest({name: tensor_digest(tensor) for name, tensor in tensors.items()}, notes)


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors, renamed `prefix/name`."""
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names begin with `prefix/`, renamed without it."""
    start = f"{prefix}/"
    return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}


def training_state(module: nn.Module, optimizers: Sequence[Optimizer]) -> dict[str, Tensor]:
    """The tensors of a module and of its optimisers, for a checkpoint.

    The flattened state of `torch.distributed.checkpoint` cannot be loaded if a parameter has had no
    gradient yet, as that of a softmax's rarest class may not have.
    """
    tensors = prefixed("module", module.state_dict())
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= prefixed(f"{number}.{index}", state)
    return tensors


def restore_training_state(
    module: nn.Module, optimizers: Sequence[Optimizer], tensors: Mapping[str, Tensor]
) -> None:
    """Load what `training_state` gave. The optimisers keep their own settings."""
    module.load_state_dict(under("module", tensors))
    for number, optimizer in enumerate(optimizers):
        saved = optimizer.state_dict()
        indices = (index for group in saved["param_groups"] for index in group["params"])
        saved["state"] = {i: state for i in indices if (state := under(f"{number}.{i}", tensors))}
        optimizer.load_state_dict(saved)
