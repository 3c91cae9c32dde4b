"""Timing, and result files, for all the experiments."""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from adnn_torch import __version__
from adnn_torch.base.files import read_json, write_json

RESULTS = Path(__file__).parent / "results"
TRAIN, DECODE = (Path(__file__).parents[1] / name for name in ("train.py", "decode.py"))


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--results", type=Path, default=RESULTS, help="where the figures are kept")
    return parser


def machine() -> str:
    """With its vector instructions, on which a network's speed depends more than on its name."""
    import torch  # only now, as some benchmarks measure the memory of a process without it

    from adnn_torch.base.devices import fast_dtype

    processor = platform.processor()
    with suppress(OSError, KeyError):
        details = dict(re.findall(r"(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
        # A virtual machine gives all of a maker's generations one name.
        processor = f"{details['model name']} of family {details['cpu family']}"
    halved = ", bfloat16" if fast_dtype(torch.device("cpu")) == torch.bfloat16 else ""
    return f"{processor}, {os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}{halved}"


def save(folder: Path, name: str, result: dict[str, Any]) -> None:
    write_json(folder / f"{name}.json", {"version": __version__, "machine": machine()} | result)


def resumed(folder: Path, name: str, settings: list[str]) -> dict[str, Any]:
    """A result to add `runs` to. One that was saved with other `settings` is never replaced."""
    earlier = read_json(path) if (path := folder / f"{name}.json").exists() else {}
    if earlier and earlier["settings"] != settings:
        raise SystemExit(
            f"{path} has runs with the settings {earlier['settings']}; give those, or another "
            "folder as --results."
        )
    return {"settings": settings, "runs": earlier.get("runs", {})}


def fastest(
    work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.process_time
) -> float:
    """The least of several timings, as noise only ever adds."""
    timings = []
    for _ in range(repeats):
        start = clock()
        work()
        timings.append(clock() - start)
    return min(timings)


def cpu_seconds(command: Sequence[object], folder: Path, source: Path | None = None) -> float:
    """Run a program in `folder`, where it leaves stdout.txt and stderr.txt."""
    before = os.times()
    with ExitStack() as stack:
        stdin = stack.enter_context(source.open("rb")) if source else subprocess.DEVNULL
        stdout, stderr = (
            stack.enter_context((folder / f"{n}.txt").open("wb")) for n in ("stdout", "stderr")
        )
        subprocess.run(
            list(map(str, command)),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            check=True,
        )
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
