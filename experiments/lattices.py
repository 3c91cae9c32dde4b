"""Translating a recogniser's lattices, against translating its best paths. It uses dev alone.

    python -m experiments.lattices callhome_lattices threads=1

One system is tuned on each kind of input. Both then translate the whole of dev, on one thread.
"""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from adnn_torch import System
from adnn_torch.corpus.split_files import find_split
from adnn_torch.evaluation.comparison import paired_bootstrap
from adnn_torch.evaluation.metrics import Scorer, Scoring
from adnn_torch.text.lines import read_lines
from adnn_torch.training.inputs import lattice_folder
from experiments.measuring import command_line, save
from experiments.training import add_run_arguments, finished, located_corpus, method

_BEST_PATHS, _LATTICES = "best paths", "lattices"
_FORMATS = {_BEST_PATHS: "text", _LATTICES: "plf"}
_ROWS = (_BEST_PATHS, _BEST_PATHS), (_BEST_PATHS, _LATTICES), (_LATTICES, _LATTICES)
_LINES_AT_A_TIME = 1000


def main() -> None:
    parser = command_line(__doc__)
    add_run_arguments(parser)
    arguments = parser.parse_args()
    data, folder = located_corpus(arguments)
    recognised = lattice_folder(data, folder)
    assert recognised

    def source(split: str, kind: str) -> Path:
        ending = "plf" if kind == _LATTICES else f"1best.{data.src}"
        return next(recognised.glob(f"{split}.{ending}*"))

    systems = {}
    for kind, input_format in _FORMATS.items():
        settings: dict[str, Any] = {"system": "hiero", "input_format": input_format}
        settings |= {f"data.{split}.src": source(split, kind) for split in ("tune", "dev")}
        run, _ = finished(settings | {"data.test.lines": 0}, arguments)
        systems[kind] = System.load(run.path / "model", device="cpu", threads=1)

    _, *references = find_split(folder, "dev", data.src, data.tgt)
    scorer = Scorer("bleu", [list(read_lines(path)) for path in references], Scoring())
    inputs = {kind: list(read_lines(source("dev", kind))) for kind in _FORMATS}
    translations: list[list[str]] = [[] for _ in _ROWS]
    seconds = [0.0] * len(_ROWS)
    # The rows take turns, so that a slow spell hits all alike.
    for start in range(0, len(inputs[_LATTICES]), _LINES_AT_A_TIME):
        for row, (tuned_on, given) in enumerate(_ROWS):
            lines, began = inputs[given][start : start + _LINES_AT_A_TIME], time.process_time()
            translations[row] += systems[tuned_on].translate(lines, input_format=_FORMATS[given])
            seconds[row] += time.process_time() - began

    rows, statistics = [], list(map(scorer.statistics, translations))
    for (tuned_on, given), own, spent in zip(_ROWS, statistics, seconds, strict=True):
        total, weights = own.sum(0), systems[tuned_on].model.dense_weights
        ratio = None
        if given == _LATTICES:  # the contribution of an arc with the score 1 is its weight
            (probe,) = systems[tuned_on].kbest("((('a',1,1),),)", 1, input_format="plf")
            ratio = probe.contributions["lattice"] / weights["lm"]
        rows.append(
            {
                "tuned_on": tuned_on,
                "input": given,
                "bleu": scorer.score(total),
                "length_ratio": total[0] / total[1],
                "p": paired_bootstrap(statistics[:1], [own], scorer.score),
                "ms": 1000 * spent / len(own),
                "weight_over_lm": ratio,
            }
        )
    result = {"settings": method(arguments), "rows": rows}
    save(arguments.results, f"lattices-{arguments.corpus}", result)


if __name__ == "__main__":
    main()
