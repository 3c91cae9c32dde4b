"""The translation model: a linear part, plus weighted features of rules and of words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from adnn_torch.decoding.search import KBest, Scores
from adnn_torch.errors import InputError
from adnn_torch.features.base import RuleFeature, Spec, weighted
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.dense import GLUE, LM, column, column_at, is_of_rules, parsed
from adnn_torch.features.value_cache import kept_values
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.features.words.tables import word_tables
from adnn_torch.grammar.table import Rules, RuleTable
from adnn_torch.ragged import Ragged, row_ids

DENSE = "dense"

Feature: TypeAlias = RuleFeature | WordFeature


@dataclass(frozen=True, eq=False)
class Derivations:
    """Some hypotheses as tensors, for a differentiable score."""

    dense: Tensor  # [hypotheses, K]: h(f, e, d)
    uses: RuleBatch  # a row per use of a rule
    offsets: np.ndarray  # [hypotheses + 1], into the uses
    word_values: Mapping[str, np.ndarray] = field(default_factory=dict)  # those that are known

    @property
    def steps(self) -> RuleBatch:
        """Another name for `uses`."""
        return self.uses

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
        """[hypotheses]: the same for the word feature called `name`."""
        if name in self.word_values:
            return self.word_values[name]
        return Ragged(self.uses.ids, self.offsets).sums(self.word_scores(feature))

    def word_scores(self, feature: WordFeature) -> np.ndarray:
        """[uses]: the feature's scores of each rule's own words, in their whole translation."""
        tables = word_tables(feature, self.uses.table)
        return tables.use_scores(self.uses.ids, self.offsets, self.uses.sites)


class AdditiveModel(nn.Module):
    """Eq. 5 of Liu et al.: S(f, e, d) = W . h(f, e, d) + sum over r in d of W' . g(r).

    In the paper g is sigma(M h'(r) + B). Here there can be any number of such features, each with
    its own W', and also features of words. With none, this is the log-linear model.
    """

    def __init__(self, dense: Mapping[str, float]) -> None:
        super().__init__()
        self.dense_names = list(dense)
        self.weights = nn.ParameterDict({DENSE: torch.tensor(list(map(float, dense.values())))})
        self.features = nn.ModuleDict()
        self.specs: dict[str, Spec] = {}

    def add(self, name: str, feature: Feature, spec: Spec) -> None:
        """Append a feature, which `spec` can build again, at its initial weights."""
        if isinstance(feature, WordFeature):  # it learns in `fit`, and tuning sets only its weight
            feature.requires_grad_(False)
        self.features[name] = feature.to(self.device)
        self.weights[name] = feature.weights_at_start().to(self.device)
        self.specs[name] = spec

    def blocks(self) -> Iterator[tuple[str, Feature, Tensor]]:
        """Each feature's name, module and weights."""
        for name, feature in self.features.items():
            yield name, cast(Feature, feature), self.weights[name]

    def rule_blocks(self) -> list[tuple[str, RuleFeature, Tensor]]:
        """The same for only the features of rules."""
        return [(n, f, w) for n, f, w in self.blocks() if isinstance(f, RuleFeature)]

    def word_blocks(self) -> list[tuple[str, WordFeature, Tensor]]:
        """The same for only the features of words."""
        return [(n, f, w) for n, f, w in self.blocks() if isinstance(f, WordFeature)]

    def forward(self, derivations: Derivations) -> Tensor:
        """[hypotheses]: S(f, e, d)."""
        return sum(self._added_totals(derivations), derivations.dense @ self.weights[DENSE])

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
    def dense_weights(self) -> dict[str, float]:
        """W, by name. It is a copy: change `weights["dense"]` to change the model."""
        return dict(zip(self.dense_names, self.weights[DENSE].tolist(), strict=True))

    @property
    def lm_weights(self) -> dict[str, float]:
        """Those of `dense_weights` that are the language models'."""
        return {name: w for name, w in self.dense_weights.items() if parsed(name)[0] == LM}

    @property
    def nat(self) -> float:
        """The score of one nat in every language model and word feature: the weights' scale."""
        of_words = (weight.item() for _, _, weight in self.word_blocks())
        return sum(map(abs, [*self.lm_weights.values(), *of_words]))

    @property
    def total_weights(self) -> dict[str, float]:
        """Of the columns of `totals`, in which the added features are weighted already."""
        return self.dense_weights | dict.fromkeys(self.features, 1.0)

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

    @torch.no_grad()
    def feature_scores(self, table: RuleTable, name: str) -> np.ndarray:
        """One feature's weighted score for every rule, or every candidate."""
        feature, weights = cast(RuleFeature, self.features[name]), self.weights[name]
        if (kept := kept_values(table, feature)) is not None:
            scores = weighted(kept, weights)
        else:
            scores = feature.score_table(table, weights)
        if not scores.sum().isfinite():
            raise InputError(f"the feature {name} gives scores that are NaN or infinite; mend it.")
        return scores.cpu().numpy()

    def scores(self, table: RuleTable) -> Scores:
        """All but word features: a score per rule, and per candidate if features see places."""
        rules, candidates = self.linear_scores(table.rules), None
        if table.lattices:
            candidates = np.repeat(self.path_scores(table), np.diff(table.candidate_offsets))
        for name, feature, _ in self.rule_blocks():
            scores = self.feature_scores(table, name)
            if feature.sees_sentence:
                candidates = scores if candidates is None else candidates + scores
            else:
                rules += scores
        return Scores(rules, candidates, self.lm_weights, self.dense_weights.get(GLUE, 0.0))

    def derivations(
        self, kbest: KBest, word_values: Mapping[str, np.ndarray] | None = None
    ) -> Derivations:
        """The hypotheses of `kbest` in the form that `forward` takes."""
        dense = torch.as_tensor(dense_features(kbest, self.dense_names), device=self.device)
        uses = RuleBatch(kbest.table, kbest.uses.values, kbest.use_sites, self.device)
        return Derivations(dense, uses, kbest.uses.offsets, word_values or {})

    @torch.no_grad()
    def totals(self, kbest: KBest) -> np.ndarray:
        """[hypotheses, K + features]: the dense features, then each added one's weighted total."""
        derivations = self.derivations(kbest)
        added = (total[:, None] for total in self._added_totals(derivations))
        return torch.cat([derivations.dense, *added], 1).cpu().numpy()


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
