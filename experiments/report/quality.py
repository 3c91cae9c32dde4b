"""Tables of translation quality."""

from __future__ import annotations

from statistics import mean
from typing import Any

from adnn_torch.evaluation.comparison import format_p, mean_and_spread
from experiments.report.common import load, table


def _gain(gain: float | None, p_value: float | None) -> str:
    return "" if gain is None or p_value is None else f"{gain:+.2f} ({format_p(p_value)})"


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


def scores(name: str) -> str:
    results = load(name)["rows"]
    rows = [_cells(row, results[0]) for row in results]
    header = list(dict.fromkeys(column for row in rows for column in row))
    return table(header, [[row.get(column, "") for column in header] for row in rows])


def choice(name: str) -> str:
    """One comparison of `experiments.choices`, on one corpus."""
    rows = [
        [
            system,
            mean_and_spread([run["bleu"] for run in runs]),
            f"{mean(run['length_ratio'] for run in runs):.3f}",
            *(f"{mean(run[key] for run in runs):.0f} s" for key in ("step_seconds", "seconds")),
        ]
        for system, runs in load(name)["rows"].items()
    ]
    return table(["system", "dev", "length", "its last step", "the whole run"], rows)


def by_step(name: str, *corpora: str) -> str:
    """The same with dev BLEU after each step, and the CPU time of the step `joint`."""
    results = [(c, system, runs) for c in corpora for system, runs in load(name, c)["rows"].items()]
    steps = list(dict.fromkeys(step for _, _, runs in results for step in runs[0]["steps"]))
    rows = []
    for corpus, system, runs in results:
        bleus = [[run["steps"][s]["bleu"] for run in runs if s in run["steps"]] for s in steps]
        seconds = mean(run["steps"]["joint"]["cpu_seconds"] for run in runs)
        cells = (mean_and_spread(found) if found else "" for found in bleus)
        rows.append([corpus, system, *cells, f"{seconds:.0f} s"])
    return table(["corpus", "", *(f"`{step}`" for step in steps), "time of `joint`"], rows)


def across(name: str, *corpora: str) -> str:
    """The same on several corpora, as dev BLEU and length ratio."""
    results = [load(name, corpus)["rows"] for corpus in corpora]

    def cell(runs: list[dict[str, float]]) -> str:
        bleu, length = (mean(run[key] for run in runs) for key in ("bleu", "length_ratio"))
        return f"{bleu:.2f}, {length:.3f}"

    rows = [[system, *(cell(result[system]) for result in results)] for system in results[0]]
    return table(["", *corpora], rows)
