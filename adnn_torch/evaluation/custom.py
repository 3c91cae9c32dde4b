"""A user's metric: any class with these two methods, and a constructor without arguments.

def statistics(self, hypothesis: str, references: list[str]) -> Sequence[float]
def score(self, sums: np.ndarray) -> np.ndarray  # [rows, statistics] to [rows], 0 to 100
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.imports import name_of
from adnn_torch.base.ragged import row_ids
from adnn_torch.evaluation.protocol import Metric, Spelling, Translations


class Custom(Metric):
    """A user's metric. A row is the two lengths, in visible characters, and its statistics."""

    def __init__(self, cls: type) -> None:
        self.name, self.title = name_of(cls), cls.__name__
        if not all(callable(getattr(cls, method, None)) for method in ("statistics", "score")):
            raise InputError(
                f"{self.name} is not a metric; give it the methods statistics(hypothesis, "
                "references) and score(sums)."
            )
        try:
            self._own = cls()
        except TypeError as error:
            raise InputError(f"{self.name}: {error}; give its arguments defaults.") from None

    def statistics(
        self, hypotheses: Translations, references: Translations, spelling: Spelling
    ) -> np.ndarray:
        ours, theirs = (
            list(map(spelling.target.detokenize, spelling.vocabulary.spell(lists.words)))
            for lists in (hypotheses, references)
        )
        by_sentence = [theirs[first:stop] for first, stop in pairwise(references.offsets)]
        return self.of_text(ours, (by_sentence[s] for s in row_ids(hypotheses.offsets)))

    def of_text(self, hypotheses: Sequence[str], references: Iterable[list[str]]) -> np.ndarray:
        """[hypotheses, statistics], given the references of each hypothesis."""
        lengths, rows = [], []
        for hypothesis, its_references in zip(hypotheses, references, strict=True):
            lengths.append((_length(hypothesis), np.mean(list(map(_length, its_references)))))
            rows.append(self._own.statistics(hypothesis, its_references))
        try:
            statistics = np.array(rows, np.float64)
        except (TypeError, ValueError):
            statistics = np.empty(0)
        if statistics.ndim != 2 or not np.isfinite(statistics).all():
            raise InputError(
                f"{self.name}.statistics must return a list of finite numbers, always of one "
                "length; mend it."
            )
        return np.hstack([np.array(lengths), statistics])

    def score(self, sums: np.ndarray) -> np.ndarray:
        rows = np.array(sums[..., 2:], np.float64).reshape(-1, sums.shape[-1] - 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.asarray(self._own.score(rows), np.float64)
        if scores.shape != (len(rows),):
            raise InputError(
                f"{self.name}.score returned shape {scores.shape} for sums of shape {rows.shape}; "
                "return a score for each row."
            )
        # An empty translation divides by zero in most metrics, and is as bad as any.
        return np.nan_to_num(scores, posinf=0, neginf=0).clip(0).reshape(sums.shape[:-1])


def _length(text: str) -> int:
    return sum(map(len, text.split()))
