"""The corpora on which defaults are chosen, in one table. Finished runs are not repeated.

    python -m experiments.suite --quick
    python -m experiments.suite --corpora cni shp --systems hiero best -- lm.order=5

No test split is read. Where dev is the only held-out text, the system is tuned on one half of it
and scored on the other. Elsewhere it is tuned on tune and scored on dev. Either way, the run gets
the scored sentences as its test split, so they take no part in any of its choices.
"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from statistics import mean
from typing import Any

from adnn_torch.base.files import digest, write_lines
from adnn_torch.corpus.split_files import find_split
from adnn_torch.evaluation.metrics import Scoring, evaluate
from adnn_torch.text.lines import read_lines
from adnn_torch.training.grouping import Output
from experiments.costs import training_seconds
from experiments.measuring import command_line, save
from experiments.report.common import table
from experiments.tasks import SUITE, TASKS
from experiments.training import finished, located_corpus, method, seeded

_RUN = 10  # lines of dev that stay together

SYSTEMS = "hiero", "best"

_QUICK = {"hiero": [*SUITE], "best": ["cni", "tanaka-5k"]}  # the tasks of each system
_COLUMNS = {"BLEU": ".2f", "chrF": ".2f", "length": ".3f", "CPU minutes": ".1f"}


def without_test(arguments: Namespace) -> dict[str, Any]:
    """The settings that put dev, or half of it, in the place of the corpus' test split."""
    data, folder = located_corpus(arguments)
    dev = find_split(folder, "dev", data.src, data.tgt)
    splits = {"test": dev}
    if not find_split(folder, "tune", data.src, data.tgt):
        halves = zip(*(_halves(path, arguments.folder) for path in dev), strict=True)
        splits = dict(zip(("tune", "test"), halves, strict=True))
    settings: dict[str, Any] = {"data.dev.lines": 0}
    for name, (source, *references) in splits.items():
        settings |= {f"data.{name}.src": source, f"data.{name}.tgt": references}
    return settings


def _halves(path: Path, root: Path) -> list[Path]:
    lines = list(read_lines(path, verbatim=True))
    paths = [root / "halves" / f"{digest(lines)[:8]}-{half}" for half in (0, 1)]
    for half, written in enumerate(paths):
        write_lines(written, (line for n, line in enumerate(lines) if n // _RUN % 2 == half))
    return paths


def measured(output: Output, scoring: Scoring) -> dict[str, float]:
    """The length is in characters other than spaces, over that of the first references."""
    run, step = output
    lines, references = run.translations("test", step), run.references("test")
    scores = evaluate(lines, references, scoring, ["chrf"])
    ours, theirs = (len("".join("".join(text).split())) for text in (lines, references[0]))
    figures = scores["bleu"], scores["chrf"], ours / theirs, training_seconds(run) / 60
    return dict(zip(_COLUMNS, figures, strict=True))


def row_of(name: str, system: str, arguments: Namespace) -> dict[str, Any]:
    """The means of a system's runs on a task."""
    task = TASKS[name]
    own = task.arguments(arguments.settings, arguments.folder)
    settings = without_test(own) | {"system": system}
    outputs = [finished(seeded(settings, seed), own) for seed in range(1, arguments.runs + 1)]
    runs = [measured(output, task.scoring) for output in outputs]
    return {"corpus": name, "system": system} | _means(runs)


def summary(rows: list[dict[str, Any]]) -> str:
    """The table of these rows, with the mean of each system that has them all."""
    corpora, means = {row["corpus"] for row in rows}, []
    for system in dict.fromkeys(row["system"] for row in rows):
        if 1 < len(own := [row for row in rows if row["system"] == system]) == len(corpora):
            means.append({"corpus": "mean", "system": system} | _means(own))
    formats = {"corpus": "", "system": ""} | _COLUMNS
    cells = [[format(row[key], spec) for key, spec in formats.items()] for row in rows + means]
    return table([*formats], cells)


def _means(rows: list[dict[str, Any]]) -> dict[str, float]:
    return {column: mean(row[column] for row in rows) for column in _COLUMNS}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("settings", nargs="*", help="key=value, for every run")
    parser.add_argument("--corpora", nargs="+", choices=TASKS, default=[*SUITE])
    tier = parser.add_mutually_exclusive_group()
    tier.add_argument("--systems", nargs="+", default=SYSTEMS)
    tier.add_argument("--quick", action="store_true", help="hiero on all, and best on the smallest")
    parser.add_argument("--runs", type=int, default=1, help="seeds, whose figures are averaged")
    parser.add_argument("--folder", type=Path, default=Path("runs/suite"), help="for the runs")
    parser.add_argument("--save", metavar="NAME", help="keep the figures as suite-NAME.json")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")

    rows = [
        row_of(name, system, arguments)
        for name in arguments.corpora
        for system in arguments.systems
        if not arguments.quick or name in _QUICK[system]
    ]
    if arguments.save:
        result = {"settings": method(arguments), "runs": arguments.runs, "rows": rows}
        save(arguments.results, f"suite-{arguments.save}", result)
    print(summary(rows))


if __name__ == "__main__":
    main()
