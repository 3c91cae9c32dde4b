"""The papers' tables, one command each. Finished runs and stages are not repeated.

    python -m experiments.tables liu2 tanaka --runs 5

Table 1 of Liu et al. is a timing: see experiments.benchmarks.decoding.
"""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from adnn_torch import train
from adnn_torch.pipeline.comparing import Output, compare_outputs, output_of
from adnn_torch.storage import digest
from experiments.measuring import command_line, save


class Row(NamedTuple):
    settings: dict[str, Any]
    varied: str = "seed"  # for AdNN, as in the paper, only the post-training is repeated


_PRO = Row({"system": "hiero"})
_ADNN_E = Row({"system": "adnn_e"}, "post_seed")

# The first row is the baseline.
TABLES = {
    "liu2": {
        "hiero, PRO": _PRO,
        "hiero, MERT": Row({"system": "hiero", "tuner": "mert"}),
        "hiero, MIRA": Row({"system": "hiero", "tuner": "mira"}),
        "hiero_e": Row({"system": "hiero_e"}),
        "adnn_e, the paper's preset": Row({"system": "adnn_e", "preset": "paper"}, "post_seed"),
        "adnn_e": _ADNN_E,
    },
    "liu3": {
        "hiero, PRO": _PRO,
        "adnn_e": _ADNN_E,
        "adnn_d": Row({"system": "adnn_d"}, "post_seed"),
    },
    "zhao4": {name: Row({"system": name}) for name in ("dense", "sparse", "dense_ae")}
    | {f"n{n}": Row({"system": "sparse_ae", "autoencoder": f"n{n}"}) for n in range(1, 7)},
}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*", help="key=value, for every run")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=Path("runs/tables"))
    arguments = parser.parse_args()

    common = {"data": arguments.corpus, "metrics": ["bleu"]} | dict(
        s.split("=", 1) for s in arguments.settings
    )
    systems: dict[str, list[Output]] = {name: [] for name in TABLES[arguments.table]}
    for seed in range(1, arguments.runs + 1):
        for name, row in TABLES[arguments.table].items():
            settings = common | row.settings | {row.varied: seed}
            folder = (
                arguments.folder / f"{arguments.corpus}-{settings['system']}-{digest(settings)[:8]}"
            )
            systems[name].append(output_of(train(settings, run_dir=folder).folder))
        # After each seed, so that an unfinished table is there to look at.
        comparison = compare_outputs(systems, "test", ["chrf"])
        result = asdict(comparison) | {"table": comparison.table("markdown").splitlines()}
        save(arguments.results, f"{arguments.table}-{arguments.corpus}", result)
    comparison.write(arguments.folder / f"{arguments.table}-{arguments.corpus}")
    print(comparison)


if __name__ == "__main__":
    main()
