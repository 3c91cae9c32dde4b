"""The table of whole words and subwords."""

from __future__ import annotations

from statistics import mean, stdev
from typing import Any

from experiments.report.common import load, table


def tokenizers(name: str) -> str:
    """A row per setting, from the result file `name`."""
    result, rows = load(name), []
    for row in result["rows"]:
        settings = " ".join(f"text.{key}={value}" for key, value in row["text"].items())
        shares = (f"{row[key]:.0%}" for key in ("with_unknown_word", "restored"))
        speed = f"{round(row['lines_per_second'], -3):,.0f}"
        rows.append([f"`{settings}`" if settings else "whole words", *_scores(row), *shares, speed])
    header = ["setting", "BLEU", "gain", "p", "chrF", "unknown", "restored", "lines a second"]
    return table(header, rows)


def _scores(row: dict[str, Any]) -> list[str]:
    bleu = f"{mean(row['bleu']):.2f} ± {stdev(row['bleu']):.2f}"
    against_first = ["", ""] if row["gain"] is None else [f"{row['gain']:+.2f}", f"{row['p']:.3f}"]
    return [bleu, *against_first, f"{mean(row['chrf']):.2f}"]
