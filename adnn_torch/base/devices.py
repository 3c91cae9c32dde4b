"""The device and threads that a run or a loaded model works with."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from adnn_torch.base.errors import InputError, require_choice

# A GPU pays for each call. On an H100 this more than halves a beam search's time, in 3 GB.
_GPU_BLOCK_FACTOR = 32


def choose_device(name: str, cluster: str | None = None) -> torch.device:
    """The device that "auto", "cpu" or "cuda" means here."""
    require_choice("device", name, "auto", "cpu", "cuda")
    if cluster and name == "auto":  # that this machine has a GPU says nothing of the others
        return torch.device("cpu")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device=cuda, but torch finds no CUDA device; use device=cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch on the CPU and on this device alone, and then put back the caller's state."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        seed_torch(seed, device)
        yield


def seed_torch(seed: int, device: torch.device) -> None:
    """`torch.manual_seed`, which would also reseed every other GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


def block_size(fits_cache: int, device: torch.device | str) -> int:
    """How many rows to compute at once, given how many suit a CPU's cache."""
    return fits_cache * (_GPU_BLOCK_FACTOR if torch.device(device).type == "cuda" else 1)


def fast_dtype(device: torch.device) -> torch.dtype:
    """The type in which to multiply matrices in training: bfloat16 where the hardware has it."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """A block of training whose matrices are multiplied in `fast_dtype`, if this is a CPU."""
    halved = enabled and device.type == "cpu" and fast_dtype(device) == torch.bfloat16
    return torch.autocast("cpu", torch.bfloat16, enabled=halved)


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    """NumPy's BLAS gets one thread, so that linear tuning rounds alike for any `threads`."""
    before = torch.get_num_threads()
    with threadpool_limits(1, "blas"), threadpool_limits(threads, "openmp"):
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)
