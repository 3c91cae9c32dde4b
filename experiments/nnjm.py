"""What the joint model gains on dev, what it costs, and how well it normalises itself.

python -m experiments.nnjm CORPUS threads=1
"""

from __future__ import annotations

import time
from functools import partial

import numpy as np
import torch

from adnn_torch.base.devices import using_threads
from adnn_torch.corpus.bitext import Text
from adnn_torch.evaluation.metrics import evaluate
from adnn_torch.features.hypotheses import HypothesisBatch, Spelling
from adnn_torch.features.words.affiliation import Events
from adnn_torch.search.derivation import word_links
from adnn_torch.search.first_pass import FirstPass
from adnn_torch.store.folder import load_model
from adnn_torch.training.run_folder import RunFolder
from adnn_torch.translator import Translator
from experiments.costs import decoding_seconds, translate
from experiments.measuring import command_line, save
from experiments.training import add_run_arguments, finished, method

_LINES, _REPEATS = 300, 3
_LOW_POP_LIMIT = 30


@torch.no_grad()
def accuracy(system: FirstPass, lines: list[str]) -> dict[str, float]:
    """On the best translations: a word's mean |ln Z|, and the most that C++ differs from torch."""
    table = system.extract([system.tokenizers.source.tokenize(line) for line in lines if line])
    best, ((name, feature, _),) = system.search(table), system.model.word_blocks()
    sides = (
        Text(table.source_vocabulary, table.sentences),
        Text(table.target_vocabulary, best.words),
    )
    spelling = Spelling(*sides, table.tokenizers, partial(word_links, best))
    batch = HypothesisBatch.of(spelling, np.arange(len(best)), torch.device("cpu"))
    events = Events.of(batch, batch.words, feature.history)
    sources = events.pick(feature.encode(batch.sentences), events.positions)
    queries = feature.to_output((sources + feature.contexts(events.histories)).relu())
    scores = queries @ feature.target_vectors.T + feature.target_biases
    errors = system.model.derivations(best).word_sums(name, feature) - feature(batch).numpy()
    return {
        "log_normaliser": float(scores.logsumexp(1).abs().mean()),
        "largest_error": float(np.abs(errors).max()),
    }


def dev_scores(system: Translator, run: RunFolder) -> dict[str, float]:
    with using_threads(1):
        lines = translate(system, run.translations("dev", "source"))
    return evaluate(lines, run.references("dev"), run.scoring, ["bleu"])


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    arguments = parser.parse_args()

    rows, systems = {}, {}
    for name in "hiero", "nnjm":
        run, _ = finished({"system": name, "data.test.lines": 0}, arguments)
        for row, pop_limit in (name, None), (f"{name}, low pop limit", _LOW_POP_LIMIT):
            systems[row] = system = load_model(run.path / "model")
            system.first_pass.pop_limit = pop_limit or system.first_pass.pop_limit
            rows[row] = {"pop_limit": system.first_pass.pop_limit} | dev_scores(system, run)
    lines = run.translations("dev", "source")[:_LINES]
    for _ in range(_REPEATS):  # in turn, so that a slow spell hits all alike
        for name, system in systems.items():
            ms = 1000 * decoding_seconds(system, lines, 1, time.process_time) / len(lines)
            rows[name]["decoding_ms"] = min(ms, rows[name].get("decoding_ms", ms))

    result = {"settings": method(arguments), "rows": rows} | accuracy(
        systems["nnjm"].first_pass, lines
    )
    save(arguments.results, f"nnjm-{arguments.corpus}", result)
    print(result)


if __name__ == "__main__":
    main()
