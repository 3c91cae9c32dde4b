"""Translating with another toolkit's model, by that toolkit's conventions for input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from adnn_torch.base.errors import InputError
from adnn_torch.base.progress import log
from adnn_torch.corpus.bitext import Sentence
from adnn_torch.grammar.table import RuleTable, Term
from adnn_torch.interop.batches import GRAMMARS_PER_BATCH
from adnn_torch.interop.foreign import rule_column
from adnn_torch.interop.report import Report
from adnn_torch.interop.segments import Segment
from adnn_torch.search.forced import force
from adnn_torch.search.kbest import KBest
from adnn_torch.search.linear import LinearModel
from adnn_torch.translator import Model, Translator


@dataclass(eq=False, kw_only=True)
class ForeignTranslator(Translator[Model]):
    """`report` gives its scores in the toolkit's terms, and `files` are those it was read from.

    `unconfirmed` are weighted features that only the sentences' own grammars can have.
    """

    report: Report
    files: list[Path]
    unconfirmed: list[str] = field(default_factory=list)
    _has_read_lattices: bool = False

    def table(self, sentences: Sequence[Sentence]) -> RuleTable:
        if any(Segment.of(words).reference for words in sentences):
            raise InputError(
                "`source ||| reference` asks for forced decoding, which is not done here; remove "
                "the reference, or use System.force, or adnn-decode without html=."
            )
        table = super().table(sentences)
        if table.site_columns and not self._has_read_lattices:
            self._has_read_lattices = True
            if not table.site_columns.keys() & set(self.model.dense_names):
                log.warning(
                    "the lattices' scores have no weight; give one to cdec's LatticeCost_0, "
                    "Joshua's SourcePath or Moses's InputFeature."
                )
        if self.unconfirmed and any(sentences):
            absent = [n for n in self.unconfirmed if not table.rules.columns[rule_column(n)].any()]
            self.unconfirmed = []
            if absent:
                log.warning(
                    f"no rule of the first sentences has {', '.join(absent[:5])}; if those are "
                    "features that cdec computes, they are left out here."
                )
        return table

    def terms_of(self, words: Sentence) -> Sequence[Term]:
        """A line's own markup comes before the glossary."""
        marked = Segment.of(words).terms
        return self.glossary.find(words, marked) if self.glossary else marked


def decode_segments(
    translator: Translator[LinearModel],
    sentences: Sequence[Sentence],
    first_id: int,
    k: int,
    distinct: bool,
    confidence: bool = False,
) -> Iterator[tuple[list[int], KBest | None]]:
    """The ids and lists of consecutive groups of sentences, for a model of any kind.

    A sentence with a reference is a group of its own, with the best derivation of that reference,
    or None if there is none. Few of the sentences' own grammars are in memory at a time.
    """
    segments = list(map(Segment.of, sentences))
    ids = [n if s.id is None else s.id for n, s in enumerate(segments, first_id)]

    def group(n: int) -> tuple[str, int]:
        if segments[n].reference:
            return "forced", n
        return "free", n // GRAMMARS_PER_BATCH if segments[n].grammars else -1

    for _, members in groupby(range(len(segments)), group):
        rows = list(members)
        if reference := (source := copy(segments[rows[0]])).reference:
            source.reference = None
            if (found := force(translator, source, reference)) is None:
                log.warning(f"sentence {ids[rows[0]]}: the rules cannot produce its reference.")
            elif confidence:
                found = translator.with_confidence(found)
        else:
            table = translator.table([segments[n] for n in rows])
            found = translator.decode(table, k, distinct, confidence)
        yield [ids[n] for n in rows], found
