"""The geometry of a line plot of scores in buckets, which `comparison.html` draws in SVG."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adnn_torch.evaluation.analysis import Buckets

_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 392, 10, 210  # in a view of 400 by 256
_STEPS = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 25  # between ticks; scores lie between 0 and 100
_MOST_STEPS = 5


class Plot(NamedTuple):
    """`xs` has a place for each bucket, and `ys` a height in each for every system."""

    buckets: Buckets
    xs: list[float]
    ys: dict[str, list[float]]
    ticks: list[tuple[str, float]]  # a label and its height


def plot_of(buckets: Buckets) -> Plot:
    values = np.array(list(buckets.scores.values()))
    least, most = (values.min(), values.max()) if values.size else (0, 0)
    fitting = (step for step in _STEPS if most - least <= _MOST_STEPS * step)
    step = next(fitting, (most - least) / _MOST_STEPS)
    first = np.floor(least / step)
    ticks = step * np.arange(first, max(np.ceil(most / step), first + 1) + 1)

    def heights(scores: np.ndarray) -> list[float]:
        return np.interp(scores, ticks[[0, -1]], [_BOTTOM, _TOP]).round(1).tolist()

    edges = np.linspace(_LEFT, _RIGHT, len(buckets.labels) + 1)
    return Plot(
        buckets,
        ((edges[:-1] + edges[1:]) / 2).round(1).tolist(),
        dict(zip(buckets.scores, map(heights, values), strict=True)),
        list(zip((f"{tick:g}" for tick in ticks), heights(ticks), strict=True)),
    )
