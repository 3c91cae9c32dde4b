"""What a second thread gains, and what a model's added features cost, from text to text.

    python -m experiments.benchmarks.decoding NAME MODEL INPUT

Added features change the scores and so the search's work, by a little either way. To show their
own cost, the time to compute them is also given, against the whole time without them.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import islice
from pathlib import Path

from adnn_torch.base.devices import using_threads
from adnn_torch.store.folder import load_model
from adnn_torch.text.lines import read_lines
from experiments.costs import decoding_seconds
from experiments.measuring import command_line, fastest, save


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("--baseline", type=Path, help="the same system without the added features")
    parser.add_argument("--lines", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    lines = list(islice(read_lines(arguments.input), arguments.lines))
    system = load_model(arguments.model)
    baseline = arguments.baseline and load_model(arguments.baseline)
    table = system.table(list(map(system.read_sentence, lines)))
    added = [
        name
        for name in system.first_pass.model.features
        if not baseline or name not in baseline.first_pass.model.features
    ]
    timings = defaultdict(list)
    for _ in range(arguments.repeats):  # in turn, so that a slow spell hits all alike
        timings["one_thread"].append(decoding_seconds(system, lines, 1))
        timings["two_threads"].append(decoding_seconds(system, lines, 2))
        if baseline:
            timings["baseline"].append(decoding_seconds(baseline, lines, 1))
            with using_threads(1):
                timings["features"].append(
                    fastest(
                        lambda: [system.first_pass.model.feature_scores(table, n) for n in added], 1
                    )
                )
    result = {
        "sentences": len(lines),
        "ms": {name: 1000 * min(t) / len(lines) for name, t in timings.items()},
    }
    save(arguments.results, f"decoding-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
