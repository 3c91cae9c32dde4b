"""Tables about the sparse features and the autoencoder."""

from __future__ import annotations

from typing import Any

from experiments.report.common import load, table


def weights(corpus: str) -> str:
    rows = [
        [family, f"{found['count']:,}", *(f"`{n}` {w:+.3f}" for w, n in _extremes(found))]
        for family, found in load("codes", corpus)["weights"].items()
    ]
    return table(["family", "weights", "highest", "lowest"], rows)


def _extremes(family: dict[str, Any]) -> list[tuple[float, str]]:
    return [family["highest"], family["lowest"]]


def training_speed(*devices: str) -> str:
    rows = []
    for device in devices:
        result = load("autoencoder", device)
        for size in result["sizes"]:
            rows.append([f"{size['features']:,}", "ours", *_cost(size)])
            if "plain" in size:
                rows.append([f"{size['features']:,}", "dense", *_cost(size["plain"])])
    return table(["inputs", "", "rules a second", "peak memory"], rows)


def _cost(row: dict[str, float]) -> list[str]:
    return [f"{row['rules_per_second']:,.0f}", f"{row['peak_gb']:.1f} GB"]
