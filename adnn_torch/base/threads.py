"""How many threads to work with, and how they wait."""

import os

from adnn_torch.base.errors import require_count


def choose_threads(requested: int) -> int:
    """0 asks for all the cores that this process may use."""
    require_count("threads", requested, 0, 1024)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return requested or cores or 1


def let_idle_threads_sleep() -> None:
    """OpenMP reads this as torch is imported. A user's own choice stands.

    By default its threads spin for milliseconds after each operation. Beside another busy process,
    one of them then holds a core while the thread that it waits for has none.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
