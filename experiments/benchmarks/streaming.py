"""How soon the decoding program answers, and whether its memory grows (Linux only).

    python -m experiments.benchmarks.streaming NAME MODEL INPUT [key=value ...] --released PYTHON

PYTHON has the released package installed, and MODEL is a folder that it trained. That release and
this code both decode the folder, and this code also decodes a copy that it has saved, which has
the stored rules. The three take turns, first at starting and then at lines typed one at a time.
Lastly the input is piped into the third, repeated if it is too short.
"""

from __future__ import annotations

import ctypes
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from adnn_torch import System
from adnn_torch.data.text import read_lines
from adnn_torch.model.opening import MANIFEST
from adnn_torch.storage import read_json
from experiments.measuring import command_line, released_environment, save
from experiments.releases import program

_MEMORY_SAMPLES = 10


class Answer(NamedTuple):
    """A translation, and the seconds since the one before, or since start-up."""

    text: bytes
    wall: float
    cpu: float


class Decoder(subprocess.Popen[bytes]):
    """The decoding program behind two pipes."""

    def __init__(self, python: Path | None, model: Path, settings: Sequence[str]) -> None:
        """Without a `python`, it is this code."""
        self._started: float | None = time.perf_counter()
        self._cpu = 0.0
        super().__init__(
            [*program("adnn-decode", python), f"model={model}", *settings],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=released_environment() if python else None,
        )

    def ask(self, line: bytes) -> Answer:
        assert self.stdin and self.stdout
        start, self._started = self._started or time.perf_counter(), None
        self.stdin.write(line)
        self.stdin.flush()
        if not (text := self.stdout.readline()):
            sys.exit("the decoder stopped")
        wall, before, self._cpu = time.perf_counter() - start, self._cpu, self._cpu_seconds()
        return Answer(text, wall, self._cpu - before)

    def peaks(self, lines: Sequence[bytes]) -> dict[int, int]:
        """The peak memory in MB after each tenth of these lines, which are piped in."""
        assert self.stdin and self.stdout

        def write() -> None:
            assert self.stdin
            self.stdin.writelines(lines)
            self.stdin.flush()

        threading.Thread(target=write, daemon=True).start()
        peaks = {}
        for done, _ in enumerate(islice(self.stdout, len(lines)), 1):
            if done * _MEMORY_SAMPLES % len(lines) < _MEMORY_SAMPLES:
                status = Path(f"/proc/{self.pid}/status").read_text()
                peaks[done] = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024
        return peaks

    def _cpu_seconds(self) -> float:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)


def answers_of(
    systems: Mapping[str, tuple[Path | None, Path]], settings: Sequence[str], lines: Sequence[bytes]
) -> dict[str, list[Answer]]:
    """Start each system, and type each line into all of them."""
    answers, decoders = defaultdict(list), {}
    with ExitStack() as stack:
        for line in lines:
            for name, system in systems.items():
                if name not in decoders:
                    decoders[name] = stack.enter_context(Decoder(*system, settings))
                answers[name].append(decoders[name].ask(line))
    return answers


def medians(answers: Sequence[Answer]) -> dict[str, float]:
    return {
        "wall": statistics.median(answer.wall for answer in answers),
        "cpu": statistics.median(answer.cpu for answer in answers),
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--released", type=Path, metavar="PYTHON")
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--typed", type=int, default=100)
    parser.add_argument("--lines", type=int, default=100_000, help="that are piped in")
    arguments = parser.parse_args()

    settings, count = arguments.settings, max(arguments.lines, arguments.typed + 1)
    lines = [f"{line}\n".encode() for line in islice(cycle(read_lines(arguments.input)), count)]
    with tempfile.TemporaryDirectory() as scratch:
        System.load(arguments.model).save(saved := Path(scratch, "model"))
        systems = {"released": (arguments.released, arguments.model)} if arguments.released else {}
        systems |= {"same_folder": (None, arguments.model), "saved_again": (None, saved)}
        starts = [answers_of(systems, settings, lines[:1]) for _ in range(arguments.starts)]
        typed = answers_of(systems, settings, lines[: arguments.typed + 1])
        with Decoder(None, saved, settings) as decoder:
            peaks = decoder.peaks(lines[: arguments.lines])
    texts = [[answer.text for answer in answers[1:]] for answers in typed.values()]
    result = {
        "settings": settings,
        "grammar": read_json(arguments.model / MANIFEST)["grammar"],
        "first_line": {name: medians([start[name][0] for start in starts]) for name in systems},
        "typed_line": {name: medians(answers[1:]) for name, answers in typed.items()},
        "typed_lines": arguments.typed,
        "translated_alike": sum(len(set(row)) == 1 for row in zip(*texts, strict=True)),
        "peak_mb_by_lines": peaks,
    }
    save(arguments.results, f"streaming-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
