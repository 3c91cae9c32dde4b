"""Which outputs share a row of a comparison, and what each row is called."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from adnn_torch.training.run_folder import RunFolder
from adnn_torch.training.typed_settings import as_typed, differences

Output = tuple[RunFolder, str]  # a run and one of its steps
Systems = dict[str, list[Output | Path]]  # by the names of their rows

_SEEDS = "seed", "post_seed", "alignment.seed", "embedding.seed"
_MOST_SETTINGS, _MOST_CHARACTERS = 3, 50  # in a name; beyond them the folder is shown
_HASHED = re.compile(r".*-[0-9a-f]{8}(-\d+)?")  # a folder that nobody has named


class Argument(NamedTuple):
    """A run's step or a file of translations, as it was `typed`, and any `name` for its row."""

    typed: str
    output: Output | Path
    name: str | None = None


@dataclass(eq=False)
class _Row:
    """A file, the arguments of one name, or a step of runs that differ only in their seeds."""

    corpus: int
    name: str
    step: str | None = None  # unless the name is settled
    settings: dict[str, str] = field(default_factory=dict)
    outputs: dict[object, Output | Path] = field(default_factory=dict)  # runs by their seeds

    @property
    def system(self) -> str:
        return self.settings.get("system.name") or str(self.step)


def grouped(corpora: Sequence[Sequence[Argument]]) -> list[Systems]:
    """Put each of a corpus' arguments in exactly one named row.

    A row is called what was typed. Where that cannot be, as it has several runs, spans corpora, or
    is in a folder named by a hash, runs are called by their system and what sets them apart.
    """
    rows = [row for n, arguments in enumerate(corpora) for row in _rows(arguments, n)]
    of_runs = [row for row in rows if row.step]
    by_settings = len(corpora) > 1 or any(
        len(row.outputs) > 1 or _HASHED.fullmatch(row.name.removesuffix(f":{row.step}"))
        for row in of_runs
    )
    tables: list[Systems] = [{} for _ in corpora]
    for row in rows:
        name = _printable(_described(row, of_runs) if row.step and by_settings else row.name)
        while name in tables[row.corpus]:  # a file may be named like a system
            name += "'"
        tables[row.corpus][name] = list(row.outputs.values())
    return tables


def settings_by_corpus(tables: Sequence[Mapping[str, Sequence[Output | Path]]]) -> list[str]:
    """The settings in which one row's runs differ between corpora, beyond their data."""
    rows: dict[str, list[dict[str, str]]] = {}
    for table in tables:
        for name, (output, *_) in table.items():
            if not isinstance(output, Path):
                rows.setdefault(name, []).append(_without_seeds(output[0])[0])
    keys = dict.fromkeys(key for row in rows.values() for key in differences(row))
    return [key for key in keys if not key.startswith("data.")]


def _without_seeds(run: RunFolder) -> tuple[dict[str, str], tuple[Any, ...]]:
    settings = as_typed(run.identity)
    return settings, tuple(settings.pop(key, None) for key in _SEEDS)


def _rows(arguments: Sequence[Argument], corpus: int) -> list[_Row]:
    rows: list[_Row] = []
    named: dict[str, _Row] = {}
    seen: set[object] = set()
    for typed, output, name in arguments:
        path, step = (output, None) if isinstance(output, Path) else (output[0].path, output[1])
        if (key := (path.resolve(), step, name)) in seen:
            continue
        seen.add(key)
        if name:
            row = named.setdefault(name, _Row(corpus, name))
        elif isinstance(output, Path):
            row = _Row(corpus, typed)
        else:
            settings, key = _without_seeds(output[0])
            # A seed that comes again, as after a change of code, is no further sample of a system.
            alike = (row for row in rows if (row.step, row.settings) == (step, settings))
            new = _Row(corpus, typed, step, settings)
            row = next((row for row in alike if key not in row.outputs), new)
        if not row.outputs:
            rows.append(row)
        row.outputs[key] = output
    return rows


def _described(row: _Row, rows: Sequence[_Row]) -> str:
    """Such as `best`, `best:joint` or `hiero (tuner=pro)`, and the same for every corpus."""
    of_system = [other for other in rows if other.system == row.system]
    is_final = row.settings.get("system.order", row.system).strip("[]").split(",")[-1] == row.step
    is_plain = row.step == row.system or (is_final and len({r.step for r in of_system}) == 1)
    name = row.system if is_plain else f"{row.system}:{row.step}"
    peers: dict[int, list[dict[str, str]]] = {}
    for other in (other for other in of_system if other.step == row.step):
        peers.setdefault(other.corpus, []).append(other.settings)
    keys = list(dict.fromkeys(key for group in peers.values() for key in differences(group)))

    def details(settings: dict[str, str]) -> str:
        return ", ".join(f"{key}={settings[key]}" for key in keys if key in settings)

    here = list(map(details, peers[row.corpus]))
    is_short = len(keys) <= _MOST_SETTINGS and max(map(len, here)) <= _MOST_CHARACTERS
    if not is_short or len(set(here)) < len(here):
        return row.name
    return f"{name} ({details(row.settings)})" if details(row.settings) else name


def _printable(name: str) -> str:
    """A file's name may have a line break, or bytes that are not UTF-8."""
    return " ".join(name.encode(errors="backslashreplace").decode().split())
