"""A table that compares systems on one test set, as text, Markdown or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tabulate import tabulate

from adnn_torch.evaluation.metrics import METRICS, Scorer, Scoring
from adnn_torch.evaluation.significance import paired_bootstrap
from adnn_torch.storage import write_lines

TABLE_FORMATS = {"text": "simple", "markdown": "pipe", "latex": "latex_booktabs"}

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&]|(?<!\w)_|_(?!\w)")


@dataclass(frozen=True)
class Row:
    system: str
    scores: dict[str, list[float]]  # by metric, a value per run
    length_ratio: float
    gain: float | None  # in BLEU over the first row
    p_value: float | None


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    signatures: list[str]

    def table(self, style: str = "text") -> str:
        metrics = list(self.rows[0].scores)
        headers = [
            "system",
            "runs",
            "BLEU",
            "length",
            "gain",
            "p",
            *(METRICS[m] for m in metrics[1:]),
        ]
        cells = [
            [
                _MARKDOWN_SYNTAX.sub(r"\\\g<0>", row.system) if style == "markdown" else row.system,
                str(len(row.scores["bleu"])),
                mean_and_spread(row.scores["bleu"]),
                f"{row.length_ratio:.3f}",
                "" if row.gain is None else f"{row.gain:+.2f}",
                "" if row.p_value is None else f"{row.p_value:.3f}",
                *(mean_and_spread(row.scores[metric]) for metric in metrics[1:]),
            ]
            for row in self.rows
        ]
        table = tabulate(cells, headers, TABLE_FORMATS[style], disable_numparse=True)
        return table.replace("±", r"$\pm$") if style == "latex" else table

    def write(self, stem: Path) -> None:
        for style, suffix in ("text", "txt"), ("markdown", "md"), ("latex", "tex"):
            write_lines(
                Path(f"{stem}.{suffix}"), [str(self) if style == "text" else self.table(style)]
            )

    def __str__(self) -> str:
        return "\n".join([self.table(), "", *self.signatures])

    def _repr_markdown_(self) -> str:
        return self.table("markdown")


def compare_systems(
    systems: Mapping[str, Sequence[Sequence[str]]],
    references: Sequence[Sequence[str]],
    scoring: Scoring,
    metrics: Sequence[str] = ("bleu",),
) -> Comparison:
    """Each system has the translations of one or more runs. The first is the baseline."""
    scorers = {
        name: Scorer(name, references, scoring) for name in dict.fromkeys(["bleu", *metrics])
    }
    rows: list[Row] = []
    baseline: list[np.ndarray] = []
    for system, runs in systems.items():
        statistics = {name: [s.statistics(run) for run in runs] for name, s in scorers.items()}
        scores = {
            name: [s.score(run.sum(0)) for run in statistics[name]] for name, s in scorers.items()
        }
        length, reference_length = np.sum(statistics["bleu"], (0, 1))[:2]
        gain = p_value = None
        if rows:
            gain = float(np.mean(scores["bleu"]) - np.mean(rows[0].scores["bleu"]))
            p_value = paired_bootstrap(baseline, statistics["bleu"], scorers["bleu"].score)
        else:
            baseline = statistics["bleu"]
        rows.append(Row(system, scores, float(length / max(reference_length, 1)), gain, p_value))
    return Comparison(rows, [f"{METRICS[name]}: {s.signature}" for name, s in scorers.items()])


def mean_and_spread(values: Sequence[float]) -> str:
    spread = f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else ""
    return f"{np.mean(values):.2f}{spread}"
