"""What a run tells its user as it goes: a line for each long stage, and each warning once."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from adnn_torch.base.progress import log

# By a stage's first word. The rest of its name fills the braces.
_HEADINGS = {
    "alignment": "aligning the words",
    "index": "indexing the corpus",
    "lm": "preparing the language model",
    "vectors": "training {} word vectors",
    "feature": "preparing the feature {}",
    "step": "tuning the step {}",
}


@contextmanager
def run_log(verbose: bool) -> Iterator[None]:
    """The log of one run. If it is `verbose`, it has every stage, fold and iteration."""
    warned: set[str] = set()

    def is_news(record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        repeated = record.getMessage() in warned
        warned.add(record.getMessage())
        return not repeated

    level = log.level
    log.setLevel(logging.DEBUG if verbose else level)
    log.addFilter(is_news)
    try:
        yield
    finally:
        log.removeFilter(is_news)
        log.setLevel(level)


def announce_stage(name: str) -> None:
    """The stages that each fold repeats are details."""
    kind, _, rest = name.partition(" ")
    if kind in _HEADINGS and "without fold" not in rest:
        log.info(_HEADINGS[kind].format(rest))
    else:
        log.debug(name)


def announce_tuning(step: str, report: dict[str, Any]) -> None:
    """How a step ended, from what its stage reports."""
    iterations, kept = report["iterations"], report["kept"]
    scores = ", ".join(f"{s['bleu']:.2f} on {split}" for split, s in iterations[kept].items())
    which = f"iteration {kept} of {len(iterations) - 1}" if kept else "its starting weights"
    log.info(f"  {step} keeps {which}: BLEU {scores}")
