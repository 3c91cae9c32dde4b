"""How soon the decoding program answers, and whether its memory grows (Linux only).

    python -m experiments.benchmarks.streaming NAME MODEL INPUT [key=value ...]

The program is started several times, and then given lines one at a time. Lastly the input is piped
into it, repeated if it is too short.
"""

from __future__ import annotations

import ctypes
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from adnn_torch.text.lines import read_lines
from experiments.measuring import DECODE, command_line, save

_MEMORY_SAMPLES = 10


class Wait(NamedTuple):
    """The seconds that a translation took, which for the first include start-up."""

    wall: float
    cpu: float


class Decoder(subprocess.Popen[bytes]):
    """The decoding program behind two pipes."""

    def __init__(self, model: Path, settings: Sequence[str]) -> None:
        self._started: float | None = time.perf_counter()
        self._cpu = 0.0
        super().__init__(
            [sys.executable, DECODE, f"model={model}", *settings],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def ask(self, line: bytes) -> Wait:
        assert self.stdin and self.stdout
        start, self._started = self._started or time.perf_counter(), None
        self.stdin.write(line)
        self.stdin.flush()
        if not self.stdout.readline():
            sys.exit("the decoder stopped")
        wall, before, self._cpu = time.perf_counter() - start, self._cpu, self._cpu_seconds()
        return Wait(wall, self._cpu - before)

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


def waits(model: Path, settings: Sequence[str], lines: Sequence[bytes]) -> list[Wait]:
    """Start the program, and type each line when the last has been answered."""
    with Decoder(model, settings) as decoder:
        return [decoder.ask(line) for line in lines]


def medians(waits: Sequence[Wait]) -> dict[str, float]:
    return {
        "wall": statistics.median(wait.wall for wait in waits),
        "cpu": statistics.median(wait.cpu for wait in waits),
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("name")
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--typed", type=int, default=100)
    parser.add_argument("--lines", type=int, default=10_000, help="that are piped in")
    arguments = parser.parse_args()

    model, settings = arguments.model, arguments.settings
    count = max(arguments.lines, arguments.typed + 1)
    lines = [f"{line}\n".encode() for line in islice(cycle(read_lines(arguments.input)), count)]
    starts = [waits(model, settings, lines[:1])[0] for _ in range(arguments.starts)]
    typed = waits(model, settings, lines[: arguments.typed + 1])[1:]
    with Decoder(model, settings) as decoder:
        peaks = decoder.peaks(lines[: arguments.lines])
    result = {
        "settings": settings,
        "first_line": medians(starts),
        "typed_line": medians(typed),
        "typed_lines": len(typed),
        "peak_mb_by_lines": peaks,
    }
    save(arguments.results, f"streaming-{arguments.name}", result)
    print(result)


if __name__ == "__main__":
    main()
