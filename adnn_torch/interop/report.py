"""A toolkit's features as linear functions of ours, so that scores are converted in one place."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adnn_torch.search.kbest import KBest
from adnn_torch.search.model import Model
from adnn_torch.text.lattices.lattice import LATTICE

LOG10_E = 1 / math.log(10)


@dataclass(frozen=True)
class Term:
    """One reported value: `constant` plus the sum of coefficient x our feature."""

    name: str
    weight: float
    coefficients: Mapping[str, float]
    constant: float = 0.0


@dataclass(frozen=True)
class Report:
    """The values that a k-best list shows. `listed` gives a word as such a list spells it."""

    terms: Sequence[Term]
    listed: Callable[[str], str] = str

    @property
    def names(self) -> list[str]:
        """A name for each term. Those of a group, such as a Moses table's scores, are numbered."""
        names = [term.name for term in self.terms]
        sizes = Counter(names)
        return [
            f"{name}_{names[:n].count(name)}" if sizes[name] > 1 else name
            for n, name in enumerate(names)
        ]

    @property
    def model_weights(self) -> dict[str, float]:
        """The weights on our features that rank hypotheses as the terms' weights do."""
        weights: dict[str, float] = defaultdict(float)
        for term in self.terms:
            for name, coefficient in term.coefficients.items():
                weights[name] += term.weight * coefficient
        return dict(weights) | {LATTICE: weights[LATTICE]}  # a toolkit has no default weight for it

    @property
    def offset(self) -> float:
        """What the toolkit's total exceeds ours by."""
        return sum(term.weight * term.constant for term in self.terms)

    def values(self, kbest: KBest, model: Model) -> np.ndarray:
        """[hypotheses, terms]"""
        names = model.weights_for(kbest.table)
        matrix = np.array([[t.coefficients.get(name, 0) for t in self.terms] for name in names])
        return model.totals(kbest) @ matrix + [term.constant for term in self.terms]
