"""The one tuning loop: decode, optimise, decode again, and keep the best iteration.

With `Trainer` as the tuner of a first pass this is lines 2 to 5 of Algorithm 2 in Liu et al.; with
a linear tuner it is the pre-training of line 1 or the post-training of line 6.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from adnn_torch.base.checkpoints import load_progress, prefixed, save_progress, under
from adnn_torch.base.progress import Monitor, log, track
from adnn_torch.evaluation.bleu import Quality
from adnn_torch.tuning.tuner import Round, Tuner
from adnn_torch.tuning.tuning_set import TuningSet

Scores = dict[str, Quality]  # for "tune", and then for "dev" if there is one
Tensors = dict[str, Tensor]


class Tuning(ABC):
    """The tuning of one pass of a system, in place. `tune` drives it."""

    def __init__(self, tuner: Tuner, tuning: TuningSet, dev: TuningSet | None) -> None:
        self.tuner = tuner
        self.sets = {"tune": tuning} | ({"dev": dev} if dev else {})

    @property
    def judge(self) -> str:
        """The set by whose score an iteration is chosen."""
        return list(self.sets)[-1]

    def prepared(self) -> AbstractContextManager[object]:
        """Holds whatever all the iterations share."""
        return nullcontext()

    @abstractmethod
    def iterate(self, round: Round, history: list[Scores]) -> tuple[Scores, Tensors]:
        """Update the parameters, unless this is round 0. Returns their scores, and a copy."""

    @abstractmethod
    def finish(self, parameters: Tensors, kept: int) -> dict[str, Any]:
        """Adopt the `parameters` of the iteration that is `kept`. Returns anything to report."""

    @abstractmethod
    def state_dict(self) -> Tensors:
        """All that an interrupted tuning needs in order to end as an unbroken one would."""

    @abstractmethod
    def load_state_dict(self, state: Mapping[str, Tensor]) -> None: ...


class Outcome(NamedTuple):
    """The scores of each iteration, and which was kept. Iteration 0 is the start."""

    history: list[Scores]
    kept: int
    notes: dict[str, Any]

    @property
    def report(self) -> dict[str, Any]:
        """As a run's results record it."""
        rows = [{split: score._asdict() for split, score in row.items()} for row in self.history]
        return {"iterations": rows, "kept": self.kept} | self.notes


def tune(
    tuning: Tuning,
    *,
    seed: int = 1,
    threads: int = 1,
    checkpoint: Path | None = None,
    monitor: Monitor = Monitor(),  # noqa: B008
) -> Outcome:
    """Run the iterations that `checkpoint` does not hold yet."""
    tuner, best = tuning.tuner, {}
    history: list[Scores] = []
    if checkpoint and (progress := load_progress(checkpoint)):
        tensors, rows = progress
        history = [{split: Quality(*score) for split, score in row.items()} for row in rows]
        log.info(f"  resuming after iteration {len(history) - 1}")
        tuning.load_state_dict(under("state", tensors))
        best = under("best", tensors)

    def kept() -> int:
        bleus = [scores[tuning.judge].bleu for scores in history]
        return int(np.argmax(bleus)) if tuner.select == "best" else len(bleus) - 1

    with tuning.prepared():
        for number in track(range(len(history), tuner.iterations + 1), "iterations"):
            round = Round(number, np.random.default_rng([seed, number]), {}, monitor, threads)
            scores, parameters = tuning.iterate(round, history)
            history.append(scores)
            if kept() == number:
                best = parameters
            _record(scores, number, monitor)
            if checkpoint and number < tuner.iterations:
                tensors = prefixed("state", tuning.state_dict()) | prefixed("best", best)
                save_progress(checkpoint, tensors, history)
    return Outcome(history, kept(), tuning.finish(best, kept()))


def _record(scores: Scores, iteration: int, monitor: Monitor) -> None:
    for split, score in scores.items():
        monitor.scalar(f"bleu/{split}", score.bleu, iteration)
        monitor.scalar(f"length_ratio/{split}", score.length_ratio, iteration)
    shown = (f"{split} {s.bleu:.2f} (length {s.length_ratio:.3f})" for split, s in scores.items())
    log.debug(f"  iteration {iteration}: BLEU {', '.join(shown)}")
