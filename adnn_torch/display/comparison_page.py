"""The page of a comparison: what `comparison.html` shows of each corpus."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import numpy as np
import regex

from adnn_torch.display.page import Page
from adnn_torch.display.plots import plot_of
from adnn_torch.display.tables import Table
from adnn_torch.evaluation import analysis

if TYPE_CHECKING:
    from adnn_torch.display.comparison import Corpus

_TEMPLATE = Path(__file__).with_name("comparison.html")
_SAMPLE = 200  # lines


class _Translation(NamedTuple):
    system: str
    score: float
    pieces: list[analysis.Piece]


class _Sentence(NamedTuple):
    line: int  # from 1
    source: str | None
    references: list[str]
    translations: list[_Translation]


class _Listing(NamedTuple):
    total: int  # of all such sentences, shown or not
    sentences: list[_Sentence]


class _Analysis:
    """What the template asks of one corpus. Sentences are from each system's first run."""

    def __init__(self, corpus: Corpus, most: int) -> None:
        self.corpus, self._most = corpus, most
        scores, scorer = corpus.scores, corpus.scores.scorers[0]
        self.metric, self.systems = scorer.title, list(scores.translations)
        self.references, self._by_parts = scorer.references, scorer.name.startswith("chrf")
        self._words = words = analysis.Words(scorer.scoring, scorer.references[0])
        counts = corpus.training_counts(words)
        self.has_training_counts = counts is not None
        self.has_repeats = any(len(runs) > 1 for runs in scores.translations.values())
        self.by_length = plot_of(analysis.score_by_length(scores, words))
        self.by_frequency = plot_of(analysis.accuracy_by_frequency(scores, words, counts))
        self.source_direction = _direction(corpus.sources or [])
        self.target_direction = _direction(self.references[0])
        self._lines = {system: runs[0] for system, runs in scores.translations.items()}
        self._scores = {s: scorer.sentence_scores(runs[0]) for s, runs in scores.statistics.items()}

    def better(self, winner: str, loser: str) -> _Listing:
        """The sentences on which `winner` scores higher, by the greatest margin first."""
        margins = self._scores[winner] - self._scores[loser]
        rivals = {winner: loser, loser: winner}
        shown = {system: rivals[system] for system in self.systems if system in rivals}
        return self._listing(np.argsort(-margins, kind="stable")[: (margins > 0).sum()], shown)

    def worst(self) -> _Listing:
        """The sentences whose best translation scores lowest. A blank reference says nothing."""
        best = np.max(list(self._scores.values()), 0)
        rows = [n for n in np.argsort(best, kind="stable") if self._references_of(n)]
        return self._listing(np.array(rows, int), dict.fromkeys(self.systems))

    def _references_of(self, row: int) -> list[str]:
        return [lines[row] for lines in self.references if lines[row].strip()]

    def _listing(self, rows: np.ndarray, rivals: dict[str, str] | dict[str, None]) -> _Listing:
        sentences: dict[object, _Sentence] = {}  # a sentence that recurs is shown once
        for row in rows.tolist():
            if len(sentences) == self._most:
                break
            references = self._references_of(row)
            if (key := (*references, *(self._lines[s][row] for s in rivals))) not in sentences:
                translations = [self._translation(row, *pair) for pair in rivals.items()]
                source = self.corpus.sources[row] if self.corpus.sources else None
                sentences[key] = _Sentence(row + 1, source, references, translations)
        return _Listing(len(rows), list(sentences.values()))

    def _translation(self, row: int, system: str, rival: str | None) -> _Translation:
        other = None if rival is None else self._lines[rival][row]
        line, references = self._lines[system][row], self._references_of(row)
        pieces = analysis.marked(line, other, references, self._words, self._by_parts)
        return _Translation(system, self._scores[system][row], pieces)


def comparison_page(table: Table, corpora: Sequence[Corpus], sentences: int) -> Page:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    analyses = [_Analysis(corpus, sentences) for corpus in corpora]
    body = template.render(overview=table, analyses=analyses, zip=zip)
    return Page(body, " · ".join(table.names), "light dark")


def _direction(lines: Sequence[str]) -> str:
    """That of most letters. A browser would go by the first, which may be a copied word's."""
    text = " ".join(lines[:_SAMPLE])
    right, left = (len(regex.findall(p, text)) for p in (r"\p{bc=R}|\p{bc=AL}", r"\p{bc=L}"))
    return "rtl" if right > left else "ltr"
