"""The main systems side by side, with the best that others have published."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import mean
from typing import Any

from adnn_torch.evaluation.choices import metric_of
from adnn_torch.evaluation.comparison import format_p, mean_and_spread
from experiments.headline import SYSTEMS
from experiments.report.common import load, table
from experiments.tasks import AMERICAS, TASKS

_CHREN = {"chr-en": 15.8, "en-chr": 12.7}  # the best BLEU of Zhang et al. (2020)
_EOLE = {"tanaka-45k": "tanaka-197.2"}  # its longest training
_IN_README = "hiero", "best", "hybrid"
_TIMED = "hiero", "best", "transformer", "hybrid"
_IN_WORDS = {
    "chr-en": "Cherokee to English, 11,639 pairs, BLEU",
    "en-chr": "English to Cherokee, BLEU",
    "americas": "Spanish to four indigenous languages, 3,883 to 14,592 pairs, mean chrF",
    "tanaka-5k": "Japanese to English, 5,000 pairs, BLEU",
    "tanaka-45k": "the same, 45,000 pairs",
}


def _runs(name: str) -> dict[str, list[dict[str, Any]]]:
    return dict(load("headline", name)["runs"])


def _scores(name: str, system: str) -> list[float]:
    return [run["test"][TASKS[name].metric] for run in _runs(name).get(system, [])]


def _published(name: str) -> list[float]:
    """One score, or none. Where the rival's output is released, its score is ours of that."""
    if name in _EOLE:
        return [load("anchor", _EOLE[name])["test"]["bleu"]]
    if name in _CHREN:
        return [_CHREN[name]]
    every = (run for runs in _runs(name).values() for run in runs)
    return [run["published"]["score"] for run in every if "published" in run][:1]


def _score_cell(name: str, system: str) -> str:
    if not (scores := _scores(name, system)):
        return ""
    has_no_beam = any("hybrid" in run["left_out"] for run in _runs(name)[system])
    return mean_and_spread(scores) + ", no beam" * has_no_beam


def _header(*first: str, systems: Sequence[str] = SYSTEMS) -> list[str]:
    return [*first, *(f"`{system}`" for system in systems)]


def _means(names: Sequence[str], systems: Sequence[str], digits: int) -> list[str]:
    """Each system's mean over these tasks, and the published one. It needs a score on each."""
    columns = [[_scores(name, system) for name in names] for system in systems]
    columns.append([_published(name) for name in names])
    return [f"{mean(map(mean, column)):.{digits}f}" if all(column) else "" for column in columns]


def headline(*names: str) -> str:
    """Test scores. The name `americas` gives the mean of its languages."""
    rows = []
    for name in names:
        if name == "americas":
            rows.append(["their mean", "chrF", *_means(AMERICAS, SYSTEMS, 2)])
            continue
        cells = (_score_cell(name, system) for system in SYSTEMS)
        published = "".join(f"{score:.1f}" for score in _published(name))
        rows.append([name, metric_of(TASKS[name].metric).title, *cells, published])
    return table([*_header("task", "metric"), "other system"], rows)


def at_a_glance(*names: str) -> str:
    """The README's share of `headline`."""
    rows = [
        [_IN_WORDS[name], *_means(AMERICAS if name == "americas" else [name], _IN_README, 1)]
        for name in names
    ]
    return table([*_header("", systems=_IN_README), "other system"], rows)


def against_published(*names: str) -> str:
    """The gain of each system's first training over the rival's released output, with its p."""

    def cell(name: str, system: str) -> str:
        if not (runs := _runs(name).get(system)):
            return ""
        ours, rival = runs[0]["test"][TASKS[name].metric], runs[0]["published"]
        return f"{ours - rival['score']:+.2f} ({format_p(rival['p'])})"

    rows = [[name, *(cell(name, system) for system in SYSTEMS)] for name in names]
    return table(_header("task"), rows)


def with_text(*names: str) -> str:
    """The systems that were also trained with a task's monolingual text, and what it gains them."""

    def gain(name: str, system: str) -> str:
        return f"{mean(_scores(f'{name}-mono', system)) - mean(_scores(name, system)):+.2f}"

    rows = [
        [name, f"`{system}`", _score_cell(f"{name}-mono", system), gain(name, system)]
        for name in names
        for system in SYSTEMS
        if system in _runs(f"{name}-mono")
    ]
    return table(["task", "system", "with the text", "gain"], rows)


def times(*names: str) -> str:
    """CPU times of training and of translating a sentence, on the machine of the first run."""
    machine = _runs(names[0])[_TIMED[0]][0]["machine"]

    def cell(name: str, system: str) -> str:
        runs = [r for r in _runs(name)[system] if r["machine"] == machine and not r["interrupted"]]
        if not runs:
            raise SystemExit(f"{name} needs an uninterrupted run of {system} on {machine}.")
        minutes = mean(run["training_seconds"] for run in runs) / 60
        ms = mean(run["decoding_ms"] for run in runs)
        return f"{minutes:.{int(minutes < 10)}f} min, {ms:.0f} ms"

    rows = [[name, *(cell(name, system) for system in _TIMED)] for name in names]
    return table(_header("task", systems=_TIMED), rows)
