"""What tuning, the losses, MBR and significance ask of a metric.

As in sacreBLEU, a translation yields a row of statistics, and a corpus' score is a function of its
rows' sum. Every row starts with the translation's length and its reference's, in the metric's unit.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from adnn_torch.base.ragged import Ragged, argmax_rows
from adnn_torch.search.bleu import LENGTH, REFERENCE_LENGTH
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

_ORACLE_PASSES = 3
_RELATIVE_STEP = 1e-4  # of finite differences


class Translations(NamedTuple):
    """Rows of `words`, which `offsets` groups by sentence."""

    words: Ragged
    offsets: np.ndarray


class Spelling(NamedTuple):
    """What turns rows of the model's ids into text."""

    vocabulary: Vocabulary
    target: Tokenizer


class Metric(ABC):
    """`sums` are [..., statistics], and what is computed from them is [...]."""

    name: str  # in settings, results and TensorBoard
    title: str  # in tables and messages

    @abstractmethod
    def statistics(
        self, hypotheses: Translations, references: Translations, spelling: Spelling
    ) -> np.ndarray:
        """[hypotheses, statistics], as they would be counted in the detokenised text."""

    @abstractmethod
    def score(self, sums: np.ndarray) -> np.ndarray:
        """What is reported, from 0 to 100."""

    def gain(self, sums: np.ndarray) -> np.ndarray:
        """What is maximised, from 0 to 1: the score, less anything that it owes to padding."""
        return self.score(sums) / 100

    def sentence_gain(self, rows: np.ndarray) -> np.ndarray:
        """The gain of single translations, smoothed if it needs to be."""
        return self.gain(rows)

    @property
    def core_gain(self) -> str | Callable[[np.ndarray], np.ndarray]:
        """The name of the gain in the C++ core, or a function for the core to call."""
        return self.gain

    def log_gain(self, sums: Tensor) -> Tensor:
        """ln gain of [options, statistics], with a gradient from central differences."""
        point = sums.detach().double().numpy()
        steps = _RELATIVE_STEP * np.maximum(np.abs(point), 1)
        shifts = steps[..., None] * np.eye(point.shape[1])  # [options, statistics, statistics]
        above, here, below = (
            np.log(self.gain(at).clip(1e-9))
            for at in (point[:, None] + shifts, point, point[:, None] - shifts)
        )
        slopes = sums.new_tensor((above - below) / (2 * steps))
        return sums.new_tensor(here) + (slopes * (sums - sums.detach())).sum(1)

    def expected_gains(
        self, lists: Translations, posteriors: np.ndarray, spelling: Spelling
    ) -> np.ndarray:
        """For MBR, each hypothesis' mean gain if the others in its list were the reference.

        `posteriors` and the result are [options, hypotheses]. The time is quadratic in k.
        """
        expected = np.empty(posteriors.shape)
        for first, stop in zip(lists.offsets[:-1], lists.offsets[1:], strict=True):
            rows, k = np.arange(first, stop), stop - first
            hypotheses = Translations(lists.words.take(np.tile(rows, k)), np.arange(k + 1) * k)
            references = Translations(lists.words.take(rows), np.arange(k + 1))
            gains = self.sentence_gain(self.statistics(hypotheses, references, spelling))
            expected[:, rows] = posteriors[:, rows] @ gains.reshape(k, k)
        return expected


def length_ratio(sums: np.ndarray) -> np.ndarray:
    """The length of the translations over that of their references."""
    return sums[..., LENGTH] / np.maximum(sums[..., REFERENCE_LENGTH], 1)


def oracle(metric: Metric, statistics: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """[sentences]: the rows with the best corpus score that a greedy search finds.

    `offsets` groups the rows of `statistics` by sentence.
    """
    starts = argmax_rows(metric.sentence_gain(statistics), offsets), offsets[:-1].copy()
    chosen = max(starts, key=lambda choice: float(metric.gain(statistics[choice].sum(0))))
    total = statistics[chosen].sum(0)
    for sentence in np.tile(np.arange(len(chosen)), _ORACLE_PASSES):
        rest = total - statistics[chosen[sentence]]
        gains = metric.gain(rest + statistics[offsets[sentence] : offsets[sentence + 1]])
        if gains.max() > 0:
            chosen[sentence] = offsets[sentence] + gains.argmax()
        total = rest + statistics[chosen[sentence]]
    return chosen
