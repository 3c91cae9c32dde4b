"""The translation model: a linear part, plus weighted features of rules and of words."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from adnn_torch.base.imports import Spec
from adnn_torch.base.ragged import Ragged, row_ids
from adnn_torch.features.base import RuleFeature, require_finite, weighted
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.dense import column_at
from adnn_torch.features.value_cache import kept_values
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.features.words.tables import word_tables
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search import rescoring
from adnn_torch.search.forced_words import ForcedWords
from adnn_torch.search.forest import Forests
from adnn_torch.search.kbest import KBest, Scores
from adnn_torch.search.model import Model, dense_features
from adnn_torch.search.parts import Part

DENSE = "dense"

Feature: TypeAlias = RuleFeature | WordFeature


@dataclass(frozen=True, eq=False)
class Derivations:
    """Some hypotheses as tensors, for a differentiable score."""

    dense: Tensor  # [hypotheses, K]: h(f, e, d)
    uses: RuleBatch  # a row per use of a rule
    offsets: np.ndarray  # [hypotheses + 1], into the uses
    word_values: Mapping[str, np.ndarray] = field(default_factory=dict)  # those that are known

    def dense_total(self, name: str) -> Tensor:
        """[hypotheses]: a dense feature of rules that is no column of `dense`."""
        values = column_at(self.uses.table, name, self.uses.ids, self.uses.sites)
        return self.uses.tensor(Ragged(values, self.offsets).sums(values).astype(np.float32))

    def total(self, feature: RuleFeature, weights: Tensor) -> Tensor:
        """[hypotheses]: each distinct rule is scored once, then gathered and summed."""
        rules, rows = self.uses.distinct(feature.sees_sentence)
        scores = weighted(rules.values(feature), weights).index_select(0, rules.tensor(rows))
        owners = rules.tensor(row_ids(self.offsets))
        return scores.new_zeros(len(self.dense)).index_add(0, owners, scores)

    def sums(self, feature: RuleFeature) -> np.ndarray | sparse.csr_array:
        """[hypotheses, width]: the feature's values, summed over each derivation."""
        rules, rows = self.uses.distinct(feature.sees_sentence)
        shape = len(self.dense), len(rules)
        uses = sparse.csr_array((np.ones(len(rows), np.float32), rows, self.offsets), shape)
        with torch.no_grad():
            values = rules.values(feature)
        return uses @ (values.cpu().numpy() if isinstance(values, Tensor) else values)

    def word_sums(self, name: str, feature: WordFeature) -> np.ndarray:
        """[hypotheses]: the sum of the word feature called `name` over each derivation."""
        if name in self.word_values:
            return self.word_values[name]
        return Ragged(self.uses.ids, self.offsets).sums(self.word_scores(feature))

    def word_scores(self, feature: WordFeature) -> np.ndarray:
        """[uses]: the feature's scores of each rule's own words, in their whole translation."""
        tables = word_tables(feature, self.uses.table)
        return tables.use_scores(self.uses.ids, self.offsets, self.uses.sites)


class AdditiveModel(nn.Module, Model):
    """Eq. 5 of Liu et al.: S(f, e, d) = W . h(f, e, d) + sum over r in d of W' . g(r).

    In the paper g is sigma(M h'(r) + B). Here there can be any number of such features, each with
    its own W', and also features of words. With none, it scores as a `LinearModel` does.
    """

    def __init__(self, dense: Mapping[str, float]) -> None:
        super().__init__()
        self._dense_names = list(dense)
        self.weights = nn.ParameterDict({DENSE: torch.tensor(list(map(float, dense.values())))})
        self.features = nn.ModuleDict()
        self.specs: dict[str, dict[str, Any]] = {}

    def add(self, name: str, feature: Feature, spec: Spec) -> None:
        """Append a feature, which `spec` can build again, at its initial weights."""
        if isinstance(feature, WordFeature):  # it learns in `fit`, and tuning sets only its weight
            feature.requires_grad_(False)
        self.features[name] = feature.to(self.device)
        self.weights[name] = feature.weights_at_start().to(self.device)
        self.specs[name] = dict(spec)

    def replace_dense(self, dense: Mapping[str, float]) -> None:
        """Give the model other dense features, with these weights."""
        self._dense_names = list(dense)
        self.weights[DENSE] = self.weights[DENSE].new_tensor(list(dense.values()))

    def blocks(self) -> Iterator[tuple[str, Feature, Tensor]]:
        """Each feature's name, module and weights."""
        for name, feature in self.features.items():
            yield name, cast(Feature, feature), self.weights[name]

    def rule_blocks(self) -> list[tuple[str, RuleFeature, Tensor]]:
        """The `blocks` of the features of rules."""
        return [(n, f, w) for n, f, w in self.blocks() if isinstance(f, RuleFeature)]

    def word_blocks(self) -> list[tuple[str, WordFeature, Tensor]]:
        """The `blocks` of the features of words."""
        return [(n, f, w) for n, f, w in self.blocks() if isinstance(f, WordFeature)]

    def forward(self, derivations: Derivations) -> Tensor:
        """[hypotheses]: S(f, e, d)."""
        scores = sum(self._added_totals(derivations), derivations.dense @ self.weights[DENSE])
        for name, weight in self.untuned_weights(derivations.uses.table).items():
            scores = scores + weight * derivations.dense_total(name)
        return scores

    def _added_totals(self, derivations: Derivations) -> Iterator[Tensor]:
        for name, feature, weights in self.blocks():
            if isinstance(feature, WordFeature):
                yield weights * derivations.uses.tensor(derivations.word_sums(name, feature))
            else:
                yield derivations.total(feature, weights)

    def sums(self, derivations: Derivations) -> list[np.ndarray | sparse.csr_array]:
        """For each feature, [hypotheses, width]: its values, summed over each derivation."""
        return [
            derivations.word_sums(name, feature)[:, None]
            if isinstance(feature, WordFeature)
            else derivations.sums(feature)
            for name, feature, _ in self.blocks()
        ]

    @property
    def device(self) -> torch.device:
        return self.weights[DENSE].device

    @property
    def dense_names(self) -> list[str]:
        return self._dense_names

    @property
    def dense_weights(self) -> dict[str, float]:
        """W, by name. It is a copy: change `weights["dense"]` to change the model."""
        return dict(zip(self.dense_names, self.weights[DENSE].tolist(), strict=True))

    @property
    def nat(self) -> float:
        """The score of one nat in every language model and word feature: the weights' scale."""
        of_words = (weight.item() for _, _, weight in self.word_blocks())
        return sum(map(abs, [*self.lm_weights.values(), *of_words]))

    @property
    def total_weights(self) -> dict[str, float]:
        """An added feature's total is weighted already, so its weight here is one."""
        return self.dense_weights | dict.fromkeys(self.features, 1.0)

    @torch.no_grad()
    def feature_scores(self, table: RuleTable, name: str) -> np.ndarray:
        """One feature's weighted score for every rule, or every candidate."""
        feature, weights = cast(RuleFeature, self.features[name]), self.weights[name]
        if (kept := kept_values(table, feature)) is not None:
            scores = weighted(kept, weights)
        else:
            scores = feature.score_table(table, weights)
        return require_finite(name, scores).cpu().numpy()

    def scores(self, table: RuleTable, without: Container[str] = ()) -> Scores:
        """All but word features: a score per rule, and per candidate if features see places."""
        linear = super().scores(table)
        rules, candidates = linear.rules, linear.candidates
        for name, feature, weights in self.rule_blocks():
            # Tuning has computed the values already, and may give them weight, so they are checked.
            unused = not weights.any() and kept_values(table, feature) is None
            if name in without or unused:
                continue
            scores = self.feature_scores(table, name)
            if feature.sees_sentence:
                candidates = scores if candidates is None else candidates + scores
            else:
                rules += scores
        return replace(linear, rules=rules, candidates=candidates)

    def rescores_forests(self, for_posteriors: bool) -> bool:
        later = [*self.word_blocks(), *self.deferred_blocks()]
        return any(for_posteriors or weights.any() for _, _, weights in later)

    def estimated_scores(self, table: RuleTable, threads: int) -> Scores:
        scores = self.scores(table, without=[name for name, _, _ in self.deferred_blocks()])
        return rescoring.with_estimates(scores, self, table, threads)

    def rescored(self, forests: Forests, part: Part, pop_limit: int, only_best: bool) -> Forests:
        forests = rescoring.with_word_scores(forests, part, self, pop_limit)
        return rescoring.with_deferred_scores(
            forests, part, self.deferred_blocks(), self.nat, only_best
        )

    def deferred_blocks(self) -> list[tuple[str, RuleFeature, Tensor]]:
        """The rule blocks that wait for the search. One with no weight should prune nothing."""
        return [(n, f, w) for n, f, w in self.rule_blocks() if f.deferred and w.any()]

    def forced_words(self, table: RuleTable, target: np.ndarray) -> ForcedWords | None:
        return ForcedWords(self, table, target) if self.word_blocks() else None

    def derivations(
        self, kbest: KBest, word_values: Mapping[str, np.ndarray] | None = None
    ) -> Derivations:
        """The hypotheses of `kbest` in the form that `forward` takes."""
        dense = torch.as_tensor(dense_features(kbest, self.dense_names), device=self.device)
        uses = RuleBatch(kbest.table, kbest.uses.values, kbest.use_sites, self.device)
        return Derivations(dense, uses, kbest.uses.offsets, word_values or {})

    @torch.no_grad()
    def totals(self, kbest: KBest) -> np.ndarray:
        derivations = self.derivations(kbest)
        untuned = map(derivations.dense_total, self.untuned_weights(kbest.table))
        columns = derivations.dense, *self._added_totals(derivations), *untuned
        return torch.column_stack(columns).cpu().numpy()
