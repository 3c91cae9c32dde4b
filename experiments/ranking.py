"""How well each system of Table 4 ranks the same held-out lists, which is steadier than BLEU.

    python -m experiments.ranking callhome

The lists are those of `sparse` for the dev split. Give it the settings that
`experiments.tables zhao4` had, and it finds those runs.
"""

from __future__ import annotations

from itertools import islice

import numpy as np
import torch
from scipy import stats

from adnn_torch.corpus.bitext import HeldOut
from adnn_torch.evaluation.bleu import Bleu
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.store.folder import load_model
from adnn_torch.text.source import Source
from adnn_torch.training.run_folder import RunFolder
from adnn_torch.tuning.gradient.objectives import Listwise
from adnn_torch.tuning.pool import Pool
from adnn_torch.tuning.ranking import best_scale
from adnn_torch.tuning.tuning_set import TuningSet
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


def _first_pass(run: RunFolder) -> FirstPass:
    return load_model(run.path / "model").first_pass


def _dev_lists(run: RunFolder) -> Pool:
    sources = [Source(line.split()) for line in run.translations("dev", "source")]
    references = [list(map(str.split, lines)) for lines in zip(*run.references("dev"), strict=True)]
    first_pass = _first_pass(run)
    dev = TuningSet(HeldOut(sources, references), first_pass.table(sources), Bleu())
    return dev.pool(first_pass, _LIST_LENGTH)


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    arguments = parser.parse_args()

    runs = {
        name: finished(seeded(row.settings, 1), arguments)[0]
        for name, row in zhao4(arguments.corpus).items()
    }
    pool = _dev_lists(runs["sparse"])
    losses = {
        name: ranking_losses(pool, pool.scores(_first_pass(run).model))
        for name, run in runs.items()
    }
    rows = {
        name: {
            "loss": float(parts.mean()),
            "standard_error": float(stats.sem(parts - losses["sparse"])),
        }
        for name, parts in losses.items()
    }
    result = {"settings": method(arguments), "rows": rows}
    save(arguments.results, f"ranking-{arguments.corpus}", result)
    print(rows)


if __name__ == "__main__":
    main()
