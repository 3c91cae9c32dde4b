"""The device and threads that a run or a loaded model works with."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from threadpoolctl import threadpool_limits

from adnn_torch.base.errors import InputError, require_choice

# A GPU pays for each call. On an H100 this more than halves a beam search's time, in 3 GB.
_GPU_BLOCK_FACTOR = 32

_TORCH_LIBRARIES = ctypes.CDLL(torch._C.__file__)  # which finds the symbols of all that it links
_PAUSE = "omp_pause_resource_all"
_workers_are_lost = False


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
    with own_random_numbers(device):
        seed_torch(seed, device)
        yield


def own_random_numbers(device: torch.device | None = None) -> AbstractContextManager[None]:
    """Put back the generators of the CPU and of `device`, which by default is any GPU in use."""
    device = device or torch.device("cuda" if torch.cuda.is_initialized() else "cpu")
    return torch.random.fork_rng([device] if device.type == "cuda" else [])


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
    with threadpool_limits(1, "blas"), _torch_threads(threads):
        yield


def limiting_torch(threads: int) -> AbstractContextManager[None]:
    """Torch gets no more than `threads`, or than the caller gave it. This takes microseconds."""
    return _torch_threads(min(threads, torch.get_num_threads()))


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    """For this Python thread alone.

    `torch.set_num_threads` would also set the count of any thread that first uses torch meanwhile.
    """
    before = torch.get_num_threads()  # in a new thread, torch first applies its own count
    threads = 1 if _workers_are_lost else threads
    _runtime("omp_set_num_threads", threads)
    mkl_before = _runtime("MKL_Set_Num_Threads_Local", threads)
    try:
        yield
    finally:
        _runtime("omp_set_num_threads", before)
        _runtime("MKL_Set_Num_Threads_Local", mkl_before)


def _runtime(function: str, argument: int) -> int:
    """Call a C function of torch's own OpenMP or MKL, if this build has it."""
    return getattr(_TORCH_LIBRARIES, function, int)(argument)


def _end_workers() -> None:
    """A forked process has none of GNU OpenMP's worker threads, and would wait for them for ever.

    Once they are ended, parent and child each start new ones when they need them.
    """
    _runtime(_PAUSE, 1)  # omp_pause_soft


def _do_without_lost_workers() -> None:
    """Before OpenMP 5 the workers cannot be ended, so a forked process computes in one thread."""
    global _workers_are_lost
    if not hasattr(_TORCH_LIBRARIES, _PAUSE):
        _workers_are_lost = True
        torch.set_num_threads(1)


os.register_at_fork(before=_end_workers, after_in_child=_do_without_lost_workers)
