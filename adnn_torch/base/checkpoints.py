"""Tensors on disk, in safetensors files with a little JSON beside them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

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
    """SHA-256 of a tensor's type, shape and values."""
    flat = tensor.detach().cpu().to_dense().contiguous().flatten()
    return digest(
        str(tensor.dtype), tensor.shape, flat.view(torch.uint8).numpy() if len(flat) else 0
    )


def save_progress(path: Path, tensors: Mapping[str, Tensor], notes: Any) -> None:
    """Write the state of unfinished work, with a checksum."""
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
    """The inverse of `prefixed`: those with this prefix, without it."""
    start = f"{prefix}/"
    return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}


Optimizers: TypeAlias = torch.optim.Optimizer | list[torch.optim.Optimizer]


def save_checkpoint(
    path: Path, module: nn.Module, optimizers: Optimizers, notes: dict[str, Any]
) -> None:
    """Write the progress of a module's training."""
    tensors = prefixed("module", module.state_dict())
    for number, optimizer in _numbered(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= prefixed(f"{number}.{index}", state)
    save_progress(path, tensors, notes)


def load_checkpoint(path: Path, module: nn.Module, optimizers: Optimizers) -> dict[str, Any]:
    """Restore both from a checkpoint. Returns its notes, which are empty if there is none."""
    if not (progress := load_progress(path)):
        return {}
    tensors, notes = progress
    module.load_state_dict(under("module", tensors))
    for number, optimizer in _numbered(optimizers):
        saved = optimizer.state_dict()
        indices = (index for group in saved["param_groups"] for index in group["params"])
        saved["state"] = {i: state for i in indices if (state := under(f"{number}.{i}", tensors))}
        optimizer.load_state_dict(saved)
    return notes


def _numbered(optimizers: Optimizers) -> Iterable[tuple[int, torch.optim.Optimizer]]:
    return enumerate(optimizers if isinstance(optimizers, list) else [optimizers])
