"""Translations as Python objects, with their features and derivations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape

import numpy as np
import torch

from adnn_torch.display.drawing import NO_MATHS, draw, shaded
from adnn_torch.features.base import weighted
from adnn_torch.features.batch import RuleBatch
from adnn_torch.interop.report import Report
from adnn_torch.interop.translator import ForeignTranslator
from adnn_torch.search.additive import AdditiveModel
from adnn_torch.search.derivation import Node, alignment_of, pieces_of, source_of
from adnn_torch.search.kbest import KBest
from adnn_torch.second_pass.beam.lists import BeamLists
from adnn_torch.second_pass.nearest import nearest_derivations
from adnn_torch.translator import Translator

LINEAR = "linear"


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis:
    """One translation of a sentence, with its derivation. It draws itself in a notebook.

    A beam search may write what no rules can. Such a translation has no `pieces`, and `nearest` is
    the most similar one that has. A beam's `features` and `contributions` are its own.
    """

    source: list[str]  # of a lattice, the path that this translation takes
    words: list[str]  # the translation, in the model's words
    text: str  # detokenised, if the model does that
    score: float  # the model's, or its second pass's
    features: dict[str, float]  # the dense features' values, and each added feature's total
    contributions: dict[str, float]  # the same, weighted: they sum to the score before reranking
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
    scores = {LINEAR: model.linear_scores(rules.table.rules)[rules.ids]}
    if rules.table.lattices:
        scores[LINEAR] += model.path_scores(rules.table)[rules.sites]
    for name, feature, weights in model.rule_blocks():
        scores[name] = weighted(rules.values(feature), weights).cpu().numpy()
    return scores


def hypotheses_of(kbest: KBest, translator: Translator) -> list[Hypothesis]:
    """Every hypothesis of the lists as an object, in their order."""
    if isinstance(kbest, BeamLists):
        return list(_written_by_beam(kbest, translator))
    model = translator.model
    weights = model.total_weights
    derivations = model.derivations(kbest)
    per_use = rule_scores(model, derivations.uses)
    for name, feature, weight in model.word_blocks():
        per_use[name] = weight.item() * derivations.word_scores(feature)
    hypotheses = []
    for h, totals in enumerate(model.totals(kbest).tolist()):
        words, features = kbest.translation(h), dict(zip(weights, totals, strict=True))
        hypothesis = Hypothesis(
            source_of(kbest, h).words,
            words,
            translator.tokenizers.target.detokenize(words),
            float(kbest.scores[h]),
            features,
            {name: weights[name] * value for name, value in features.items()},
            pieces_of(kbest, h),
            kbest.confidence_of(h),
        )
        for node in hypothesis.walk():
            node.scores = {name: float(scores[node.step]) for name, scores in per_use.items()}
        hypotheses.append(hypothesis)
    if isinstance(translator, ForeignTranslator):
        return _as_reported(hypotheses, translator.report, translator.report.values(kbest, model))
    return hypotheses


def _written_by_beam(lists: BeamLists, translator: Translator) -> Iterator[Hypothesis]:
    assert translator.beam
    names, weights = translator.beam.names, translator.beam.weights.cpu().numpy()
    for h, (derivation, is_exact) in enumerate(nearest_derivations(translator, lists)):
        nearest, words = hypotheses_of(derivation, translator)[0], lists.translation(h)
        yield Hypothesis(
            nearest.source,
            words,
            translator.tokenizers.target.detokenize(words),
            float(lists.scores[h]),
            dict(zip(names, lists.values[h].tolist(), strict=True)),
            dict(zip(names, (weights * lists.values[h]).tolist(), strict=True)),
            nearest.pieces if is_exact else [],
            lists.confidence_of(h),
            None if is_exact else nearest,
        )


def _as_reported(
    hypotheses: list[Hypothesis], report: Report, values: np.ndarray
) -> list[Hypothesis]:
    """With another toolkit's totals, which have a constant, and its features beside ours."""
    return [
        replace(
            h,
            score=h.score + report.offset,
            features=h.features | dict(zip(report.names, row, strict=True)),
            contributions=h.contributions | {"constant": report.offset},
        )
        for h, row in zip(hypotheses, values.tolist(), strict=True)
    ]
