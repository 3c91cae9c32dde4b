"""Which outputs share a row of a comparison, and what each row is called."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adnn_torch.training.run_folder import RunFolder

Output = tuple[RunFolder, str]  # a run and one of its steps

_SEEDS = "seed", "post_seed", "alignment.seed", "embedding.seed"
_MOST_SETTINGS, _MOST_CHARACTERS = 3, 50  # in a label; beyond them the folder is shown


@dataclass(eq=False)
class _Row:
    """One step of several runs that differ only in their seeds."""

    step: str
    settings: dict[str, Any]
    runs: dict[tuple[Any, ...], RunFolder] = field(default_factory=dict)  # by seeds

    @property
    def path(self) -> Path:
        return next(iter(self.runs.values())).path


def grouped(outputs: Sequence[Output | Path]) -> dict[str, list[Output | Path]]:
    """Put each of `outputs`, a run's step or a file of translations, in exactly one named row.

    Runs that differ only in their seeds share a row, which is named by what sets it apart.
    """
    rows: list[_Row | Path] = []
    for output in _distinct(outputs):
        if isinstance(output, Path):
            rows.append(output)
            continue
        run, step = output
        settings = dict(run.identity)
        seeds = tuple(settings.pop(key, None) for key in _SEEDS)
        # A seed that comes again, as after a change of code, is no further sample of one system.
        alike = (row for row in _of_step(rows, step) if row.settings == settings)
        group = next((row for row in alike if seeds not in row.runs), None)
        if group is None:
            rows.append(group := _Row(step, settings))
        group.runs[seeds] = run

    systems: dict[str, list[Output | Path]] = {}
    for row in rows:
        label = _label(row, rows)
        while label in systems:  # a file may be named like a step
            label += "'"
        systems[label] = (
            [row] if isinstance(row, Path) else [(run, row.step) for run in row.runs.values()]
        )
    return systems


def _distinct(outputs: Sequence[Output | Path]) -> list[Output | Path]:
    found: dict[object, Output | Path] = {}
    for output in outputs:
        path, step = (output, None) if isinstance(output, Path) else (output[0].path, output[1])
        found.setdefault((path.resolve(), step), output)
    return list(found.values())


def _of_step(rows: Sequence[_Row | Path], step: str) -> list[_Row]:
    return [row for row in rows if isinstance(row, _Row) and row.step == step]


def _label(row: _Row | Path, rows: Sequence[_Row | Path]) -> str:
    if isinstance(row, Path):
        return _short_name(row, [other for other in rows if isinstance(other, Path)])
    others = _of_step(rows, row.step)
    if len(others) == 1:
        return row.step
    keys = _differences([other.settings for other in others])
    details = [
        ", ".join(f"{k.removesuffix('.name')}={r.settings[k]}" for k in keys if k in r.settings)
        for r in others
    ]
    short = len(keys) <= _MOST_SETTINGS and all(0 < len(d) <= _MOST_CHARACTERS for d in details)
    if not short or len(set(details)) < len(details):
        return f"{row.step} ({_short_name(row.path, [other.path for other in others])})"
    return f"{row.step} ({details[others.index(row)]})"


def _differences(others: Sequence[dict[str, Any]]) -> list[str]:
    """The settings that vary, but for those that merely follow a choice such as `tuner.name`."""

    def varies(key: str) -> bool:
        choice = f"{key.partition('.')[0]}.name"
        values: dict[object, set[str]] = {}
        for settings in (settings for settings in others if key in settings):
            chosen = None if key == choice else settings.get(choice)
            values.setdefault(chosen, set()).add(repr(settings[key]))
        return any(len(found) > 1 for found in values.values())

    keys = dict.fromkeys(key for settings in others for key in settings)
    return [key for key in keys if varies(key) and not key.startswith("sha256.")]


def _short_name(path: Path, among: Sequence[Path]) -> str:
    """The fewest last parts of `path` that tell it from the others."""
    parts = path.absolute().parts
    others = [other.absolute().parts for other in among if other != path]
    enough = (n for n in range(1, len(parts)) if all(other[-n:] != parts[-n:] for other in others))
    return str(Path(*parts[-next(enough, len(parts)) :]))
