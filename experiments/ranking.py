"""How well each system of Table 4 ranks the same held-out lists, which is steadier than BLEU.

    python -m experiments.ranking callhome

The lists are those of `sparse` for the dev split. A step after `sparse` keeps its last iteration,
whatever dev says, as otherwise a row could be `sparse` again and tell nothing of its own features.
"""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy import stats

from adnn_torch.data.bitext import HeldOut
from adnn_torch.decoding.translator import Translator
from adnn_torch.model.folder import load_model
from adnn_torch.training.run_folder import RunFolder
from adnn_torch.tuning.objectives import Listwise
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.scale import best_scale
from adnn_torch.tuning.tuning_set import TuningSet
from experiments.codes import least
from experiments.designs import zhao4
from experiments.measuring import command_line, save
from experiments.training import add_run_arguments, finished, method, seeded

_LIST_LENGTH = 100
_PARTS = 25  # of the dev split, for a difference's standard error


def ranking_losses(pool: Pool, scores: np.ndarray) -> np.ndarray:
    """[parts of the pool]: the listwise loss of `scores`, [hypotheses], at their best scale."""
    size = max(1, pool.sentences // _PARTS)
    batches = Listwise(size).batches(pool, np.random.default_rng(0))
    parts = list(islice(batches, pool.sentences // size))

    def losses(factor: float) -> np.ndarray:
        scaled = torch.as_tensor(factor * scores, dtype=torch.float32)
        return np.array([float(part.loss(scaled[part.hypotheses])) for part in parts])

    behind_first = scores - scores[pool.offsets[:-1]].repeat(np.diff(pool.offsets))
    return losses(best_scale(lambda factor: losses(factor).mean(), behind_first, least=0.01))


def _reconstructs(settings: dict[str, Any]) -> bool:
    """Whether the row trains the autoencoder that the group `autoencoder` describes."""
    coded = settings["system"].endswith("_ae") and settings.get("system.steps.sparse_ae.add") != []
    return coded and settings.get("autoencoder") != "untrained"


def _last_iteration(settings: dict[str, Any]) -> dict[str, Any]:
    if settings["system"].endswith("_ae"):
        return {"tuners.codes.select": "last"}
    if extra := settings.get("extra"):
        tuner = "tuners.corpus_codes" if "cross_fit_codes" in extra else "trainer"
        return {f"{tuner}.select": "last"}
    return {}


def _translator(run: RunFolder) -> Translator:
    return load_model(run.path / "model", torch.device("cpu"))


def _dev_lists(run: RunFolder) -> Pool:
    sources = [line.split() for line in run.translations("dev", "source")]
    references = [list(map(str.split, lines)) for lines in zip(*run.references("dev"), strict=True)]
    translator = _translator(run)
    dev = TuningSet(HeldOut(sources, references), translator.table(sources))
    return dev.pool(translator, _LIST_LENGTH)


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    parser.add_argument("--rows", nargs="+", help="these rows and sparse; by default, all")
    parser.add_argument("--batches", type=int, help="the most that an autoencoder trains on")
    arguments = parser.parse_args()

    design = {name: seeded(row.settings, 1) for name, row in zhao4(arguments.corpus).items()}
    if unknown := set(arguments.rows or ()) - design.keys():
        parser.error(f"there is no row {min(unknown)!r}; choose from {list(design)}")
    limit = {"autoencoder.training.max_batches": arguments.batches} if arguments.batches else {}
    baseline, _ = finished(design["sparse"], arguments)
    pool = _dev_lists(baseline)
    baseline_losses = ranking_losses(pool, pool.scores(_translator(baseline).model))

    rows = {}
    for name in dict.fromkeys(["sparse", *(arguments.rows or design)]):
        reconstructs = _reconstructs(design[name])
        settings = design[name] | _last_iteration(design[name]) | (limit if reconstructs else {})
        run, step = finished(settings, arguments)
        losses = ranking_losses(pool, pool.scores(_translator(run).model))
        rows[name] = {
            "loss": float(losses.mean()),
            "standard_error": float(stats.sem(losses - baseline_losses)),
            "dev": run.results["steps"][step]["dev"]["bleu"],
            "reconstruction": least(run, "held_out") if reconstructs else None,
        }
        result = {"settings": method(arguments), "batches": arguments.batches, "rows": rows}
        save(arguments.results, f"ranking-{arguments.corpus}", result)
    print(rows)


if __name__ == "__main__":
    main()
