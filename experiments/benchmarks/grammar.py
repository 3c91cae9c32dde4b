"""Time and memory of loading another toolkit's model, with its grammar grown to ten million rules.

    python -m experiments.benchmarks.grammar DIALECT WEIGHTS GRAMMAR LM

The grammar is repeated with its words spelled anew each time, so that source sides and both
vocabularies grow with it, and is compressed with gzip. It is loaded in a process of its own.
"""

from __future__ import annotations

import gzip
import math
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from adnn_torch.interop.loading import load_foreign
from adnn_torch.text.lines import read_lines, split
from experiments.measuring import command_line, save

_SIDES = {"cdec": (1, 2), "joshua": (1, 2), "moses": (0, 1)}  # among a line's fields
_COPY = "\0"  # stands for the number of a copy


def write_grown(dialect: str, grammar: Path, rules: int, path: Path) -> dict[str, float]:
    """Write at least so many `rules`. Returns their number, and their size as text."""

    def marked(line: str) -> str:
        fields = line.split(" ||| ")
        for side in _SIDES[dialect]:
            fields[side] = " ".join(s if s[0] == "[" else s + _COPY for s in split(fields[side]))
        return " ||| ".join(fields) + "\n"

    lines = [marked(line) for line in read_lines(grammar)]
    text, copies = "".join(lines).encode(), math.ceil(rules / len(lines))
    with gzip.open(path, "wb", compresslevel=1) as file:
        size = sum(file.write(text.replace(_COPY.encode(), b"_%d" % n)) for n in range(copies))
    return {"rules": copies * len(lines), "text_mb": size / 2**20}


def measure(dialect: str, weights: Path, grammar: Path, lm: Path) -> dict[str, float]:
    """Memory is the whole process's peak."""
    start = time.process_time()
    loaded = load_foreign(dialect, weights, grammar, lm).first_pass.grammar
    return {
        "seconds": time.process_time() - start,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "words": len(loaded.source_vocabulary) + len(loaded.target_vocabulary),
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("dialect", choices=_SIDES)
    for name in "weights", "grammar", "lm":
        parser.add_argument(name, type=Path)
    parser.add_argument("--rules", type=int, default=10_000_000)
    arguments = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        grown = Path(folder, "grammar.gz")
        result = write_grown(arguments.dialect, arguments.grammar, arguments.rules, grown)
        files = arguments.weights, grown, arguments.lm
        result |= process.submit(measure, arguments.dialect, *files).result()
    print(result)
    save(arguments.results, f"grammar-{arguments.dialect}", result)


if __name__ == "__main__":
    main()
