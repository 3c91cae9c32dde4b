"""What deferring the autoencoder's codes saves in time, and how many translations it changes.

    python -m experiments.deferring tanaka threads=1 data.test.lines=0

Each model translates the dev split twice: with its codes in the search, and with them deferred.
"""

from __future__ import annotations

import time
from typing import Any, cast

from adnn_torch.evaluation.metrics import evaluate
from adnn_torch.features.base import RuleFeature
from adnn_torch.store.folder import load_model
from adnn_torch.training.run_folder import RunFolder
from experiments.costs import decoding_seconds, translate
from experiments.designs import zhao4
from experiments.measuring import command_line, save
from experiments.training import add_run_arguments, finished, method, seeded

_MODELS = "n6", "n6, steps of 0.75"
_KEPT = {"tuners.codes.select": "last"}  # a step that dev rejects would leave the codes no weight


def _translated(run: RunFolder, deferred: bool) -> tuple[list[str], dict[str, float]]:
    """The dev translations, and their BLEU and CPU time."""
    translator = load_model(run.path / "model")
    cast(RuleFeature, translator.first_pass.model.features["codes"]).deferred = deferred
    lines = run.translations("dev", "source")
    seconds = decoding_seconds(translator, lines, 1, time.process_time)
    translations = translate(translator, lines)
    bleu = evaluate(translations, run.references("dev"), run.scoring, [])["bleu"]
    return translations, {"bleu": bleu, "decoding_ms": 1000 * seconds / len(lines)}


def measured(run: RunFolder) -> dict[str, Any]:
    (exact, in_search), (rescored, deferred) = _translated(run, False), _translated(run, True)
    changed = sum(one != other for one, other in zip(exact, rescored, strict=True))
    return {"lines": len(exact), "changed": changed, "in_search": in_search, "deferred": deferred}


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    arguments = parser.parse_args()

    design = zhao4(arguments.corpus)
    rows = {}
    for name in _MODELS:
        run, _ = finished(seeded(design[name].settings | _KEPT, 1), arguments)
        rows[name] = measured(run)
    result = {"settings": method(arguments), "rows": rows}
    save(arguments.results, f"deferring-{arguments.corpus}", result)
    print(rows)


if __name__ == "__main__":
    main()
