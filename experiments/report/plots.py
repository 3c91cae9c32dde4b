"""Test BLEU against training time and against the corpus' size, from the headline results.

python -m experiments.report.plots time tanaka pydocs
python -m experiments.report.plots size tanaka 2000 5000 15000 47000
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from statistics import mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.headline import SYSTEMS
from experiments.report.common import DOCS, load
from experiments.report.headline import Runs, anchors_on, had_bfloat16, training_minutes

_COLOURS = {name: f"C{number}" for number, name in enumerate([*SYSTEMS, "eole"])}
_ALONE = "transformer", "eole"  # drawn with squares, as they use no rules
_BY_SIZE = "hiero", "best", "hybrid", "transformer"


def by_time(corpora: Sequence[str]) -> Figure:
    figure = Figure((2 + 3.2 * len(corpora), 3.4), layout="constrained")
    for corpus, axes in zip(
        corpora, figure.subplots(1, len(corpora), squeeze=False)[0], strict=True
    ):
        series = {name: [runs] for name, runs in load("headline", corpus)["runs"].items()}
        series["eole"] = [[anchor] for anchor in anchors_on(corpus)]
        for name in filter(series.get, _COLOURS):
            minutes = list(map(training_minutes, series[name]))
            _draw(axes, name, minutes, series[name], line="none")  # the machines differ
        _label(axes, corpus, "CPU minutes of training", [1, 3, 10, 30, 100])
    _add_legend(figure)
    return figure


def by_size(corpus: str, sizes: Sequence[int]) -> Figure:
    """The last of the `sizes`, in pairs, is that of the whole corpus with its tune split."""
    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    parts = [load("headline", corpus, str(size)) for size in sizes[:-1]]
    results = [result["runs"] for result in (*parts, load("headline", corpus))]
    for name in _BY_SIZE:
        if all(name in runs for runs in results):
            _draw(axes, name, sizes, [runs[name] for runs in results], line="solid")
    _label(axes, corpus, "pairs for training and tuning", sizes)
    _add_legend(figure)
    return figure


def _draw(
    axes: Axes, name: str, places: Sequence[float], points: Sequence[Runs], line: str
) -> None:
    bleus = [mean(run["test"]["bleu"] for run in runs) for runs in points]
    marker = "s" if name in _ALONE else "o"
    axes.plot(places, bleus, marker=marker, linestyle=line, color=_COLOURS[name], label=name)
    for place, bleu, runs in zip(places, bleus, points, strict=True):
        if had_bfloat16(runs):  # hollow, like a table's †
            axes.scatter(place, bleu, s=10, marker=marker, color="white", zorder=3)


def _label(axes: Axes, title: str, across: str, ticks: Sequence[int]) -> None:
    axes.set(title=title, xlabel=across, ylabel="test BLEU", xscale="log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)


def _add_legend(figure: Figure) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=list(lines.values()), loc="outside right center", frameon=False)


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw a plot into docs/images.")
    kinds = parser.add_subparsers(dest="kind", required=True)
    kinds.add_parser("time").add_argument("corpora", nargs="+")
    size = kinds.add_parser("size")
    size.add_argument("corpus")
    size.add_argument("sizes", type=int, nargs="+", help="in pairs; the whole corpus' comes last")
    given = parser.parse_args()
    figure = by_time(given.corpora) if given.kind == "time" else by_size(given.corpus, given.sizes)
    figure.savefig(DOCS / "images" / f"bleu-by-{given.kind}.png", dpi=110)


if __name__ == "__main__":
    main()
