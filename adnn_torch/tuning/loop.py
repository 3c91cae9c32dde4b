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
import torch
from torch import Tensor

from adnn_torch.base.checkpoints import load_progress, prefixed, save_progress, under
from adnn_torch.base.progress import Monitor, log, track
from adnn_torch.tuning.evidence import Result, bar, evidence
from adnn_torch.tuning.length import NEARER
from adnn_torch.tuning.tuner import Round, Tuner
from adnn_torch.tuning.tuning_set import TuningSet

Scores = dict[str, Result]  # for "tune", and then for "dev" if there is one
Tensors = dict[str, Tensor]


class Tuning(ABC):
    """The tuning of one pass of a system, in place. `tune` drives it."""

    untuned = False  # whether iteration 0 is a mere guess, which any gain is enough to replace
    learns_from_tune = True

    def __init__(self, tuner: Tuner, tuning: TuningSet, dev: TuningSet | None) -> None:
        self.tuner = tuner
        self.sets = {"tune": tuning} | ({"dev": dev} if dev else {})

    @property
    def judges(self) -> list[str]:
        """The sets by which an iteration is chosen: those that it has not learned from, if any."""
        return list(self.sets)[-1:] if self.learns_from_tune else list(self.sets)

    def convinces(self, new: Scores, old: Scores, weights: int) -> bool:
        """Whether a fit of so many `weights` has gained by more than chance, and lost nowhere."""
        ours, theirs = ([scores[split] for split in self.judges] for scores in (new, old))
        held_out = self.sets[self.judges[-1]] is not self.sets["tune"] or not self.learns_from_tune
        found, needed = evidence(ours, theirs), bar(weights, held_out)
        log.debug(
            f"    it gains {found:.1f} standard errors, and {weights} weights need {needed:.1f}"
        )
        return found > needed and all(a.gain >= b.gain for a, b in zip(ours, theirs, strict=True))

    def fitted_weights(self, parameters: Tensors) -> int:
        """How many numbers were fitted to the tuning set to give these `parameters`."""
        return sum(parameter.numel() for parameter in parameters.values())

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
    weights: int  # how many were fitted for it
    notes: dict[str, Any]

    @property
    def scores(self) -> Scores:
        """The scores of the iteration that was kept."""
        return self.history[self.kept]

    @property
    def report(self) -> dict[str, Any]:
        """As a run's results record it."""
        rows = [{split: result.report for split, result in row.items()} for row in self.history]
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
    tuner, best, kept = tuning.tuner, {}, 0
    history: list[Scores] = []
    if checkpoint and (progress := load_progress(checkpoint)):
        tensors, (kept, bleus) = progress
        history = _restored(under("history", tensors), bleus, tuning)
        log.info(f"  resuming after iteration {len(history) - 1}")
        tuning.load_state_dict(under("state", tensors))
        best = under("best", tensors)

    with tuning.prepared():
        for number in track(range(len(history), tuner.iterations + 1), "iterations"):
            round = Round(number, np.random.default_rng([seed, number]), {}, monitor, threads)
            scores, parameters = tuning.iterate(round, history)
            history.append(scores)
            _record(scores, number, monitor)
            if not number or tuner.select == "last" or _wins(tuning, history, kept, parameters):
                best, kept = parameters, number
            if checkpoint and number < tuner.iterations:
                tensors = prefixed("state", tuning.state_dict()) | prefixed("best", best)
                bleus = [{split: r.bleu for split, r in row.items()} for row in history]
                tensors |= prefixed("history", _statistics(history))
                save_progress(checkpoint, tensors, [kept, bleus])
    notes = tuning.finish(best, kept)
    if tuner.iterations and history[kept]["tune"].length_error(tuner.length_ratio):
        notes["missed_length_ratio"] = tuner.length_ratio
    return Outcome(history, kept, tuning.fitted_weights(best), notes)


def _wins(tuning: Tuning, history: list[Scores], kept: int, parameters: Tensors) -> bool:
    """Whether the last iteration is to replace the one that is `kept`.

    The length that was asked for comes first. Then the gain decides, but a tuned system is given up
    only for one that is convincingly better.
    """
    start, old, new = history[0], history[kept], history[-1]
    errors = [s["tune"].length_error(tuning.tuner.length_ratio) for s in (start, old, new)]
    if abs(errors[2] - errors[1]) > NEARER:
        return errors[2] < errors[1]
    ours, theirs = ([scores[split] for split in tuning.judges] for scores in (new, old))
    if evidence(ours, theirs) <= 0:
        return False
    if tuning.untuned or errors[0] > errors[2] + NEARER:
        return True
    return tuning.convinces(new, start, tuning.fitted_weights(parameters))


def _statistics(history: list[Scores]) -> Tensors:
    """For each set, [iterations, sentences, statistics]."""
    return {
        split: torch.as_tensor(np.stack([row[split].statistics for row in history]))
        for split in history[0]
    }


def _restored(statistics: Tensors, bleus: list[dict[str, float]], tuning: Tuning) -> list[Scores]:
    return [
        {n: Result(s.metric, statistics[n][i].numpy(), row[n]) for n, s in tuning.sets.items()}
        for i, row in enumerate(bleus)
    ]


def _record(scores: Scores, iteration: int, monitor: Monitor) -> None:
    for split, result in scores.items():
        for name, value in result.report.items():
            monitor.scalar(f"{name}/{split}", value, iteration)
    shown = (f"{split} {r.score:.2f} (length {r.length_ratio:.3f})" for split, r in scores.items())
    log.debug(f"  iteration {iteration}: {scores['tune'].metric.title} {', '.join(shown)}")


def announce_length(report: Mapping[str, Any]) -> None:
    """Warn if the `report` of an outcome says that the length could not be held."""
    if (ratio := report.get("missed_length_ratio")) is not None:
        reached = report["iterations"][report["kept"]]["tune"]["length_ratio"]
        log.warning(
            f"length_ratio={ratio:g} is out of reach: the word penalty gets no nearer than "
            f"{reached:.2f} on the tuning set. Check that its references are like the training "
            "text, or ask for a nearer ratio."
        )
