"""What a user's large KenLM binary file costs in time, memory and disk, from training to decoding.

    python -m experiments.benchmarks.large_lm LM

The demo corpus is trained with a copy of LM as `lm.file`, first writable and then read-only. Each
step has a process of its own. Private memory is the peak of what is not mapped from a file.
"""

from __future__ import annotations

import multiprocessing
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import adnn_torch
from experiments.measuring import command_line, save

_SMALL_RUN = {"data": "demo", "system": "hiero", "threads": 1, "tuner.iterations": 1}


def train(lm: Path, cache: Path, run: Path) -> None:
    adnn_torch.train(_SMALL_RUN | {"lm.file": lm}, cache_dir=cache, run_dir=run)


def translate_and_save(model: Path, folder: Path) -> None:
    system = adnn_torch.System.load(model, threads=1)
    system.translate("a line")
    system.save(folder)


def cpu_time_of(work: Callable[[], None]) -> float:
    work()
    return time.process_time()


def megabytes_in(folder: Path) -> float:
    """A file that has several names counts once."""
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({status.st_ino: status.st_size for status in files}.values()) / 2**20


def measure(work: Callable[[], None], folder: Path) -> dict[str, float]:
    before, private_kb = megabytes_in(folder), 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds = pool.submit(cpu_time_of, work)
        (process,) = multiprocessing.active_children()
        while not seconds.done():
            status = Path(f"/proc/{process.pid}/status").read_text()
            private_kb = max([private_kb, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.05)
    return {
        "seconds": seconds.result(),
        "private_mb": private_kb / 1024,
        "written_mb": megabytes_in(folder) - before,
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("lm", type=Path)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder, steps = Path(scratch), {}
        lm = shutil.copyfile(arguments.lm, folder / "users.bin")
        for label, mode in ("writable", 0o644), ("read-only", 0o444):
            lm.chmod(mode)
            work = partial(train, lm, folder / f"{label}-cache", folder / label)
            steps[f"a run with a {label} file"] = measure(work, folder)
        work = partial(translate_and_save, folder / "writable/model", folder / "saved")
        steps["loading, translating and saving again"] = measure(work, folder)
    print(steps)
    size = arguments.lm.stat().st_size / 2**20
    save(arguments.results, "large_lm", {"file_mb": size, "steps": steps})


if __name__ == "__main__":
    main()
