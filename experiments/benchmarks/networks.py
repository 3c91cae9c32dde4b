"""The CPU time of a hybrid's networks and of tuning its beam, beside another release's.

    python -m experiments.benchmarks.networks tanaka threads=1 --python OTHER

Each release trains `system=hybrid` with the settings that are given, without the steps `joint` and
`best`. Today's Transformer learns one direction only, as older ones do. The runs stay in --folder,
where `experiments.benchmarks.beam` can time their models.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from adnn_torch import System
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.training.run_folder import RESULTS, RunFolder
from experiments.measuring import command_line, save
from experiments.training import add_run_arguments, method

_PROGRAM = "from adnn_torch.cli.programs import train; train()"
_RECIPE = "system=hybrid", "system.steps.joint=null", "system.steps.best=null", "data.test.lines=0"
_STAGES = {
    "context": ["feature lexicon", "feature selection", "feature nnjm"],
    "transformer": ["feature transformer"],
    "beam": ["step hybrid"],
}


def dev_loss(run: RunFolder) -> float:
    """The Transformer's -ln p for each word of dev's references."""
    system = System.load(run.path / "model", threads=1, device="cpu")
    beam, sources = system._translator.second_pass, run.translations("dev", "source")
    assert isinstance(beam, Beam)
    references = [system.tokenize(line, "target") for line in run.references("dev")[0]]
    table = system._first_pass.extract([system.tokenize(line) for line in sources])
    table = table.with_target_words(references)
    words = table.target_vocabulary.encode(references)
    log_p = beam.rescore("transformer", table, np.arange(len(sources)), words, lambda: words)
    return float(-log_p[:, 0].sum() / len(words.values))


def measured(python: str, folder: Path, settings: list[str]) -> dict[str, Any]:
    if not (folder / RESULTS).exists():
        places = f"run_dir={folder}", f"cache_dir={folder}-cache"
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([python, "-c", _PROGRAM, *settings, *places], cwd=folder, check=True)
    run = RunFolder(folder)
    stages, steps = run.results["stages"], run.results["steps"]
    seconds = {k: sum(stages[name]["cpu_seconds"] for name in v) for k, v in _STAGES.items()}
    bleu = {step: report["dev"]["bleu"] for step, report in steps.items()}
    return {"seconds": seconds, "dev_bleu": bleu, "dev_loss": dev_loss(run)}


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    parser.add_argument("--python", required=True, help="where the other release is installed")
    arguments = parser.parse_args()
    settings = [f"data={arguments.corpus}", *_RECIPE, *arguments.settings]
    folder, one_way = arguments.folder.resolve(), "features.transformer.reverse=false"
    result = {
        "other": measured(arguments.python, folder / f"{arguments.corpus}-other", settings),
        "ours": measured(sys.executable, folder / f"{arguments.corpus}-ours", [*settings, one_way]),
    }
    save(
        arguments.results, f"networks-{arguments.corpus}", {"settings": method(arguments)} | result
    )
    print(result)


if __name__ == "__main__":
    main()
