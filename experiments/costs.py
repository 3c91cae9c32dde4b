"""What a system costs to train and to translate with."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence

from adnn_torch.base.devices import using_threads
from adnn_torch.store.folder import load_model
from adnn_torch.training.run_folder import RunFolder
from adnn_torch.translator import Translator
from experiments.measuring import fastest

_LINES, _REPEATS = 500, 3
_NOT_TRAINING = ("reading", "translation", "rules for test", "saving")


def translate(translator: Translator, lines: Sequence[str]) -> list[str]:
    """From text to text."""
    return translator.translate(list(map(translator.read, lines)))


def decoding_seconds(
    translator: Translator,
    lines: Sequence[str],
    threads: int,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The time of `translate`."""
    translator.first_pass.threads = threads
    with using_threads(threads):
        return fastest(lambda: translate(translator, lines), 1, clock)


def training_seconds(run: RunFolder) -> float:
    """CPU time from the bitext on. A stage that was found in the cache counts what it once took."""
    return sum(cost["cpu_seconds"] for cost in _training_stages(run))


def was_interrupted(run: RunFolder) -> bool:
    """If so, `training_seconds` leaves out some of the work."""
    return any(cost.get("resumed") for cost in _training_stages(run))


def _training_stages(run: RunFolder) -> list[dict[str, float]]:
    stages = run.results["stages"].items()
    return [cost for name, cost in stages if not name.startswith(_NOT_TRAINING)]


def costs(runs: Mapping[str, RunFolder], split: str = "dev") -> dict[str, dict[str, float]]:
    """CPU times. The systems decode on one thread, in turns, so a slow spell hits all alike."""
    lines = next(iter(runs.values())).translations(split, "source")[:_LINES]
    loaded = {name: load_model(run.path / "model") for name, run in runs.items()}
    rounds = [
        {
            name: decoding_seconds(system, lines, 1, time.process_time)
            for name, system in loaded.items()
        }
        for _ in range(_REPEATS)
    ]
    return {
        name: {
            "training_seconds": training_seconds(run),
            "decoding_ms": 1000 * min(timings[name] for timings in rounds) / len(lines),
        }
        for name, run in runs.items()
    }
