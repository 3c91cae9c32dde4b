"""Dividing a run's `budget` among its networks.

Its minutes are those of one core with AVX2. They are turned into amounts of work by fixed rates, so
that the result does not depend on the clock.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from adnn_torch.base.imports import TARGET, Spec
from adnn_torch.features.likelihood import Schedule

_WORK_PER_MINUTE = 1e12  # of the Transformer, in tokens times parameters
_WORDS_PER_MINUTE = {"lexicon": 1.5e6, "selection": 9e5, "nnjm": 7e5}  # of the source
_FOR_NETWORKS = 0.85  # the rest is left for aligning and tuning
_BESIDE_TRANSFORMER = 0.25  # the most that the other networks get of that


def budgeted(specs: Mapping[str, Spec], budget: float | None, words: int) -> dict[str, Spec]:
    """The `specs`, with limits that fit into `budget` minutes on so many source `words`.

    The context networks are shortened alike, and never lengthened. Transformers get the rest.
    """
    if budget is None:
        return dict(specs)
    minutes = _FOR_NETWORKS * budget
    transformers = [name for name, spec in specs.items() if spec[TARGET] == "transformer"]
    rates = {n: rate for n, spec in specs.items() if (rate := _WORDS_PER_MINUTE.get(spec[TARGET]))}
    wanted = {n: words * Schedule.of(_training(specs[n])).epochs_over(words) for n in rates}
    needed = sum(wanted[name] / rate for name, rate in rates.items())
    granted = min(needed, minutes * (_BESIDE_TRANSFORMER if transformers else 1))
    limits = {}
    if granted < needed:
        limits = {name: {"max_words": round(wanted[name] * granted / needed)} for name in rates}
    for name in transformers:
        work = _WORK_PER_MINUTE * (minutes - granted) / len(transformers)
        limits[name] = {"work": round(min(work, _training(specs[name]).get("work") or work))}
    limited = {n: {**specs[n], "training": _training(specs[n]) | limits[n]} for n in limits}
    return {**specs, **limited}


def _training(spec: Spec) -> dict[str, Any]:
    return dict(spec.get("training") or {})
