"""Whether one system's translations are better than another's by more than chance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adnn_torch.evaluation.comparison import resamplings
from adnn_torch.evaluation.protocol import Metric, length_ratio
from adnn_torch.tuning.length import TOLERANCE

_SAMPLES = 300  # enough to know a standard error to 4%


@dataclass(frozen=True, eq=False)
class Result:
    """How good a translation of each of some sentences is. BLEU is known whatever the metric."""

    metric: Metric
    statistics: np.ndarray  # [sentences, statistics]
    bleu: float

    @property
    def score(self) -> float:
        return float(self.metric.score(self.statistics.sum(0)))

    @property
    def gain(self) -> float:
        return float(self.metric.gain(self.statistics.sum(0)))

    @property
    def length_ratio(self) -> float:
        return float(length_ratio(self.statistics.sum(0)))

    @property
    def report(self) -> dict[str, float]:
        """As a run's results record it."""
        return {"bleu": self.bleu, self.metric.name: self.score, "length_ratio": self.length_ratio}

    def length_error(self, ratio: float | None) -> float:
        """How much further the length is from `ratio` than other such sentences might be."""
        return 0 if ratio is None else max(abs(self.length_ratio - ratio) - self._length_noise, 0)

    @cached_property
    def _length_noise(self) -> float:
        sums = _counts(len(self.statistics)) @ self.statistics[:, :2]
        return max(2 * float(length_ratio(sums).std()), TOLERANCE)


def evidence(new: Sequence[Result], old: Sequence[Result]) -> float:
    """The gain over all these sets' sentences, in standard errors of a paired bootstrap."""
    ours, theirs = (np.concatenate([r.statistics for r in results]) for results in (new, old))
    gain, counts = new[0].metric.gain, _counts(len(ours))
    error = (gain(counts @ ours) - gain(counts @ theirs)).std()
    return float((gain(ours.sum(0)) - gain(theirs.sum(0))) / max(error, 1e-12))


def bar(weights: int, held_out: bool) -> float:
    """The `evidence` that a fit of so many weights needs, on sentences that it has seen or not.

    The more weights, the more a fit can lose on new text, so the rarer a lucky one must be: ten
    need half a standard error, and ten thousand need two. On the very sentences that they were
    fitted to, k useless weights gain up to sqrt(k) standard errors, and a regularised tuner gets
    about half of that.
    """
    weights = max(weights, 1)
    return math.log10(weights) / 2 if held_out else math.sqrt(weights) / 2


def _counts(sentences: int) -> np.ndarray:
    return resamplings(sentences, _SAMPLES, np.random.default_rng(0)).astype(np.float64)
