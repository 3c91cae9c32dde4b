"""Tables of translation quality."""

from __future__ import annotations

from statistics import mean
from typing import Any

from adnn_torch.base.files import read_json
from adnn_torch.evaluation.comparison import format_p, mean_and_spread
from experiments.measuring import RESULTS
from experiments.report.common import load, table


def _gain(gain: float | None, p_value: float | None) -> str:
    return "" if gain is None or p_value is None else f"{gain:+.2f} ({format_p(p_value)})"


def scores(name: str, costs: str = "") -> str:
    results, rows = load(name)["rows"], []
    for row in results:
        cells = {
            "system": row["system"],
            "dev": f"{row['dev']:.2f}",
            "test": mean_and_spread(row["scores"]["bleu"]),
            "gain (p)": _gain(row["gain"], row["p_value"]),
        }
        if costs:
            cells["training"] = f"{row['training_seconds'] / 60:.0f} min"
            cells["decoding"] = f"{row['decoding_ms'] / results[0]['decoding_ms']:.1f}"
        elif "gain_over_best" in row:
            cells[f"over {row['rival']} (p)"] = _gain(row["gain_over_best"], row["p_over_best"])
        rows.append(cells)
    header = list(dict.fromkeys(column for row in rows for column in row))
    return table(header, [[row.get(column, "") for column in header] for row in rows])


def liu(*corpora: str) -> str:
    def cell(row: dict[str, Any]) -> str:
        bleu = mean_and_spread(row["scores"]["bleu"])
        if row["system"] not in ("adnn_e", "adnn_d"):
            return bleu
        return f"{bleu} ({row['gain_over_best']:+.2f}, {format_p(row['p_over_best'])})"

    by_system = zip(*(load("liu", corpus)["rows"] for corpus in corpora), strict=True)
    return table(
        ["system", *corpora], [[rows[0]["system"], *map(cell, rows)] for rows in by_system]
    )


def choices(*names: str) -> str:
    """The comparisons of `experiments.choices`, on each corpus that has them."""
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for name in names:
        for path in sorted(RESULTS.glob(f"{name}-*.json")):
            for system, runs in read_json(path)["rows"].items():
                bleu = mean(run["bleu"] for run in runs)
                cells.setdefault((name, system), {})[path.stem.partition("-")[2]] = f"{bleu:.2f}"
    corpora = sorted({corpus for row in cells.values() for corpus in row})
    rows = [[*key, *(row.get(corpus, "") for corpus in corpora)] for key, row in cells.items()]
    return table(["choice", "", *corpora], rows)


def lattices(corpus: str) -> str:
    first, *_ = rows = load("lattices", corpus)["rows"]
    cells = [
        [
            *(row["input"], row["tuned_on"], f"{row['bleu']:.2f}"),
            "" if row is first else _gain(row["bleu"] - first["bleu"], row["p"]),
            f"{row['ms']:.1f} ms",
        ]
        for row in rows
    ]
    return table(["input", "tuned on", "dev BLEU", "gain (p)", "a line"], cells)


def confidence(*corpora: str) -> str:
    """How well it separates the words that the reference has from the others."""
    rows = []
    for corpus in corpora:
        result = load("confidence", corpus)
        (row,) = (row for row in result["rows"] if row["lm_weight"] == result["lm_weight"])
        lowest, *_, highest = result["bands"]
        ends = (f"{band['right'] / band['words']:.0%}" for band in (lowest, highest))
        rows.append([corpus, f"{row['forest']['auc']:.2f}", *ends])
    bands = "right at a confidence under 0.25", "over 0.95"
    return table(["corpus", "area under the ROC curve", *bands], rows)
