"""K-best lists as cdec and Moses write them: id ||| words ||| features ||| score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from adnn_torch.base.ragged import row_ids
from adnn_torch.interop.moses.rules import escape
from adnn_torch.interop.report import Report
from adnn_torch.search.derivation import Node, alignment_of, pieces_of, source_of
from adnn_torch.search.kbest import KBest
from adnn_torch.search.linear import LinearModel
from adnn_torch.second_pass.beam.lists import BeamLists
from adnn_torch.second_pass.nearest import nearest_derivations
from adnn_torch.translator import Translator

_PARENTHESES = str.maketrans({"(": "-LRB-", ")": "-RRB-"})


def kbest_lines(
    kbest: KBest,
    translator: Translator[LinearModel],
    report: Report,
    dialect: str,
    sentence_ids: Sequence[int],
    alignments: bool = False,
    trees: bool = False,
    paths: bool = False,
) -> Iterator[str]:
    """Further fields are the alignment, tree and source words if asked for, and confidences.

    A translation without a derivation leaves the first two empty, and has the nearest one's source.
    """
    layout = f"%d ||| %s ||| {' '.join(_feature_layouts(report, dialect))} ||| %g"
    rows = zip(
        [sentence_ids[sentence] for sentence in row_ids(kbest.offsets).tolist()],
        kbest.table.target_vocabulary.join(kbest.words, lambda word: _protect(report.listed(word))),
        *report.values(kbest, translator.model).T.tolist(),
        (kbest.scores.astype(float) + report.offset).tolist(),
        strict=True,
    )
    derivations: Iterable[tuple[tuple[KBest, int], bool]]
    derivations = (((kbest, hypothesis), True) for hypothesis in range(len(kbest)))
    if isinstance(kbest, BeamLists) and (alignments or trees or paths):
        derivations = (((one, 0), exact) for one, exact in nearest_derivations(translator, kbest))
    for hypothesis, (row, (derivation, is_exact)) in enumerate(zip(rows, derivations, strict=True)):
        line = layout % row
        pieces = pieces_of(*derivation) if is_exact and (alignments or trees) else []
        if alignments:
            line += f" ||| {' '.join(f'{f}-{e}' for f, e in alignment_of(pieces))}"
        if trees:
            line += f" ||| ({' '.join(['S', *map(_bracketed, pieces)])})" if is_exact else " ||| "
        if paths:
            words = map(report.listed, source_of(*derivation).words)
            line += f" ||| {' '.join(map(_protect, words))}"
        if (confidence := kbest.confidence_of(hypothesis)) is not None:
            line += f" ||| {' '.join(f'{probability:.3f}' for probability in confidence)}"
        yield line


def _feature_layouts(report: Report, dialect: str) -> Iterator[str]:
    """Moses names a group of values once; cdec needs a name for each."""
    if dialect != "moses":
        yield from (f"{name.replace('%', '%%')}=%g" for name in report.names)
        return
    for name, group in groupby(term.name.replace("%", "%%") for term in report.terms):
        yield f"{name}=" + " %g" * len(list(group))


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
