"""The words of a batch of rules, paired as the features of Zhao et al. look at them."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from adnn_torch.features.batch import RuleBatch
from adnn_torch.text.vocabulary import is_word


class Pairs(NamedTuple):
    """Parallel arrays, with an entry per pair of a source word and a target word of one rule."""

    rule: np.ndarray
    source: np.ndarray  # index into the flattened source sides
    target: np.ndarray  # index into the target symbols
    linked: np.ndarray


class RuleWords:
    """Each side of n rules as one flat array of symbols, with the rule that each belongs to."""

    def __init__(self, rules: RuleBatch) -> None:
        self.count = len(rules)
        self.sides = rules.source_array  # [n, width]
        self.source = self.sides.ravel()
        self.source_rule = np.arange(len(self.source)) // self.sides.shape[1]
        self.targets = rules.target_rows
        self.target, self.target_rule = self.targets.values, self.targets.rows
        self.pair_count = rules.table.rules.columns["pair_count"][rules.ids]
        self._links = rules.link_rows.values

    @cached_property
    def pairs(self) -> Pairs:
        """Every source word with every target word of the same rule."""
        target, column = np.nonzero(
            is_word(self.sides)[self.target_rule] & is_word(self.target)[:, None]
        )
        rule = self.target_rule[target]
        linked = (self._links[target] >> column & 1).astype(bool)
        return Pairs(rule, rule * self.sides.shape[1] + column, target, linked)

    @cached_property
    def fertility(self) -> np.ndarray:
        """Per source symbol: how many target words it is linked to."""
        return np.bincount(self.pairs.source[self.pairs.linked], minlength=len(self.source))

    def per_rule(self, rule: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """[n]: the sum of `values`, or the number of entries, that `rule` gives to each rule."""
        return np.bincount(rule, values, self.count)
