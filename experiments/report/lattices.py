"""The table of lattices against a recogniser's best paths."""

from __future__ import annotations

from adnn_torch.evaluation.comparison import format_p
from experiments.report.common import load, table


def lattices(corpus: str) -> str:
    rows = load("lattices", corpus)["rows"]
    first, cells = rows[0], []
    for row in rows:
        gain = f"{row['bleu'] - first['bleu']:+.2f} ({format_p(row['p'])})"
        weight = "" if row is first else f"{row['weight_over_lm']:.2f}"
        quality = f"{row['bleu']:.2f}", "" if row is first else gain, f"{row['length_ratio']:.3f}"
        times = f"{row['ms']:.1f} ms", f"{row['ms'] / first['ms']:.1f}"
        cells.append([row["input"], row["tuned_on"], weight, *quality, *times])
    header = ["input", "tuned on", "`lattice` / `lm`", "dev BLEU", "gain (p)", "length"]
    return table([*header, "time a line", "relative"], cells)
