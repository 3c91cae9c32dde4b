"""The papers' tables and our ablations, one command each. Finished work is not repeated.

    python -m experiments.tables liu2 tanaka --runs 5

Their rows are in experiments/designs.py. Table 1 of Liu et al. is a timing: see
experiments.benchmarks.decoding.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import Any

from omegaconf import OmegaConf

from adnn_torch import train
from adnn_torch.evaluation.comparison import Comparison
from adnn_torch.evaluation.metrics import evaluate
from adnn_torch.pipeline.comparing import Output, compare_outputs, output_of
from adnn_torch.pipeline.compose import compose, override
from adnn_torch.pipeline.run_folder import RESULTS
from adnn_torch.storage import digest
from experiments.designs import DESIGNS, baselines
from experiments.measuring import command_line, save

# cdec's figures on these corpora are for so many of the first test lines.
_PEER_LINES = {"kyoto": 500, "pydocs": 1000}


def finished(settings: dict[str, Any], folder: Path) -> Output:
    """The run of these settings, and of today's defaults; trained if it is not there yet."""
    config = compose([override(key, value) for key, value in settings.items()])
    folder /= f"{config.data.name}-{config.system.name}-{digest(OmegaConf.to_yaml(config))[:8]}"
    if not (folder / RESULTS).exists():
        train(settings, run_dir=folder)
    return output_of(folder)


def details(outputs: list[Output], corpus: str) -> dict[str, Any]:
    """What a comparison on the test split does not say of a system, as means over its runs."""
    lines = slice(_PEER_LINES.get(corpus))

    def peer_bleu(output: Output) -> float:
        run, step = output
        references = [reference[lines] for reference in run.references("test")]
        return evaluate(run.translations("test", step)[lines], references, run.scoring, [])["bleu"]

    return {
        "dev": mean(run.results["steps"][step]["dev"]["bleu"] for run, step in outputs),
        "bleu_on_peer_lines": mean(map(peer_bleu, outputs)),
    }


def against_best_baseline(
    systems: dict[str, list[Output]], comparison: Comparison, rivals: Collection[str]
) -> dict[str, Any]:
    """The strongest tuner is the one with the best test score, so that no gain is flattered."""
    bleu = {row.system: mean(row.scores["bleu"]) for row in comparison.rows}
    if not bleu.keys() >= set(rivals):
        return {}
    best = max(rivals, key=bleu.__getitem__)
    others = {name: outputs for name, outputs in systems.items() if name not in rivals}
    rows = compare_outputs({best: systems[best]} | others).rows[1:]
    return {row.system: {"gain_over_best": row.gain, "p_over_best": row.p_value} for row in rows}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("table", choices=DESIGNS)
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*", help="key=value, for every run")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=Path("runs/tables"))
    arguments = parser.parse_args()

    corpus, name = arguments.corpus, f"{arguments.table}-{arguments.corpus}"
    common = {"data": corpus, "metrics": ["bleu"]}
    common |= dict(setting.split("=", 1) for setting in arguments.settings)
    systems = {
        system: [finished(common | run, arguments.folder) for run in row.runs(arguments.runs)]
        for system, row in DESIGNS[arguments.table](corpus).items()
    }
    comparison = compare_outputs(systems, "test", ["chrf"])
    comparison.write(arguments.folder / name)
    over_best = against_best_baseline(systems, comparison, baselines(corpus))
    rows = [
        asdict(row) | details(systems[row.system], corpus) | over_best.get(row.system, {})
        for row in comparison.rows
    ]
    save(arguments.results, name, {"rows": rows, "signatures": comparison.signatures})
    print(comparison)


if __name__ == "__main__":
    main()
