"""Whole trainings of the main systems on a task: their test scores, and their costs in CPU time.

    python -m experiments.headline tanaka-5k threads=1

A system's results replace its earlier ones, and those of other systems stay. Where a corpus has a
tune split, `transformer` learns that too, and trains for as long as the whole of `hybrid` did. For
trials, use experiments.suite, which reads no test split.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from adnn_torch.corpus.split_files import find_split
from adnn_torch.evaluation.comparison import compare_systems
from adnn_torch.evaluation.metrics import evaluate
from adnn_torch.text.lines import read_lines
from adnn_torch.training.grouping import Output
from experiments.costs import costs, was_interrupted
from experiments.measuring import command_line, machine, resumed, save
from experiments.preparing import with_tuning_pairs
from experiments.tasks import TASKS, Task
from experiments.training import (
    add_repeats_argument,
    enough,
    finished,
    given_settings,
    located_corpus,
    method,
    seeded,
)

SYSTEMS = "hiero", "adnn_e", "best", "transformer", "hybrid"


def measured(output: Output, task: Task, published: Sequence[str] | None) -> dict[str, Any]:
    """`published` is another system's translation of the test split."""
    run, step = output
    ours, references = run.translations("test", step), run.references("test")
    result: dict[str, Any] = {"test": evaluate(ours, references, task.scoring, ["chrf"])}
    if published is not None:
        systems = {"published": [list(published)], "ours": [ours]}
        other, own = compare_systems(systems, references, task.scoring, metric=task.metric).rows
        result["published"] = {"score": other.scores[task.metric][0], "p": own.p_value}
    left_out = [name for name, report in run.results["steps"].items() if report.get("rejected")]
    notes = {"left_out": left_out, "machine": machine(), "interrupted": was_interrupted(run)}
    return result | costs({step: run}, "test")[step] | notes


def equal_time(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that give the Transformer's training the time of these runs."""
    minutes = round(mean(run["training_seconds"] for run in runs) / 60, 1)
    return {"features.transformer.training.minutes": minutes}


def for_network_alone(arguments: Namespace, hybrids: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that make up for what the Transformer lacks of the hybrid's pairs and time."""
    data, folder = located_corpus(arguments)
    if not find_split(folder, "tune", data.src, data.tgt):
        return {}
    if not hybrids or any(run["interrupted"] or run["machine"] != machine() for run in hybrids):
        raise SystemExit(
            "the Transformer gets the time of hybrid; first run that on this machine without "
            "interruption, if need be with a new cache_dir and --folder."
        )
    enlarged = with_tuning_pairs(given_settings(arguments), arguments.folder / "corpora")
    return enlarged | equal_time(hybrids)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("settings", nargs="*", help="key=value, for every run")
    parser.add_argument("--folder", type=Path, default=Path("runs/tables"), help="for the runs")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    add_repeats_argument(parser)
    parser.add_argument("--keep", action="store_true", help="the recorded runs, and add the rest")
    parser.add_argument("--published", type=Path, help="a rival's output, to test against")
    arguments = parser.parse_args()

    task, name = TASKS[arguments.task], f"headline-{arguments.task}"
    own = task.arguments(arguments.settings, arguments.folder)
    published = arguments.published and list(read_lines(arguments.published, verbatim=True))
    result = resumed(arguments.results, name, method(arguments))
    for system in sorted(arguments.systems, key="transformer".__eq__):  # which needs the hybrid
        settings: dict[str, Any] = {"system": system}
        if system == "transformer":
            settings |= for_network_alone(own, result["runs"].get("hybrid", []))
        runs = result["runs"].get(system, []) if arguments.keep else []
        while not enough([run["training_seconds"] for run in runs], arguments.runs):
            runs.append(measured(finished(seeded(settings, len(runs) + 1), own), task, published))
            # Another command may have saved other systems meanwhile.
            result = resumed(arguments.results, name, method(arguments))
            result["runs"][system] = runs
            save(arguments.results, name, result)


if __name__ == "__main__":
    main()
