"""Tables of translation quality."""

from __future__ import annotations

from statistics import mean
from typing import Any

from adnn_torch.evaluation.comparison import mean_and_spread
from experiments.report.common import load, table


def _rows(*names: str) -> dict[str, Any]:
    """By system. Tables that share a baseline are one table here."""
    return {row["system"]: row for name in names for row in load(name)["rows"]}


def _gain(gain: float | None, p_value: float | None) -> str:
    return "" if gain is None else f"{gain:+.2f} ({p_value:.3f})"


def _cells(row: dict[str, Any], first: dict[str, Any]) -> dict[str, str]:
    cells = {
        "system": row["system"],
        "dev": f"{row['dev']:.2f}",
        "test": mean_and_spread(row["scores"]["bleu"]),
        "length": f"{row['length_ratio']:.3f}",
        "chrF": f"{mean(row['scores']['chrf']):.2f}",
        "gain (p)": _gain(row["gain"], row["p_value"]),
    }
    if "decoding_ms" in row:
        cells["training"] = f"{row['training_seconds'] / 60:.0f} min"
        cells["decoding"] = f"{row['decoding_ms'] / first['decoding_ms']:.2f}"
    if "gain_over_best" in row:
        cells[f"over {row['rival']} (p)"] = _gain(row["gain_over_best"], row["p_over_best"])
    return cells


def scores(*names: str) -> str:
    results = list(_rows(*names).values())
    rows = [_cells(row, results[0]) for row in results]
    header = list(dict.fromkeys(column for row in rows for column in row))
    return table(header, [[row.get(column, "") for column in header] for row in rows])


def peer_lines(*corpora: str) -> str:
    names = [f"hiero, {tuner}" for tuner in ("PRO", "MERT", "MIRA")]
    rows = [
        [corpus, *(f"{_rows(f'liu2-{corpus}')[name]['bleu_on_peer_lines']:.2f}" for name in names)]
        for corpus in corpora
    ]
    return table(["corpus", *names], rows)
