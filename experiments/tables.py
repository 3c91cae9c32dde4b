"""The papers' tables and our ablations, one command each. Finished work is not repeated.

    python -m experiments.tables liu tanaka threads=1

Their rows are in experiments/designs.py. Table 1 of Liu et al. is a timing: see
experiments.benchmarks.decoding.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict
from statistics import mean
from typing import Any

from adnn_torch.display.comparison import Comparison
from adnn_torch.training.comparing import compare_outputs
from adnn_torch.training.grouping import Output
from experiments.costs import costs
from experiments.designs import DESIGNS
from experiments.measuring import command_line, save
from experiments.training import add_repeats_argument, add_run_arguments, trainings


def details(outputs: list[Output]) -> dict[str, Any]:
    """What a comparison on the test split does not say of a system."""
    return {
        "dev": mean(run.results["steps"][step]["dev"]["bleu"] for run, step in outputs),
        "trained_on": sorted({run.results["device"] for run, _ in outputs}),
    }


def against_best_rival(
    systems: dict[str, list[Output]], comparison: Comparison, rivals: Collection[str]
) -> dict[str, Any]:
    """For the rows below the rivals. The best has the best test score, so no gain is flattered."""
    if not rivals:
        return {}
    bleu = {row.system: mean(row.scores["bleu"]) for row in comparison.rows}
    best, names = max(rivals, key=bleu.__getitem__), list(systems)
    below = names[max(map(names.index, rivals)) + 1 :]
    rows = compare_outputs({name: systems[name] for name in (best, *below)}).rows[1:]
    rival = "the best hiero" if len(rivals) > 1 else best
    return {
        row.system: {"rival": rival, "gain_over_best": row.gain, "p_over_best": row.p_value}
        for row in rows
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("table", choices=DESIGNS)
    add_run_arguments(parser)
    add_repeats_argument(parser)
    parser.add_argument("--costs", action="store_true", help="also time each row's decoding")
    arguments = parser.parse_args()

    corpus, name = arguments.corpus, f"{arguments.table}-{arguments.corpus}"
    design = DESIGNS[arguments.table](corpus)
    systems = {system: trainings(row.settings, arguments) for system, row in design.items()}
    comparison = compare_outputs(systems, "test", ["chrf"])
    comparison.write(arguments.folder / name)
    rows = {row.system: asdict(row) | details(systems[row.system]) for row in comparison.rows}
    extras = [against_best_rival(systems, comparison, [s for s in design if design[s].rival])]
    if arguments.costs:
        extras.append(costs({system: outputs[0][0] for system, outputs in systems.items()}))
    for extra in extras:
        for system, columns in extra.items():
            rows[system] |= columns
    save(arguments.results, name, {"rows": [*rows.values()], "signatures": comparison.signatures})
    print(comparison)


if __name__ == "__main__":
    main()
