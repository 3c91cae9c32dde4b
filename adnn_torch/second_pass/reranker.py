"""The second pass over k-best lists: rescoring, and minimum Bayes risk decoding."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

from adnn_torch.base.ragged import row_ids
from adnn_torch.evaluation.choices import MetricChoice, metric_of
from adnn_torch.evaluation.protocol import Metric, Spelling, Translations
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.derivation import word_links
from adnn_torch.search.first_pass import Request, SearchResult
from adnn_torch.search.kbest import KBest
from adnn_torch.second_pass.base import SecondPass
from adnn_torch.second_pass.settings import RerankerSettings


class Reranker(SecondPass):
    """A linear model of the dense features, each added feature's total, and the scorers' values.

    With a `sharpness`, it ranks hypotheses by their expected gain in `metric` under those
    scores.
    """

    kind = "reranker"
    settings: RerankerSettings
    metric: MetricChoice = "bleu"

    def _own_weights(self, tuned: Mapping[str, float]) -> dict[str, float]:
        return _completed(tuned, self.model.total_weights)

    def needs(self, table: RuleTable, request: Request) -> Request:
        return replace(request, k=max(request.k, self.settings.k), distinct=True)

    def decode(self, table: RuleTable, searched: SearchResult | None, k: int) -> KBest:
        assert searched
        # A scorer without weight costs nothing, unless the lists are to be looked at.
        is_shown = k > 1 or searched.confidences is not None
        used = [n for n in self.scorers if is_shown or any(map(self.weights.get, self.names_of(n)))]
        kbest = self.rescored(searched.kbest, used)
        weights = _completed(self.weights, self.model.weights_for(table))
        weights |= {name: self.weights[name] for name in kbest.features}
        scores = self.values(kbest) @ np.array(list(weights.values()))
        if self.sharpness is not None:
            scores = expected_gains(metric_of(self.metric), kbest, scores, [self.sharpness])[0]
        return replace(kbest, scores=scores).top(k)

    def rescored(self, kbest: KBest, scorers: Iterable[str]) -> KBest:
        """The lists with these scorers' values as their `features`."""
        translations = kbest.table, row_ids(kbest.offsets), kbest.words, partial(word_links, kbest)
        features: dict[str, np.ndarray] = {}
        for name in scorers:
            features |= zip(self.names_of(name), self.rescore(name, *translations).T, strict=True)
        return replace(kbest, features=features)

    def values(self, rescored: KBest) -> np.ndarray:
        """[hypotheses, weights]: the first pass's totals, and then the scorers' values."""
        return np.column_stack([self.model.totals(rescored), *rescored.features.values()])

    def follow_first_pass(self) -> None:
        """Take over the first pass's new weights, at the scale of the old ones."""
        new = self.model.total_weights
        scale = _scale(self.weights, new)
        of_scorers = {name: weight for name, weight in self.weights.items() if name not in new}
        self.weights = {name: scale * weight for name, weight in new.items()} | of_scorers


def _completed(own: Mapping[str, float], first_pass: Mapping[str, float]) -> dict[str, float]:
    """A weight for each of the `first_pass`. One that `own` lacks is that pass's, to scale."""
    scale = _scale(own, first_pass)
    return {name: own.get(name, scale * weight) for name, weight in first_pass.items()}


def _scale(own: Mapping[str, float], first_pass: Mapping[str, float]) -> float:
    """How many times larger the reranker's weights are, among those that both passes have."""
    shared = [name for name in first_pass if name in own]
    ours, theirs = (math.hypot(*(w[name] for name in shared)) for w in (own, first_pass))
    return ours / theirs if theirs else 1.0


def expected_gains(
    metric: Metric, kbest: KBest, scores: np.ndarray, sharpnesses: Sequence[float]
) -> np.ndarray:
    """[sharpnesses, hypotheses], under the softmax of each list's `scores` times each sharpness."""
    lists = np.split(np.outer(sharpnesses, scores), kbest.offsets[1:-1], 1)
    posteriors = np.hstack([softmax(scaled, 1) for scaled in lists])
    spelling = Spelling(kbest.table.target_vocabulary, kbest.table.tokenizers.target)
    gains = metric.expected_gains(Translations(kbest.words, kbest.offsets), posteriors, spelling)
    return gains.astype(np.float32)
