"""Standalone HTML pages: one system's derivations, or where two systems differ most."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from html import escape
from typing import NamedTuple

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.display.drawing import NO_MATHS, html_table
from adnn_torch.display.hypothesis import Hypothesis, derived_hypotheses, hypotheses_of
from adnn_torch.display.page import Page
from adnn_torch.search.first_pass import Request
from adnn_torch.search.forced import PATIENCE, TooAmbiguousError, force
from adnn_torch.second_pass.beam.beam import Beam
from adnn_torch.text.source import Source
from adnn_torch.text.vocabulary import UNKNOWN
from adnn_torch.translator import Decoded, Translator

REQUEST = Request(confidence=True, derivations=True)  # what a page needs of each sentence

_DECIDING_FEATURES = 5


class DerivationsPage:
    """Gathers a picture of the best derivation of each sentence that is decoded."""

    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self._sections: list[str] = []

    def add(self, batches: Iterable[Decoded]) -> None:
        """`batches` meet `REQUEST`."""
        for best in _best_of_each(self.translator, batches):
            title = f"{len(self._sections) + 1}. {best.hypothesis.text}"
            self._sections.append(_section(title, best.hypothesis._repr_html_()))

    def page(self) -> Page:
        return Page("\n".join(self._sections))


class DifferencesPage:
    """Gathers the `most` sentences on which two systems' translations have most different words."""

    def __init__(self, systems: dict[str, Translator], most: int) -> None:
        self.systems, self.most = systems, most
        self._sentences = self._different = 0
        self._sections: list[tuple[int, str]] = []  # each after its number of different words

    def add(self, batches: Iterable[Decoded]) -> None:
        """`batches` are the first system's translations, and meet `REQUEST`."""
        for batch in batches:
            self._add(batch)

    def _add(self, batch: Decoded) -> None:
        texts = [source.text for source in batch.sources]
        first, second = self.systems.values()
        theirs = second.decode([second.read_sentence(text) for text in texts], REQUEST)
        pairs = zip(_best_of_each(first, [batch]), _best_of_each(second, theirs), strict=True)
        for text, (a, b) in zip(texts, pairs, strict=True):
            if a.source.lattice or b.source.lattice:
                raise InputError(
                    "a page of differences takes sentences, and not lattices; give text."
                )
            self._sentences += 1
            if apart := _words_apart(a.hypothesis.words, b.hypothesis.words):
                self._different += 1
                if sum(other >= apart for other, _ in self._sections) < self.most:
                    section = _section(f"{self._sentences}. {text}", self._side_by_side(a, b))
                    insort(self._sections, (apart, section), key=lambda entry: -entry[0])
                    del self._sections[self.most :]

    def page(self) -> Page:
        count = (
            f"<p>The translations of {self._different} of {self._sentences} sentences differ.</p>"
        )
        return Page("\n".join([count, *(section for _, section in self._sections)]))

    def _side_by_side(self, *pair: _Best) -> str:
        columns = (
            f"<div><h4>{escape(name)}: {escape(own.hypothesis.text)}</h4>"
            f"{own.hypothesis._repr_html_()}{_why(system, own, other.hypothesis.words)}</div>"
            for (name, system), own, other in zip(
                self.systems.items(), pair, pair[::-1], strict=True
            )
        )
        return f'<div style="display:flex;flex-wrap:wrap;gap:3em">{"".join(columns)}</div>'


class _Best(NamedTuple):
    """The best translation of one `sentence` of a `batch`."""

    hypothesis: Hypothesis
    batch: Decoded
    sentence: int

    @property
    def source(self) -> Source:
        return self.batch.sources[self.sentence]


def _best_of_each(translator: Translator, batches: Iterable[Decoded]) -> Iterator[_Best]:
    for batch in batches:
        if batch.lists is None:
            raise InputError(
                "the rules cannot produce a line's reference, so it has no picture; remove it."
            )
        for sentence, best in enumerate(hypotheses_of(batch, translator, batch.lists.offsets[:-1])):
            yield _Best(best, batch, sentence)


def _section(title: str, content: str) -> str:
    return f"<section {NO_MATHS}><h3>{escape(title)}</h3>{content}</section>"


def _words_apart(a: Sequence[str], b: Sequence[str]) -> int:
    shared = sum(
        block.size for block in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    )
    return len(a) + len(b) - 2 * shared


def _why(system: Translator, own: _Best, other: Sequence[str]) -> str:
    """By which features a system prefers its translation to the other."""
    try:
        rival = _contributions(system, own, other)
    except TooAmbiguousError:
        return "<p>The line is too repetitive to search for the other translation.</p>"
    if rival is None:
        return "<p>Its rules cannot produce the other translation.</p>"
    margins = {name: value - rival[name] for name, value in own.hypothesis.contributions.items()}
    deciding = sorted(margins.items(), key=lambda item: -abs(item[1]))[:_DECIDING_FEATURES]
    total = sum(margins.values())
    verdict = "" if total >= 0 else ", so the search missed it or a second pass overruled it"
    table = html_table(["feature", "margin"], deciding)
    return f"<p>Its margin over the other translation is {total:+.2f}{verdict}:</p>{table}"


def _contributions(system: Translator, own: _Best, words: Sequence[str]) -> dict[str, float] | None:
    """The weighted features of `words`, or None if the system cannot write them."""
    if not isinstance(beam := system.second_pass, Beam):
        forced = force(system.first_pass, own.source, words, PATIENCE)
        return derived_hypotheses(forced, system)[0].contributions if forced else None
    assert own.batch.lists
    table = own.batch.lists.table
    if UNKNOWN in (ids := table.target_vocabulary.encode([words])).values:
        return None
    (values,) = beam.scored(table, own.batch.searched, np.array([own.sentence]), ids).values
    return dict(zip(beam.weights, (values * beam.vector).tolist(), strict=True))
