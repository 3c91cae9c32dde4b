"""Several systems' scores on one test set, and whether they differ by more than chance."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adnn_torch.evaluation.choices import MetricChoice
from adnn_torch.evaluation.metrics import Scorer, Scoring
from adnn_torch.evaluation.protocol import length_ratio

Runs = Sequence[np.ndarray]  # each [sentences, statistics]

_SAMPLES_AT_ONCE = 50  # all of a bootstrap's counts would take 8 kB a sentence


@dataclass(frozen=True)
class Row:
    """One system's scores. `gain` and `p_value` are None in the first row, and where withheld."""

    system: str
    scores: dict[str, list[float]]  # by metric, a value per run; the first is the main metric
    length_ratio: float  # in words if that is BLEU, and otherwise in characters
    gain: float | None  # in that metric, over the first row
    p_value: float | None

    @property
    def runs(self) -> int:
        """How many runs the scores are of."""
        return len(self.scores["bleu"])


@dataclass(frozen=True)
class Scores:
    """A row per system, and what it was computed from."""

    rows: list[Row]
    scorers: list[Scorer]  # the main metric's is first
    translations: Mapping[str, Sequence[Sequence[str]]]  # by system, the lines of each run
    statistics: Mapping[str, Runs]  # by system, in the main metric

    @property
    def signatures(self) -> list[str]:
        """sacreBLEU's account of each metric's settings."""
        return [f"{scorer.title}: {scorer.signature}" for scorer in self.scorers]


def compare_systems(
    systems: Mapping[str, Sequence[Sequence[str]]],
    references: Sequence[Sequence[str]],
    scoring: Scoring,
    metrics: Sequence[str] = ("bleu",),
    *,
    metric: MetricChoice = "bleu",
    gains: bool = True,
    significance: bool = True,
) -> Scores:
    """Score `systems`, each a name with the translations of its runs. The first is the baseline.

    `references` has a list of lines per reference translation. Gains and p are in `metric`, and
    BLEU is always among the other `metrics`. Turn off `gains` and `significance` where the
    sentences could not support them.
    """
    main, *others = (
        Scorer(name, references, scoring) for name in dict.fromkeys([metric, "bleu", *metrics])
    )
    scorers = {scorer.name: scorer for scorer in (main, *others)}
    rows: list[Row] = []
    of_main: dict[str, Runs] = {}
    for system, runs in systems.items():
        statistics = {name: [s.statistics(run) for run in runs] for name, s in scorers.items()}
        scores = {
            name: [s.score(run.sum(0)) for run in statistics[name]] for name, s in scorers.items()
        }
        of_main[system], gain, p_value = statistics[main.name], None, None
        if rows and gains:
            gain = float(np.mean(scores[main.name]) - np.mean(rows[0].scores[main.name]))
        if rows and significance:
            p_value = paired_bootstrap(of_main[rows[0].system], of_main[system], main.score)
        length = float(length_ratio(np.sum(of_main[system], (0, 1))))
        rows.append(Row(system, scores, length, gain, p_value))
    return Scores(rows, list(scorers.values()), systems, of_main)


def mean_and_spread(values: Sequence[float]) -> str:
    """The mean of `values` and, if there are several, their standard deviation."""
    spread = f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else ""
    return f"{np.mean(values):.2f}{spread}"


def resamplings(sentences: int, samples: int, random: np.random.Generator) -> np.ndarray:
    """[samples, sentences]: how often each sentence is drawn into each sample of a bootstrap."""
    return random.multinomial(sentences, np.full(sentences, 1 / sentences), samples)


def paired_bootstrap(
    baseline: Runs,
    system: Runs,
    score: Callable[[np.ndarray], float],
    samples: int = 1000,
    seed: int = 1,
) -> float:
    """The two-sided p-value of the difference between two systems' mean scores (Koehn 2004).

    Each sample draws the sentences, the same for both systems, and draws each system's runs, so
    that the instability of tuning counts against a difference too (Clark et al. 2011).

    `baseline` and `system` have an array of [sentences, statistics] per run, and `score` turns a
    sum of such rows into a score. The least possible result is 1 / (`samples` + 1).
    """
    random = np.random.default_rng(seed)
    all_runs = np.array([*system, *baseline], np.float64)
    sizes = (min(_SAMPLES_AT_ONCE, left) for left in range(samples, 0, -_SAMPLES_AT_ONCE))
    parts = [resamplings(len(baseline[0]), size, random) @ all_runs for size in sizes]
    totals = np.concatenate(parts, 1)  # [runs, samples, statistics]

    def resampled(runs: np.ndarray) -> np.ndarray:
        scores = np.array([list(map(score, run)) for run in runs])
        drawn = random.integers(len(runs), size=scores.shape)
        return np.take_along_axis(scores, drawn, 0).mean(0)

    def observed(runs: Runs) -> float:
        return float(np.mean([score(run.sum(0)) for run in runs]))

    differences = resampled(totals[: len(system)]) - resampled(totals[len(system) :])
    # Centred, the resampled differences show what chance alone would give.
    by_chance = np.abs(differences - differences.mean())
    return float(
        ((by_chance >= abs(observed(system) - observed(baseline))).sum() + 1) / (samples + 1)
    )


def format_p(p_value: float) -> str:
    """Three decimals. Where no sample reached the observed difference, only a bound is known."""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
