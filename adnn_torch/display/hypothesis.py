"""Translations as Python objects, with their features and derivations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from html import escape

import numpy as np
import torch

from adnn_torch.display.drawing import NO_MATHS, draw, shaded
from adnn_torch.features.base import weighted
from adnn_torch.features.batch import RuleBatch
from adnn_torch.interop.loading import ForeignTranslator
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.derivation import Node, alignment_of, pieces_of, source_of
from adnn_torch.search.kbest import KBest
from adnn_torch.translator import Decoded, Translator

LINEAR = "linear"


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis:
    """One translation of a sentence, with its derivation. It draws itself in a notebook.

    A beam search may write what no rules can. Such a translation has no `pieces`, and `nearest` is
    the most similar one that has. A beam's `features` and `contributions` are its own.
    """

    source: list[str]  # of a lattice, the path that this translation takes
    words: list[str]  # the translation, in the model's words
    text: str  # as `translate` gives it
    score: float  # the model's, or its second pass's
    features: dict[str, float]  # the dense features' values, and each added feature's total
    contributions: dict[str, float]  # weighted features: they sum to the score before reranking
    pieces: list[Node]  # the derivation: the trees that glue rules join
    confidence: list[float] | None = None  # for each word, the posterior that it is in the output
    nearest: Hypothesis | None = None  # only where there is no derivation

    def walk(self) -> Iterator[Node]:
        """Each use of a rule, in pre-order."""
        return (node for piece in self.pieces for node in piece.walk())

    @property
    def alignment(self) -> list[tuple[int, int]]:
        """(position in `source`, position in `words`) of each link, sorted."""
        return alignment_of(self.pieces)

    def __repr__(self) -> str:
        return f"Hypothesis({self.text!r}, score={self.score:.3f})"

    def _repr_html_(self) -> str:
        if self.nearest is None:
            return draw(self.source, self.pieces, self.confidence)
        words = shaded(self.words, self.confidence) if self.confidence else ""
        return (
            f"<div {NO_MATHS}>{words}<p>The beam wrote <q>{escape(self.text)}</q>, which has no "
            f"derivation. The nearest is that of <q>{escape(self.nearest.text)}</q></p>"
            f"{self.nearest._repr_html_()}</div>"
        )


@torch.no_grad()
def rule_scores(model: AdditiveModel, rules: RuleBatch) -> dict[str, np.ndarray]:
    """Each rule's share of the linear score, language model aside, and of each rule feature."""
    scores = {
        LINEAR: model.linear_scores(rules.table.rules, rules.table.target_vocabulary)[rules.ids]
    }
    if rules.table.lattices:
        scores[LINEAR] += model.path_scores(rules.table)[rules.sites]
    for name, feature, weights in model.rule_blocks():
        scores[name] = weighted(rules.values(feature), weights).cpu().numpy()
    return scores


def hypotheses_of(
    decoded: Decoded, translator: Translator, rows: Iterable[int] | None = None
) -> list[Hypothesis]:
    """These `rows` of the decoded lists as objects, or all of them."""
    if (lists := decoded.lists) is None:
        return []
    rows = np.array([*(range(len(lists)) if rows is None else rows)], np.int64)
    if isinstance(lists, KBest):
        pairs = zip(derived_hypotheses(lists.take(rows), translator), rows.tolist(), strict=True)
        return [replace(hypothesis, text=decoded.text(row)) for hypothesis, row in pairs]
    assert translator.second_pass
    hypotheses, weights = [], translator.second_pass.weights
    for row in rows.tolist():
        kbest, place, is_exact = translator.derivation(decoded, row)
        (nearest,) = derived_hypotheses(kbest.take(np.array([place])), translator)
        features = {name: float(values[row]) for name, values in lists.features.items()}
        hypothesis = Hypothesis(
            nearest.source,
            lists.translation(row),
            decoded.text(row),
            float(lists.scores[row]),
            features,
            {name: weights[name] * value for name, value in features.items()},
            nearest.pieces if is_exact else [],
            lists.confidence_of(row),
            None if is_exact else nearest,
        )
        hypotheses.append(hypothesis)
    return hypotheses


def derived_hypotheses(kbest: KBest, translator: Translator) -> list[Hypothesis]:
    """Each derivation of the lists as an object, in their order."""
    model = translator.first_pass.model
    weights, derivations = model.weights_for(kbest.table), model.derivations(kbest)
    per_use = rule_scores(model, derivations.uses)
    for name, feature, weight in model.word_blocks():
        per_use[name] = weight.item() * derivations.word_scores(feature)
    shown, constant = kbest.features, {}
    if isinstance(translator, ForeignTranslator):  # with its own features, and its totals
        report = translator.report
        shown = dict(zip(report.names, report.values(kbest, model).T, strict=True))
        constant = {"constant": report.offset}
    hypotheses = []
    for row, totals in enumerate(model.totals(kbest).tolist()):
        features = dict(zip(weights, totals, strict=True))
        hypothesis = Hypothesis(
            source_of(kbest, row).words,
            words := kbest.translation(row),
            translator.first_pass.tokenizers.target.detokenize(words),
            float(kbest.scores[row]) + sum(constant.values()),
            features | {name: float(values[row]) for name, values in shown.items()},
            {name: weights[name] * value for name, value in features.items()} | constant,
            pieces_of(kbest, row),
            kbest.confidence_of(row),
        )
        for node in hypothesis.walk():
            node.scores = {name: float(scores[node.step]) for name, scores in per_use.items()}
        hypotheses.append(hypothesis)
    return hypotheses
