"""The comparisons by which defaults are chosen. They never look at a test split.

    python -m experiments.choices tuners tanaka threads=1 --runs 3

Each run is a whole training, with a seed of its own.
"""

from __future__ import annotations

import argparse
from typing import Any

from adnn_torch.corpus.split_files import find_split
from experiments.measuring import command_line, save
from experiments.training import (
    add_run_arguments,
    finished,
    given_settings,
    located_corpus,
    method,
    seeded,
)

Settings = dict[str, Any]

_MORE_TEXT = "MORE_TEXT"  # the command line's `lm.text`, or else the training split's whole target

_HIERO: Settings = {"system": "hiero"}
_ADNN_E: Settings = {"system": "adnn_e"}
_CONTEXT: Settings = {"system": "best", "system.steps.best": None}
_SELECTION: Settings = _CONTEXT | {
    "system.steps.joint": None,
    "system.steps.context.add": ["selection"],
}

CHOICES: dict[str, dict[str, Settings]] = {
    "spans": {f"span {span}": _HIERO | {"grammar.max_span": span} for span in (10, 20, 32)},
    "tuners": {name.upper(): _HIERO | {"tuner": name} for name in ("mert", "mira", "pro")},
    "monolingual": {
        "hiero": _HIERO | {"lm.text": None},
        "hiero with lm.text": _HIERO | {"lm.text": _MORE_TEXT},
    },
    "optimizers": {
        "conjugate gradient": _ADNN_E,
        "Adam": _ADNN_E | {"optimizer": "adam"},
    },
    "pretrained": {
        "hiero": _HIERO,
        "our own rule selection": _SELECTION,
        "pretrained_encoder": _HIERO | {"extra": ["pretrained_encoder"]},
        "pretrained_lm": _HIERO | {"extra": ["pretrained_lm"]},
    },
}


def _with_paths(row: Settings, arguments: argparse.Namespace) -> Settings:
    """A downloaded corpus lies in the cache, under a name that a command line cannot know."""
    if row.get("lm.text") != _MORE_TEXT:
        return row
    if given := given_settings(arguments).get("lm.text"):
        return row | {"lm.text": given}
    data, folder = located_corpus(arguments)
    _, targets = find_split(folder, "train", data.src, data.tgt)
    return row | {"lm.text": targets}


def _steps(results: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Each step's dev BLEU, and its CPU time without that of the folds."""
    return {
        name: {
            "bleu": step["dev"]["bleu"],
            "cpu_seconds": results["stages"][f"step {name}"]["cpu_seconds"],
        }
        for name, step in results["steps"].items()
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("choice", choices=CHOICES)
    add_run_arguments(parser)
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()

    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in CHOICES[arguments.choice]}
    for seed in range(1, arguments.runs + 1):
        for name, row in CHOICES[arguments.choice].items():
            settings = seeded(_with_paths(row, arguments), seed)
            run, step = finished(settings | {"data.test.lines": 0}, arguments)
            dev, stages = run.results["steps"][step]["dev"], run.results["stages"]
            rows[name].append(
                {
                    "bleu": dev["bleu"],
                    "length_ratio": dev["length_ratio"],
                    "step_seconds": stages[f"step {step}"]["seconds"],
                    "seconds": sum(stage["seconds"] for stage in stages.values()),
                    "steps": _steps(run.results),
                }
            )
        result = {"settings": method(arguments), "rows": rows}
        save(arguments.results, f"{arguments.choice}-{arguments.corpus}", result)


if __name__ == "__main__":
    main()
