"""A table that compares systems on one test set, as text, Markdown or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tabulate import tabulate

from adnn_torch.base.errors import require_choice
from adnn_torch.base.files import write_lines
from adnn_torch.evaluation.choices import MetricChoice
from adnn_torch.evaluation.metrics import METRICS, Scorer, Scoring
from adnn_torch.evaluation.protocol import length_ratio

TABLE_FORMATS = {"text": "simple", "markdown": "pipe", "latex": "latex_booktabs"}

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&]|(?<!\w)_|_(?!\w)")


@dataclass(frozen=True)
class Row:
    """One system's scores. `gain` and `p_value` are None in the first row, and where withheld."""

    system: str
    scores: dict[str, list[float]]  # by metric, a value per run; the first is the main metric
    length_ratio: float  # in words if that is BLEU, and otherwise in characters
    gain: float | None  # in that metric, over the first row
    p_value: float | None


@dataclass(frozen=True)
class Comparison:
    """A row per system, sacreBLEU's signature per metric, and `notes` on how to read them."""

    rows: list[Row]
    signatures: list[str]
    notes: Sequence[str] = ()

    def table(self, style: str = "text") -> str:
        """The rows alone, as "text", "markdown" or "latex". An empty column is left out."""
        require_choice("style", style, *TABLE_FORMATS)
        rows = [_cells(row, style) for row in self.rows]
        headers = [header for header in rows[0] if any(row[header] for row in rows)]
        cells = [[row[header] for header in headers] for row in rows]
        table = tabulate(cells, headers, TABLE_FORMATS[style], disable_numparse=True)
        return table.replace("±", r"$\pm$") if style == "latex" else table

    def write(self, stem: Path) -> None:
        """Write STEM.txt, STEM.md and STEM.tex."""
        texts = str(self), self._repr_markdown_(), self.table("latex")
        for path, text in zip(table_files(stem), texts, strict=True):
            write_lines(path, [text])

    def __str__(self) -> str:
        parts = self.table(), "\n".join(self.notes), "\n".join(self.signatures)
        return "\n\n".join(filter(None, parts))

    def _repr_markdown_(self) -> str:
        return "\n\n".join([self.table("markdown"), *map(_markdown, self.notes)])


def table_files(stem: Path) -> list[Path]:
    """The files that `Comparison.write` writes."""
    return [Path(f"{stem}.{suffix}") for suffix in ("txt", "md", "tex")]


def _cells(row: Row, style: str) -> dict[str, str]:
    main, *others = (
        {METRICS.get(metric, metric.rpartition(".")[2]): mean_and_spread(values)}
        for metric, values in row.scores.items()
    )
    return {
        "system": _markdown(row.system) if style == "markdown" else row.system,
        "runs": str(len(row.scores["bleu"])),
        **main,
        "length": f"{row.length_ratio:.3f}",
        "gain": "" if row.gain is None else f"{row.gain:+.2f}",
        "p": "" if row.p_value is None else format_p(row.p_value),
        **{title: cell for column in others for title, cell in column.items()},
    }


def _markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def compare_systems(
    systems: Mapping[str, Sequence[Sequence[str]]],
    references: Sequence[Sequence[str]],
    scoring: Scoring,
    metrics: Sequence[str] = ("bleu",),
    *,
    metric: MetricChoice = "bleu",
    gains: bool = True,
    significance: bool = True,
) -> Comparison:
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
    baseline: list[np.ndarray] = []
    for system, runs in systems.items():
        statistics = {name: [s.statistics(run) for run in runs] for name, s in scorers.items()}
        scores = {
            name: [s.score(run.sum(0)) for run in statistics[name]] for name, s in scorers.items()
        }
        of_runs, gain, p_value = statistics[main.name], None, None
        if not rows:
            baseline = of_runs
        if rows and gains:
            gain = float(np.mean(scores[main.name]) - np.mean(rows[0].scores[main.name]))
        if rows and significance:
            p_value = paired_bootstrap(baseline, of_runs, main.score)
        length = float(length_ratio(np.sum(of_runs, (0, 1))))
        rows.append(Row(system, scores, length, gain, p_value))
    return Comparison(rows, [f"{s.title}: {s.signature}" for s in scorers.values()])


def mean_and_spread(values: Sequence[float]) -> str:
    """The mean of `values` and, if there are several, their standard deviation."""
    spread = f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else ""
    return f"{np.mean(values):.2f}{spread}"


Runs = Sequence[np.ndarray]  # each [sentences, statistics]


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
    counts = resamplings(len(baseline[0]), samples, random)

    def resampled(runs: Runs) -> np.ndarray:
        scores = np.array([[score(total) for total in counts @ run] for run in runs])
        drawn = random.integers(len(runs), size=scores.shape)
        return np.take_along_axis(scores, drawn, 0).mean(0)

    def observed(runs: Runs) -> float:
        return float(np.mean([score(run.sum(0)) for run in runs]))

    differences = resampled(system) - resampled(baseline)
    # Centred, the resampled differences show what chance alone would give.
    by_chance = np.abs(differences - differences.mean())
    return float(
        ((by_chance >= abs(observed(system) - observed(baseline))).sum() + 1) / (samples + 1)
    )


def format_p(p_value: float) -> str:
    """Three decimals. Where no sample reached the observed difference, only a bound is known."""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
