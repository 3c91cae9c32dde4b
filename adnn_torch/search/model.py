"""The log-linear model, in NumPy: all that a system without networks needs, and so no torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.features.dense import (
    GLUE,
    INITIAL_WEIGHTS,
    LATTICE_WEIGHTS,
    LM,
    UNTUNED_NATS,
    column,
    column_at,
    is_of_rules,
    parsed,
)
from adnn_torch.grammar.table import Rules, RuleTable
from adnn_torch.search.forest import Forests
from adnn_torch.search.kbest import KBest, Scores
from adnn_torch.search.parts import Part
from adnn_torch.text.lattices.lattice import LATTICE
from adnn_torch.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from adnn_torch.search.forced_words import ForcedWords


class Model(ABC):
    """What the search asks of a model: S(f, e, d) = W . h(f, e, d), plus any added features."""

    @property
    @abstractmethod
    def dense_weights(self) -> dict[str, float]:
        """W, by name."""

    @property
    def dense_names(self) -> list[str]:
        return list(self.dense_weights)

    @property
    def lm_weights(self) -> dict[str, float]:
        """The `dense_weights` that are the language models'."""
        return {name: w for name, w in self.dense_weights.items() if parsed(name)[0] == LM}

    @property
    def nat(self) -> float:
        """The score of one nat in every language model: the weights' scale."""
        return sum(map(abs, self.lm_weights.values()))

    @property
    def total_weights(self) -> dict[str, float]:
        """The weight of each dense feature, and of each added feature's total."""
        return self.dense_weights

    def untuned_weights(self, table: RuleTable) -> dict[str, float]:
        """The default weights of the features that `table` has and the model lacks.

        Tuning fixes only the weights' ratios, so the language models' give their scale.
        """
        weights = self._untuned_weights_of(table.rules)
        if table.lattices is None or LATTICE in self.dense_names:
            return weights
        if LATTICE in self.total_weights:
            raise InputError(f"lattices need the name {LATTICE}; train with your feature renamed.")
        return weights | {
            LATTICE: LATTICE_WEIGHTS[LATTICE] * (self.nat / INITIAL_WEIGHTS[LM] or 1.0)
        }

    def _untuned_weights_of(self, rules: Rules) -> dict[str, float]:
        names = (n for n in UNTUNED_NATS if n in rules.columns and n not in self.dense_names)
        return {name: UNTUNED_NATS[name] * (self.nat or 1.0) for name in names}

    def weights_for(self, table: RuleTable) -> dict[str, float]:
        """The weight of each column that `totals` has for lists of this table."""
        return self.total_weights | self.untuned_weights(table)

    def linear_scores(self, rules: Rules, target: Vocabulary) -> np.ndarray:
        """[rules]: each rule's share of W . h, but for the language models."""
        scores = np.zeros(len(rules), np.float32)
        for name, weight in (self.dense_weights | self._untuned_weights_of(rules)).items():
            if weight and is_of_rules(name):
                scores += weight * column(rules, name, target)
        return scores

    def path_scores(self, table: RuleTable) -> np.ndarray:
        """[sites]: the share of W . h that comes from the arcs of lattices."""
        scores, weights = np.zeros(len(table.sites.patterns), np.float32), self.weights_for(table)
        for name, values in table.site_columns.items():
            scores += weights.get(name, 0.0) * values
        return scores

    def scores(self, table: RuleTable) -> Scores:
        """A score per rule, and for lattices one per candidate too."""
        rules, candidates = self.linear_scores(table.rules, table.target_vocabulary), None
        if table.lattices:
            candidates = np.repeat(self.path_scores(table), np.diff(table.candidate_offsets))
        return Scores(rules, candidates, self.lm_weights, self.dense_weights.get(GLUE, 0.0))

    def totals(self, kbest: KBest) -> np.ndarray:
        """[hypotheses, weights]: the values that `weights_for` the lists' table apply to."""
        return dense_features(kbest, list(self.weights_for(kbest.table)))

    # Where word features and deferred ones enter a search. By default there are none.

    def rescores_forests(self, for_posteriors: bool) -> bool:
        """Whether k-best lists must come from `rescored` forests, and not from the chart."""
        return False

    def estimated_scores(self, table: RuleTable, threads: int) -> Scores:
        """What to search by, if the forests will be `rescored`."""
        return self.scores(table)

    def rescored(self, forests: Forests, part: Part, pop_limit: int, only_best: bool) -> Forests:
        """Forests of `estimated_scores`, with exact ones. For `only_best` they may be smaller."""
        return forests

    def forced_words(self, table: RuleTable, target: np.ndarray) -> ForcedWords | None:
        """What forced decoding adds for the words of `target`."""
        return None


class LinearModel(Model):
    """A model of dense weights alone. It translates without torch, but cannot be tuned."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = {
            name: float(np.float32(w)) for name, w in weights.items()
        }  # as in a tensor

    @property
    def dense_weights(self) -> dict[str, float]:
        return dict(self._weights)


def dense_features(kbest: KBest, names: Sequence[str]) -> np.ndarray:
    """[hypotheses, names]. The search keeps only scalars, so the vectors are summed here."""
    features = np.empty((len(names), len(kbest)), np.float32)
    table, used = kbest.table, kbest.uses.values.astype(np.intp)
    for row, name in zip(features, names, strict=True):
        if is_of_rules(name):
            row[:] = kbest.uses.sums(column_at(table, name, used, kbest.use_sites))
        else:
            row[:] = kbest.glue if name == GLUE else kbest.lm[:, parsed(name)[1]]
    return np.ascontiguousarray(features.T)
