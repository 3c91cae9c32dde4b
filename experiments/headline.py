"""Whole trainings of the main systems on a corpus: their scores, and their costs in CPU time.

    python -m experiments.headline tanaka threads=1

A system's results replace its earlier ones, and those of other systems stay. `transformer` trains
for as long as the whole of `hybrid` did, and on the tune split too. `--pairs` cuts the training
and tune splits down to so many in all. For trials, give `data.test.lines=0` and another folder
as `--results`.
"""

from __future__ import annotations

from statistics import mean
from typing import Any

from adnn_torch.evaluation.metrics import evaluate
from adnn_torch.training.grouping import Output
from experiments.costs import costs, was_interrupted
from experiments.measuring import command_line, machine, resumed, save
from experiments.preparing import with_tuning_pairs
from experiments.training import (
    add_repeats_argument,
    add_run_arguments,
    enough,
    finished,
    given_settings,
    method,
    seeded,
)

SYSTEMS = "hiero", "adnn_e", "sparse_ae", "best", "hybrid", "transformer"

# A small corpus gains more from its pairs in training than in tuning.
_TUNING_SHARE, _MOST_TUNING_PAIRS = 0.05, 2000


def measured(output: Output) -> dict[str, Any]:
    run, step = output
    scores = {
        split: evaluate(run.translations(split, step), run.references(split), run.scoring, ["chrf"])
        for split in run.results["splits"]
    }
    by_step = {name: report["dev"]["bleu"] for name, report in run.results["steps"].items()}
    notes = {"steps_on_dev": by_step, "machine": machine(), "interrupted": was_interrupted(run)}
    return scores | costs({step: run})[step] | notes


def of_size(pairs: int) -> dict[str, Any]:
    """The settings for someone who has only so many pairs, and must spare some for tuning."""
    tuning = min(round(_TUNING_SHARE * pairs), _MOST_TUNING_PAIRS)
    return {"data.train.lines": pairs - tuning, "data.tune.lines": tuning}


def equal_time(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that give the Transformer's training the time of these runs."""
    minutes = round(mean(run["training_seconds"] for run in runs) / 60, 1)
    budget = {"minutes": minutes}
    return {f"features.transformer.training.{key}": value for key, value in budget.items()}


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    add_repeats_argument(parser)
    parser.add_argument("--keep", action="store_true", help="the recorded runs, and add the rest")
    parser.add_argument("--pairs", type=int, help="to train and tune on; by default, all")
    arguments = parser.parse_args()
    if arguments.pairs is not None and arguments.pairs < 1:
        parser.error("--pairs must be at least 1")

    name = "-".join(map(str, filter(None, ["headline", arguments.corpus, arguments.pairs])))
    result = resumed(arguments.results, name, method(arguments))
    for system in arguments.systems:
        settings: dict[str, Any] = {"system": system}
        if arguments.pairs:
            settings |= of_size(arguments.pairs)
        corpus = given_settings(arguments) | settings
        if system == "transformer":
            if "hybrid" not in result["runs"]:
                parser.error("the Transformer gets the time of hybrid; run that first")
            if any(run.get("interrupted") for run in result["runs"]["hybrid"]):
                parser.error(
                    "hybrid was interrupted, so its time is unknown; run it again with a new "
                    "cache_dir and --folder"
                )
            settings |= with_tuning_pairs(corpus, arguments.folder / "corpora")
            settings |= equal_time(result["runs"]["hybrid"])
        runs = result["runs"].get(system, []) if arguments.keep else []
        while not enough([run["training_seconds"] for run in runs], arguments.runs):
            runs.append(measured(finished(seeded(settings, len(runs) + 1), arguments)))
            result["runs"][system] = runs
            save(arguments.results, name, result)


if __name__ == "__main__":
    main()
