"""CPU time and dev BLEU of a whole run from text, by this checkout or by another installation.

    python -m experiments.benchmarks.whole_run NAME SETTING=VALUE ... [--other LABEL ADNN_TRAIN]

The run has one thread and an empty cache. Give any setting whose default differs between the
installations, unless that is what is being compared. The result is added to those of earlier
commands with the same settings.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

from adnn_torch.storage import read_json
from experiments.measuring import TRAIN, command_line, cpu_seconds, resumed, save


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("settings", nargs="+")
    parser.add_argument("--other", nargs=2, metavar=("LABEL", "ADNN_TRAIN"))
    arguments = parser.parse_args()

    label, program = "adnn-torch", [sys.executable, TRAIN]
    if arguments.other:
        label, program = arguments.other[0], [Path(arguments.other[1]).absolute()]
        os.environ.pop("PYTHONPATH", None)  # it could lead the other installation to this code
    with tempfile.TemporaryDirectory() as scratch:
        command = [*program, *arguments.settings, "threads=1", "run_dir=run", "cache_dir=cache"]
        seconds = cpu_seconds(command, Path(scratch))
        run = read_json(Path(scratch) / "run" / "results.json")
    name, bleu = f"whole_run-{arguments.name}", run["steps"][run["final"]]["dev"]["bleu"]
    result = resumed(arguments.results, name, arguments.settings)
    result["runs"][label] = {"cpu_seconds": seconds, "dev_bleu": bleu, "stages": run["stages"]}
    save(arguments.results, name, result)
    print(f"{label}: {seconds:.0f} s, dev BLEU {bleu:.2f}")


if __name__ == "__main__":
    main()
