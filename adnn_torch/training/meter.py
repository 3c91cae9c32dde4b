"""The time and peak memory of pieces of work."""

from __future__ import annotations

import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CLOCKS = {"seconds": time.perf_counter, "cpu_seconds": time.process_time}


class Meter:
    """Wall time, this process' CPU time, and peak memory. Times exclude nested stages'."""

    def __init__(self) -> None:
        self._open: list[dict[str, float]] = []

    @contextmanager
    def measure(self) -> Iterator[dict[str, float]]:
        """Yields `seconds`, `cpu_seconds` and `peak_mb`, which are complete when the block ends."""
        self._note_peak()
        cost = {"seconds": 0.0, "cpu_seconds": 0.0, "peak_mb": 0.0}
        self._open.append(cost)
        starts = {name: clock() for name, clock in _CLOCKS.items()}
        try:
            yield cost
        finally:
            self._note_peak()
            self._open.pop()
            for name, clock in _CLOCKS.items():
                elapsed = clock() - starts[name]
                cost[name] += elapsed
                if self._open:
                    self._open[-1][name] -= elapsed

    def _note_peak(self) -> None:
        # Only Linux can reset the peak; elsewhere it is the process' so far.
        peak_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            1024 if sys.platform == "darwin" else 1
        )
        with suppress(OSError):
            if match := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
                peak_kb = int(match[1])
            Path("/proc/self/clear_refs").write_text("5")
        if self._open:
            self._open[-1]["peak_mb"] = max(self._open[-1]["peak_mb"], round(peak_kb / 1024))
