"""How long the lexicon and rule selection train, and the held-out loss that they reach.

    python -m experiments.benchmarks.scorers tanaka alignment.file=FILE --released PYTHON

PYTHON has the released package installed. Both releases train on one thread, on all but the last
pairs of the corpus, and today's code scores both models on those. The time is wall time.
`--epochs` gives today's two scorers so many, to stop them at the release's loss.
"""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch

from adnn_torch.data.bitext import Text
from adnn_torch.data.vocabulary import Vocabulary
from adnn_torch.features.base import TrainingData
from adnn_torch.features.context.lexicon import NeuralLexicon
from adnn_torch.features.context.selection import RuleSelection
from adnn_torch.model.folder import load_model
from adnn_torch.training.run_folder import RunFolder
from experiments.measuring import command_line, save
from experiments.preparing import materials_of, training_data
from experiments.releases import train_afresh
from experiments.training import method

_SCORERS = "lexicon", "selection"
_HELD_OUT, _BATCH = 2000, 200  # pairs
# The step `context` of `best`, with as little else as a run can have.
_ONLY_THE_SCORERS = [
    "system=best",
    *(f"system.steps.{step}=null" for step in ("hiero", "joint", "best")),
    f"system.steps.context.add=[{','.join(_SCORERS)}]",
    "post_tuner.iterations=0",
    *(f"data.{split}.lines=10" for split in ("tune", "dev", "test")),
    "threads=1",
]


def held_out(data: TrainingData, source: Vocabulary, target: Vocabulary) -> TrainingData:
    """The last pairs, in the ids of a model that has not seen them."""
    rows = np.arange(len(data.bitext))[-_HELD_OUT:]
    pairs = data.bitext.take(rows)
    pairs = replace(
        pairs,
        source=Text(source, source.encode(pairs.source.words())),
        target=Text(target, target.encode(pairs.target.words())),
    )
    return replace(data, bitext=pairs, alignment=data.alignment.take(rows))


@torch.no_grad()
def measure(python: Path | None, settings: Sequence[str], data: TrainingData) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        cut = f"data.train.lines={data.bitext.lines[-_HELD_OUT]}"
        run = RunFolder(train_afresh(python, [*_ONLY_THE_SCORERS, *settings, cut], Path(folder)))
        system = load_model(run.path / "model", torch.device("cpu"))
        pairs = held_out(data, system.grammar.source_vocabulary, system.grammar.target_vocabulary)
        found: dict[str, object] = {}
        for name in _SCORERS:
            scorer = cast(NeuralLexicon | RuleSelection, system.model.features[name])
            losses = [scorer.loss(pairs, rows) for rows in np.arange(_HELD_OUT).reshape(-1, _BATCH)]
            seconds = run.results["stages"][f"feature {name}"]["seconds"]
            found[name] = {"seconds": seconds, "loss": float(torch.stack(losses).mean())}
        return found


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*", help="key=value, with absolute paths")
    parser.add_argument("--released", type=Path, metavar="PYTHON", required=True)
    parser.add_argument("--epochs", type=float, nargs=len(_SCORERS), default=[])
    arguments = parser.parse_args()

    settings = [f"data={arguments.corpus}", *arguments.settings]
    data = training_data(materials_of([*settings, "device=cpu"]))
    epochs = dict(zip(_SCORERS, arguments.epochs, strict=False))
    shorter = [f"features.{name}.training.epochs={count}" for name, count in epochs.items()]
    systems = {
        "released": measure(arguments.released, settings, data),
        "ours": measure(None, [*settings, *shorter], data),
    }
    result = {"settings": method(arguments), "epochs": epochs, "systems": systems}
    save(arguments.results, f"scorers-{arguments.corpus}", result)
    print(result)


if __name__ == "__main__":
    main()
