"""The main systems side by side, with the Transformer that eole trained."""

from __future__ import annotations

from adnn_torch.base.files import read_json
from adnn_torch.evaluation.comparison import mean_and_spread
from experiments.headline import SYSTEMS
from experiments.measuring import RESULTS
from experiments.report.common import load, table


def headline(*names: str) -> str:
    """Test BLEU. A name is a corpus, perhaps with the number of pairs that were taken of it."""
    rows = []
    for name in names:
        recorded, (corpus, _, pairs) = load("headline", name)["runs"], name.partition("-")
        anchors = [*map(read_json, RESULTS.glob(f"anchor-{name}-*.json"))]
        longest = sorted(anchors, key=lambda anchor: anchor["minutes"])[-1:]
        columns = [*(recorded.get(system, []) for system in SYSTEMS), longest]
        cells = (mean_and_spread([r["test"]["bleu"] for r in c]) if c else "" for c in columns)
        rows.append([f"{corpus}, {int(pairs):,} pairs" if pairs else corpus, *cells])
    return table(["corpus", *(f"`{system}`" for system in SYSTEMS), "eole"], rows)
