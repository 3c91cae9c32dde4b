"""The CPU time of a model with a beam, from tokenised text to words, by stage and beam size.

    python -m experiments.benchmarks.beam NAME MODEL dev.source.txt dev.reference.0.txt

`experiments.anchor` records eole's time for the same sentences.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from adnn_torch.base.devices import using_threads
from adnn_torch.evaluation.metrics import Scoring, evaluate
from adnn_torch.search.first_pass import Request
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.store.folder import load_model
from adnn_torch.text.lines import read_lines
from experiments.measuring import command_line, fastest, save


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    for name in "model", "source", "reference":
        parser.add_argument(name, type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 3, 6, 12])
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()

    translator = load_model(arguments.model)
    (_, target), beam = translator.first_pass.tokenizers, translator.second_pass
    if not isinstance(beam, Beam):
        parser.error(f"{arguments.model} has no beam")
    sentences = list(map(translator.read_sentence, read_lines(arguments.source)))
    references, scoring = [list(read_lines(arguments.reference))], Scoring(target.bleu_tokenizer)

    def milliseconds(work: Callable[[], object]) -> float:
        return 1000 * fastest(work, arguments.repeats) / len(sentences)

    with using_threads(1):
        table = translator.table(sentences)
        needs = beam.needs(table, Request())
        first_pass = partial(translator.first_pass.run, table, needs or Request())
        first, rows = first_pass() if needs else None, []
        shared = {"rules_ms": milliseconds(partial(translator.table, sentences))}
        shared["first_pass_ms"] = milliseconds(first_pass) if needs else 0
        for size in arguments.sizes:
            translator.beam_size = size
            search = partial(beam.decode, table, first, 1)
            lines = list(map(target.detokenize, search().best()))
            scores = evaluate(lines, references, scoring, ["bleu"])
            rows.append({"size": size, "beam_ms": milliseconds(search)} | scores)
    save(arguments.results, f"beam-{arguments.name}", shared | {"rows": rows})


if __name__ == "__main__":
    main()
