"""How many threads to work with."""

import os

from adnn_torch.errors import require_count


def choose_threads(requested: int) -> int:
    """0 asks for all the cores that this process may use."""
    require_count("threads", requested, 0, 1024)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return requested or cores or 1
