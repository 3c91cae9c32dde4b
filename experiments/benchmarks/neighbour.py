"""How much a training slows down beside one other busy process.

    python -m experiments.benchmarks.neighbour --released PYTHON

PYTHON has the released package installed. Each training starts from an empty cache, with the
default number of threads.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from experiments.measuring import command_line, save
from experiments.releases import train_afresh


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def wall_seconds(python: Path | None, settings: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        train_afresh(python, settings, Path(folder))
        return time.perf_counter() - start


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("settings", nargs="*", help="key=value, for the training")
    parser.add_argument("--released", type=Path, metavar="PYTHON")
    arguments = parser.parse_args()

    pythons = {"ours": None} | ({"released": arguments.released} if arguments.released else {})
    seconds = {}
    for name, python in pythons.items():
        seconds[name] = {"idle": wall_seconds(python, arguments.settings)}
        with busy_process():
            seconds[name]["busy"] = wall_seconds(python, arguments.settings)
    save(arguments.results, "neighbour", {"settings": arguments.settings, "seconds": seconds})
    print(seconds)


if __name__ == "__main__":
    main()
