"""The log-linear model, in NumPy: all that a system without networks needs, and so no torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from adnn_torch.features.dense import GLUE, LM, column, column_at, is_of_rules, parsed
from adnn_torch.grammar.table import Rules, RuleTable
from adnn_torch.search.forest import Forests
from adnn_torch.search.kbest import KBest, Scores
from adnn_torch.search.parts import Part

if TYPE_CHECKING:
    from adnn_torch.search.forced_words import ForcedWords


class LinearModel:
    """S(f, e, d) = W . h(f, e, d). `AdditiveModel` adds features to it, and can be tuned."""

    def __init__(self, dense: Mapping[str, float]) -> None:
        self._dense: dict[str, float] = {}
        for name, weight in dense.items():
            self.add_dense(name, weight)

    def add_dense(self, name: str, weight: float) -> None:
        """Append a feature of h. Its weight is rounded as a tensor's would be."""
        self._dense[name] = float(np.float32(weight))

    @property
    def dense_names(self) -> list[str]:
        return list(self._dense)

    @property
    def dense_weights(self) -> dict[str, float]:
        """W, by name."""
        return dict(self._dense)

    @property
    def lm_weights(self) -> dict[str, float]:
        """Those of `dense_weights` that are the language models'."""
        return {name: w for name, w in self.dense_weights.items() if parsed(name)[0] == LM}

    @property
    def nat(self) -> float:
        """The score of one nat in every language model: the weights' scale."""
        return sum(map(abs, self.lm_weights.values()))

    @property
    def total_weights(self) -> dict[str, float]:
        """Of the columns of `totals`."""
        return self.dense_weights

    def linear_scores(self, rules: Rules) -> np.ndarray:
        """[rules]: each rule's share of W . h, but for the language models."""
        scores = np.zeros(len(rules), np.float32)
        for name, weight in self.dense_weights.items():
            if weight and is_of_rules(name):
                scores += weight * column(rules, name)
        return scores

    def path_scores(self, table: RuleTable) -> np.ndarray:
        """[sites]: the share of W . h that comes from the arcs of lattices."""
        scores, weights = np.zeros(len(table.sites.patterns), np.float32), self.dense_weights
        for name, values in table.site_columns.items():
            scores += weights.get(name, 0.0) * values
        return scores

    def scores(self, table: RuleTable) -> Scores:
        """A score per rule, and for lattices one per candidate too."""
        rules, candidates = self.linear_scores(table.rules), None
        if table.lattices:
            candidates = np.repeat(self.path_scores(table), np.diff(table.candidate_offsets))
        return Scores(rules, candidates, self.lm_weights, self.dense_weights.get(GLUE, 0.0))

    def totals(self, kbest: KBest) -> np.ndarray:
        """[hypotheses, K]: h(f, e, d)."""
        return dense_features(kbest, self.dense_names)

    # Where word features and deferred ones enter a search. This model has none.

    def needs_forests(self, for_confidence: bool) -> bool:
        """Whether k-best lists must come from `rescored` forests, and not from the chart."""
        return False

    def estimated_scores(self, table: RuleTable, threads: int) -> Scores:
        """What to search by, if the forests will be `rescored`."""
        return self.scores(table)

    def rescored(self, forests: Forests, part: Part, pop_limit: int, only_best: bool) -> Forests:
        """The forests of such a search, with exact scores. For `only_best` they may be smaller."""
        return forests

    def forced_words(self, table: RuleTable, target: np.ndarray) -> ForcedWords | None:
        """What forced decoding adds for the words of `target`."""
        return None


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
