"""The time of a model with a beam, from lines to lines, by beam size and number of threads.

    python -m experiments.benchmarks.beam NAME MODEL dev.source dev.reference [--python OTHER]

With --python, another installed release opens the model, which it must have saved.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

from experiments.measuring import command_line, save

# It uses only what every release has.
_PROGRAM = """
import json, sys, time
import sacrebleu, torch
from adnn_torch import System

model, source, reference, threads, repeats, tokenize, long, *sizes = sys.argv[1:]
lines, references = (open(p, encoding="utf-8").read().splitlines() for p in (source, reference))
torch.set_num_threads(int(threads))
system, rows = System.load(model, threads=int(threads), device="cpu"), []

def timed(work, repeats=int(repeats)):
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        timings.append(time.perf_counter() - start)
    return min(timings), result

system.translate(lines[:20])
result = {"threads": int(threads), "rows": rows}
for size in map(int, sizes):
    system.beam_size = size
    seconds, found = timed(lambda: system.translate(lines))
    bleu = sacrebleu.corpus_bleu(found, [references], tokenize=tokenize, force=True).score
    rows.append({"size": size, "ms": 1000 * seconds / len(lines), "bleu": bleu})
if long == "True":
    words = next(w for n in range(len(lines), 0, -1)
                 if len(system.tokenize(w := " ".join(lines[:n]))) <= 1000)
    result["long_line_seconds"] = timed(lambda: system.translate(words, paragraphs=False), 1)[0]
print(json.dumps(result))
"""


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    for name in "model", "source", "reference":
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 3, 6, 12])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--tokenize", default="none", help="for BLEU")
    parser.add_argument("--long", action="store_true", help="time a line of 1,000 words too, once")
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()

    runs: list[object] = []
    files = arguments.model, arguments.source, arguments.reference
    for threads in arguments.threads:
        long = arguments.long and not runs
        options = *files, threads, arguments.repeats, arguments.tokenize, long, *arguments.sizes
        command = [arguments.python, "-c", _PROGRAM, *map(str, options)]
        runs.append(json.loads(subprocess.check_output(command, cwd=arguments.model)))
    save(arguments.results, f"beam-{arguments.name}", {"runs": runs})
    print(json.dumps(runs))


if __name__ == "__main__":
    main()
