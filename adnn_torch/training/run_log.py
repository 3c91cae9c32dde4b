"""What a run reports as it goes: a line for each long stage, and each stage's time and memory."""

from __future__ import annotations

import logging
import re
import resource
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from adnn_torch.base.progress import log
from adnn_torch.evaluation.protocol import Metric
from adnn_torch.training.run_folder import tuning_splits
from adnn_torch.tuning.loop import announce_length

_CLOCKS = {"seconds": time.perf_counter, "cpu_seconds": time.process_time}
# By a stage's first word. The rest of its name fills the braces.
_HEADINGS = {
    "alignment": "aligning the words",
    "index": "indexing the corpus",
    "lm": "preparing the language model",
    "vectors": "training {} word vectors",
    "back-translation": "back-translating the monolingual text",
    "feature": "preparing the feature {}",
    "step": "tuning the step {}",
}


@contextmanager
def run_log(verbose: bool) -> Iterator[list[logging.LogRecord]]:
    """Give each warning once. With `verbose`, log every stage, fold and iteration.

    Yields a list of what has been logged so far.
    """
    records: list[logging.LogRecord] = []
    warnings: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            if (message := record.getMessage()) in warnings:
                return False
            warnings.add(message)
        records.append(record)
        return True

    level = log.level
    log.setLevel(logging.DEBUG if verbose else level)
    log.addFilter(is_new)
    try:
        yield records
    finally:
        log.removeFilter(is_new)
        log.setLevel(level)


@contextmanager
def log_file(path: Path, earlier: Iterable[logging.LogRecord]) -> Iterator[None]:
    """Add the `earlier` records to this file, and then whatever is logged, with the time."""
    with closing(logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")) as handler:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        for record in earlier:
            handler.emit(record)
        log.addHandler(handler)
        try:
            yield
        finally:
            log.removeHandler(handler)


def announce_stage(name: str) -> None:
    """Log the start of a stage. One that each fold repeats is logged only if the run is verbose."""
    kind, _, rest = name.partition(" ")
    if kind in _HEADINGS and "without fold" not in rest:
        log.info(_HEADINGS[kind].format(rest))
    else:
        log.debug(name)


def announce_tuning(step: str, report: dict[str, Any], metric: Metric, has_dev: bool) -> None:
    """Log the iteration that a step has kept, and its score."""
    if report.get("rejected"):
        log.info(f"  {step} is left out, as it does not gain more than chance would")
        return
    iterations, kept = report["iterations"], report["kept"]
    results = zip(tuning_splits(report, has_dev), iterations[kept].values(), strict=False)
    scores = ", ".join(f"{result[metric.name]:.2f} on {name}" for name, result in results)
    which = f"iteration {kept} of {len(iterations) - 1}" if kept else "its starting weights"
    log.info(f"  {step} keeps {which}: {metric.title} {scores}")
    announce_length(report)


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
