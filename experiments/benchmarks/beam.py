"""What a larger beam gains, and its CPU time from lines to lines on one thread.

    python -m experiments.benchmarks.beam NAME MODEL dev.source dev.reference

MODEL is that of a `hybrid` which has kept its beam.
"""

from __future__ import annotations

import time
from pathlib import Path

from adnn_torch import System
from adnn_torch.text.lines import read_lines
from experiments.learning import bleu
from experiments.measuring import command_line, save

_WARM_UP = 20  # lines


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    for name in "model", "source", "reference":
        parser.add_argument(name, type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 4, 16, 64])
    arguments = parser.parse_args()

    lines, references = (list(read_lines(path)) for path in (arguments.source, arguments.reference))
    system, rows = System.load(arguments.model, threads=1, device="cpu"), []
    system.translate(lines[:_WARM_UP])
    for size in arguments.sizes:
        system.beam_size, start = size, time.process_time()
        found = system.translate(lines)
        ms = 1000 * (time.process_time() - start) / len(lines)
        score = bleu(system, [*zip(lines, references, strict=True)], found)
        rows.append({"size": size, "ms": ms, "bleu": score})
    save(arguments.results, f"beam-{arguments.name}", {"sentences": len(lines), "rows": rows})
    print(rows)


if __name__ == "__main__":
    main()
