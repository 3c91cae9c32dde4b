"""Whole trainings of the main systems on a corpus: their scores, and their costs in CPU time.

    python -m experiments.headline tanaka threads=1

Results are added to those of earlier commands with the same settings. `transformer` trains for as
long as the whole of `hybrid` did. `--pairs` cuts the training corpus short, and
`data.test.lines=0` leaves the test split unseen.
"""

from __future__ import annotations

import argparse
from statistics import mean
from typing import Any

from adnn_torch.evaluation.metrics import evaluate
from experiments.costs import costs
from experiments.measuring import command_line, machine, resumed, save
from experiments.training import add_run_arguments, finished, method

SYSTEMS = "hiero", "adnn_e", "sparse_ae", "best", "hybrid", "transformer"

_LONG_SECONDS = 30 * 60  # a training that takes so long is not repeated
_ENDLESS_EPOCHS = 10_000


def measured(settings: dict[str, Any], arguments: argparse.Namespace) -> dict[str, Any]:
    run, step = finished(settings, arguments)
    scores = {
        split: evaluate(run.translations(split, step), run.references(split), run.scoring, ["chrf"])
        for split in run.results["splits"]
    }
    by_step = {name: report["dev"]["bleu"] for name, report in run.results["steps"].items()}
    return scores | costs({step: run})[step] | {"steps_on_dev": by_step, "machine": machine()}


def equal_time(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that give the Transformer's training the time of these runs."""
    minutes = round(mean(run["training_seconds"] for run in runs) / 60, 1)
    budget = {"minutes": minutes, "epochs": _ENDLESS_EPOCHS}
    return {f"features.transformer.training.{key}": value for key, value in budget.items()}


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--runs", type=int, default=3, help="of a system that trains quickly")
    parser.add_argument("--pairs", type=int, help="of the training corpus; by default, all")
    arguments = parser.parse_args()

    name = "-".join(map(str, filter(None, ["headline", arguments.corpus, arguments.pairs])))
    result = resumed(arguments.results, name, method(arguments))
    for system in arguments.systems:
        settings: dict[str, Any] = {"system": system}
        if arguments.pairs:
            settings["data.train.lines"] = arguments.pairs
        if system == "transformer":
            if "hybrid" not in result["runs"]:
                parser.error("the Transformer gets the time of hybrid; run that first")
            settings |= equal_time(result["runs"]["hybrid"])
        runs = result["runs"][system] = []
        for seed in range(1, arguments.runs + 1):
            runs.append(measured(settings | {"seed": seed}, arguments))
            save(arguments.results, name, result)
            if runs[0]["training_seconds"] >= _LONG_SECONDS:
                break


if __name__ == "__main__":
    main()
