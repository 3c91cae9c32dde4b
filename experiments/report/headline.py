"""The main systems side by side, with the Transformer that eole trained."""

from __future__ import annotations

from statistics import mean
from typing import Any

from adnn_torch.evaluation.comparison import mean_and_spread
from adnn_torch.storage import read_json
from experiments.headline import SYSTEMS
from experiments.measuring import RESULTS
from experiments.report.common import load, table

Runs = list[dict[str, Any]]


def anchors_on(corpus: str) -> Runs:
    """eole's trainings, from the shortest."""
    anchors = map(read_json, RESULTS.glob(f"anchor-{corpus}-*.json"))
    return sorted(anchors, key=lambda anchor: anchor["minutes"])


def _cells(runs: Runs) -> list[str]:
    def of_test(key: str) -> list[float]:
        return [run["test"][key] for run in runs]

    minutes = mean(run["training_seconds"] for run in runs) / 60
    return [
        str(len(runs)),
        mean_and_spread([run["dev"]["bleu"] for run in runs]),
        mean_and_spread(of_test("bleu")),
        f"{mean(of_test('chrf')):.2f}",
        f"{mean(of_test('length_ratio')):.3f}",
        f"{'over ' if any(run.get('interrupted') for run in runs) else ''}{minutes:.0f} min",
        f"{mean(run['decoding_ms'] for run in runs):.1f} ms",
    ]


def headline(corpus: str) -> str:
    header = [corpus, "runs", "dev", "test", "chrF", "length", "training", "a sentence"]
    blank = [""] * (len(header) - 1)
    recorded = load("headline", corpus)["runs"]
    rows = [
        [f"`{name}`", *(_cells(recorded[name]) if name in recorded else blank)] for name in SYSTEMS
    ]
    rows += [["eole", *_cells([anchor])] for anchor in anchors_on(corpus)]
    return table(header, rows)


def beam_sizes(corpus: str) -> str:
    """The hybrid's time, also as a multiple of that of eole's shortest training."""
    result, anchor = load("beam", corpus), anchors_on(corpus)[0]
    before, rows = result["rules_ms"] + result["first_pass_ms"], []
    for row in result["rows"]:
        whole = before + row["beam_ms"]
        quality = f"{row['bleu']:.2f}", f"{row['length_ratio']:.3f}"
        times = (f"{ms:.1f} ms" for ms in (before, row["beam_ms"], whole))
        rows.append([row["size"], *quality, *times, f"{whole / anchor['decoding_ms']:.1f}"])
    header = ["`beam.size`", "dev BLEU", "length", "first pass", "beam", "in all"]
    return table([*header, f"times eole's at {anchor['beam']}"], rows)
