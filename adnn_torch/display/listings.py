"""Results as lines of text: k-best lists as cdec and Moses write them, and a system's weights."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from adnn_torch.base.ragged import row_ids
from adnn_torch.interop.loading import ForeignTranslator
from adnn_torch.interop.moses.rules import escape
from adnn_torch.search.derivation import Node, alignment_of, pieces_of, source_of
from adnn_torch.search.kbest import KBest
from adnn_torch.text.restoring import marked_words
from adnn_torch.translator import Decoded, Translator

_PARENTHESES = str.maketrans({"(": "-LRB-", ")": "-RRB-"})


class ListFormat(NamedTuple):
    """id ||| words ||| features ||| score, in a `dialect`, and then the fields that are set."""

    dialect: str = "cdec"
    alignments: bool = False
    trees: bool = False
    paths: bool = False  # the source words
    confidence: bool = False

    @property
    def needs_derivations(self) -> bool:
        return self.alignments or self.trees or self.paths


def kbest_lines(
    decoded: Decoded, translator: Translator[Any], sentence_ids: Sequence[int], form: ListFormat
) -> Iterator[str]:
    """A translation without a derivation has no alignment or tree, and the nearest one's source."""
    if (lists := decoded.lists) is None:
        return
    model, columns, offset = translator.first_pass.model, lists.features, 0.0
    if isinstance(lists, KBest):
        totals = zip(model.weights_for(lists.table), model.totals(lists).T, strict=True)
        columns = dict(totals) | columns
    groups = list(columns)  # Moses names a group of values once
    spell: Callable[[str], str] = str
    if isinstance(translator, ForeignTranslator) and isinstance(lists, KBest):
        report = translator.report
        columns = dict(zip(report.names, report.values(lists, model).T, strict=True))
        groups, offset, spell = [term.name for term in report.terms], report.offset, report.listed
    names = groups if form.dialect == "moses" else list(columns)
    layout = f"%d ||| %s ||| {' '.join(_feature_layouts(names, form.dialect))} ||| %g"
    vocabulary = lists.table.target_vocabulary
    texts = vocabulary.join(lists.words, lambda word: _protect(spell(word)))
    marked = dict(_with_marks(decoded))
    for hypothesis, words in marked.items():
        texts[hypothesis] = " ".join(_protect(word) for word, _ in words)
    rows = zip(
        [sentence_ids[sentence] for sentence in row_ids(lists.offsets).tolist()],
        texts,
        *map(np.ndarray.tolist, columns.values()),
        (lists.scores.astype(float) + offset).tolist(),
        strict=True,
    )
    for hypothesis, row in enumerate(rows):
        fields = [layout % row]
        if form.needs_derivations or form.confidence:
            own = range(len(lists.words[hypothesis]))
            places = [place for _, place in marked[hypothesis]] if hypothesis in marked else [*own]
        if form.needs_derivations:
            derivation = translator.derivation(decoded, hypothesis)
            fields += _derivation_fields(*derivation, places, form, spell)
        if form.confidence:
            values = lists.confidence_of(hypothesis) or []
            fields.append(" ".join(f"{1 if n is None else values[n]:.3f}" for n in places))
        yield " ||| ".join(fields)


def weight_listing(translator: Translator) -> Iterator[str]:
    """Lines of a weight and its name, like Table 2 of Zhao et al.

    An added feature's weights come largest first, and without those that are zero.
    """
    model, grammar = translator.first_pass.model, translator.first_pass.grammar
    yield from (f"{weight:+.4f}\t{name}" for name, weight in model.dense_weights.items())
    for name, feature, weights in model.blocks():
        names = feature.names(grammar.source_vocabulary, grammar.target_vocabulary)
        ranked = sorted(zip(weights.tolist(), names, strict=True), key=lambda row: -abs(row[0]))
        yield from (f"{weight:+.4g}\t{name}/{label}" for weight, label in ranked if weight)
    if second := translator.second_pass:
        sharpness = {} if second.sharpness is None else {"sharpness": second.sharpness}
        for label, weight in (second.weights | sharpness).items():
            yield f"{weight:+.4g}\t{second.kind}/{label}"


def _with_marks(decoded: Decoded) -> Iterator[tuple[int, list[tuple[str, int | None]]]]:
    """The hypotheses whose sources have paired marks, each with its `marked_words`."""
    assert decoded.lists
    offsets, target = decoded.lists.offsets.tolist(), decoded.lists.table.tokenizers.target
    for source, (first, stop) in zip(decoded.sources, pairwise(offsets), strict=True):
        if source.form and source.form.spans:
            for hypothesis in range(first, stop):
                yield hypothesis, marked_words(decoded.pieces(hypothesis, source.form), target)


def _feature_layouts(names: Sequence[str], dialect: str) -> Iterator[str]:
    for name, group in groupby(name.replace("%", "%%") for name in names):
        yield f"{name}=" + (" %g" * len(list(group)) if dialect == "moses" else "%g")


def _derivation_fields(
    kbest: KBest,
    row: int,
    is_exact: bool,
    places: Sequence[int | None],
    form: ListFormat,
    spell: Callable[[str], str],
) -> Iterator[str]:
    """`places` has each listed word's place in the derivation's own words, or None for a mark."""
    pieces = pieces_of(kbest, row) if is_exact and (form.alignments or form.trees) else []
    if form.alignments:
        yield " ".join(f"{f}-{places.index(e)}" for f, e in alignment_of(pieces) if e in places)
    if form.trees:
        yield f"({' '.join(['S', *map(_bracketed, pieces)])})" if is_exact else ""
    if form.paths:
        yield " ".join(_protect(spell(word)) for word in source_of(kbest, row).words)


def _protect(word: str) -> str:
    """Only what would be taken for a field separator is escaped."""
    return escape(word) if "|||" in word else word


def _bracketed(node: Node) -> str:
    """The target side, each non-terminal with the source span that it covers."""
    symbols = (
        _bracketed(symbol) if isinstance(symbol, Node) else _protect(symbol).translate(_PARENTHESES)
        for symbol in node.target
    )
    return f"({' '.join([f'X{{{node.span[0]}-{node.span[1]}}}', *symbols])})"
