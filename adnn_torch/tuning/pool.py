"""The merged k-best lists of a tuning set, with what the tuners need of each hypothesis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from adnn_torch.base.ragged import Ragged, argmax_rows, offsets_of, row_ids, scrambled
from adnn_torch.evaluation.protocol import Metric
from adnn_torch.features.batch import RuleBatch
from adnn_torch.features.dense import GLUE
from adnn_torch.features.words.feature import WordFeature
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.additive import AdditiveModel, Derivations
from adnn_torch.search.kbest import KBest
from adnn_torch.search.model import dense_features

_ARRAYS = "offsets", "dense", "statistics", "keys", "use_offsets", "use_values"
_WORD_VALUES = "word_values-"


@dataclass(frozen=True, eq=False)
class Judged:
    """A metric's statistics of hypotheses that are grouped by sentence."""

    metric: Metric
    offsets: np.ndarray  # [sentences + 1]
    statistics: np.ndarray  # [hypotheses, statistics]

    def total(self, scores: np.ndarray) -> np.ndarray:
        """The summed statistics of the hypotheses that these scores put first."""
        return self.statistics[argmax_rows(scores, self.offsets)].sum(0)

    def gain(self, scores: np.ndarray) -> float:
        """The corpus' gain, 0 to 1, with those hypotheses."""
        return float(self.metric.gain(self.total(scores)))

    @cached_property
    def gains(self) -> np.ndarray:
        """[hypotheses]: the gain of each alone, 0 to 1."""
        return self.metric.sentence_gain(self.statistics).astype(np.float32)

    @cached_property
    def for_core(self) -> tuple[np.ndarray, np.ndarray, Any]:
        """The first arguments of the C++ tuners."""
        return self.offsets, self.statistics.astype(np.float32), self.metric.core_gain


@dataclass(frozen=True, eq=False)
class Pool(Judged):
    """Hypotheses with their derivations. K is the number of dense features."""

    table: RuleTable
    dense: np.ndarray  # [hypotheses, K]
    keys: np.ndarray  # [hypotheses]: equal for the same words from the same rules
    use_offsets: np.ndarray  # [hypotheses + 1]
    use_values: np.ndarray  # [uses, 2]: rule and site
    word_values: dict[str, np.ndarray] = field(default_factory=dict)  # [hypotheses], by feature

    @classmethod
    def of(
        cls, kbest: KBest, metric: Metric, statistics: np.ndarray, dense_names: Sequence[str]
    ) -> Pool:
        """The pool of these lists. `statistics` has a row for each hypothesis."""
        words, uses = kbest.words, kbest.uses
        keys = (
            words.sums(scrambled(words.values, words.columns))
            + uses.sums(scrambled(uses.values, ~kbest.use_sites))
            + row_ids(kbest.offsets).astype(np.uint64)
        )
        dense = dense_features(kbest, dense_names)
        use_values = np.stack([uses.values, kbest.use_sites], 1)
        judged = metric, kbest.offsets, statistics
        return cls(*judged, kbest.table, dense, keys, uses.offsets, use_values)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def sentences(self) -> int:
        return len(self.offsets) - 1

    @property
    def uses(self) -> Ragged:
        return Ragged(self.use_values, self.use_offsets)

    def arrays(self) -> dict[str, np.ndarray]:
        """All but the table and the metric, for `from_arrays`."""
        return {name: getattr(self, name) for name in _ARRAYS} | {
            _WORD_VALUES + name: values for name, values in self.word_values.items()
        }

    @classmethod
    def from_arrays(
        cls, table: RuleTable, metric: Metric, arrays: Mapping[str, np.ndarray]
    ) -> Pool:
        """The pool of `table` whose `arrays` these are."""
        of_words = {n.removeprefix(_WORD_VALUES): a for n, a in arrays.items() if n not in _ARRAYS}
        own = {name: arrays[name] for name in _ARRAYS}
        return cls(metric, table=table, **own, word_values=of_words)

    def with_word_values(self, features: Mapping[str, WordFeature]) -> Pool:
        """The pool with these features' values too, so that no tuner computes them again."""
        if not features:
            return self
        derivations = self.derivations(np.arange(len(self)), torch.device("cpu"))
        found = {name: derivations.word_sums(name, feature) for name, feature in features.items()}
        return replace(self, word_values=self.word_values | found)

    def merged(self, new: Pool) -> Pool:
        """Both pools' hypotheses, each once, for the same table."""
        keys = np.concatenate([self.keys, new.keys])
        sentences = np.concatenate([row_ids(self.offsets), row_ids(new.offsets)])
        kept = np.sort(np.unique(keys, return_index=True)[1])
        kept = kept[np.argsort(sentences[kept], kind="stable")]
        uses = Ragged.concatenate([self.uses, new.uses]).take(kept)
        return Pool(
            self.metric,
            offsets_of(np.bincount(sentences[kept])),
            np.concatenate([self.statistics, new.statistics]).take(kept, 0),
            self.table,
            np.concatenate([self.dense, new.dense]).take(kept, 0),
            keys[kept],
            uses.offsets,
            uses.values,
            {n: np.concatenate([v, new.word_values[n]])[kept] for n, v in self.word_values.items()},
        )

    def derivations(self, hypotheses: np.ndarray, device: torch.device) -> Derivations:
        """These rows in the form that the model scores."""
        uses = self.uses.take(hypotheses)
        rules = RuleBatch(self.table, uses.values[:, 0], uses.values[:, 1], device)
        of_words = {name: values[hypotheses] for name, values in self.word_values.items()}
        return Derivations(rules.tensor(self.dense[hypotheses]), rules, uses.offsets, of_words)

    def scores(self, model: AdditiveModel) -> np.ndarray:
        """[hypotheses]: the model's score of each, without gradients."""
        scores = model.scores(self.table)
        rules, sites = self.use_values.T
        per_use = scores.rules[rules]
        if scores.candidates is not None:
            per_use += scores.candidates[self.table.candidate_ids(rules, sites)]
        total = self.uses.sums(per_use)
        for name, weight in *scores.lm_weights.items(), (GLUE, scores.glue_weight):
            if name in model.dense_names:
                total += weight * self.dense[:, model.dense_names.index(name)]
        for name, _, word_weight in model.word_blocks():
            total += word_weight.item() * self.word_values[name]
        return total
