"""Running the programs of this code and of an earlier release alike."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments.measuring import released_environment

# By its entry point, since the releases keep it in different modules.
_PROGRAM = """
import sys
from importlib.metadata import distribution
sys.path.pop(0)
distribution("adnn-torch").entry_points[{name!r}].load()()
"""


def program(name: str, python: Path | None) -> list[str]:
    """The command for the program `name` that `python` has installed, or else for this code's."""
    return [str(python.absolute() if python else sys.executable), "-c", _PROGRAM.format(name=name)]


def train_afresh(python: Path | None, settings: Sequence[str], folder: Path) -> Path:
    """Train in an empty `folder`, which the cache is in too. Returns the run's folder."""
    command = [*program("adnn-train", python), *settings, "run_dir=run", "cache_dir=cache"]
    environment = released_environment() if python else None
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return folder / "run"
