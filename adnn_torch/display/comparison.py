"""The result of comparing systems, on one corpus or several: its table, and its page."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from adnn_torch.base.errors import require_choice
from adnn_torch.base.files import write_lines
from adnn_torch.base.settings import require
from adnn_torch.display import latex
from adnn_torch.display.page import Page
from adnn_torch.display.tables import Cell, Table, markdown
from adnn_torch.evaluation.analysis import Words
from adnn_torch.evaluation.comparison import Row, Scores, format_p, mean_and_spread

_LEVEL = 0.05  # of the significance that is starred

_Column = tuple[str, list[Cell]]


@dataclass(frozen=True)
class Corpus:
    """The systems' scores on one corpus, with `notes` on how to read them."""

    name: str  # empty if it is the only one
    scores: Scores
    notes: Sequence[str]
    sources: Sequence[str] | None
    training_counts: Callable[[Words], Mapping[str, int] | None]

    @property
    def rows(self) -> list[Row]:
        return self.scores.rows

    @property
    def table(self) -> Table:
        """Every metric, and the gain and p in the main one. An empty column is left out."""
        rows, scorers = self.rows, self.scores.scorers
        main, *others = ((s.title, [_score(row, s.name) for row in rows]) for s in scorers)

        def column(
            title: str, values: list[float | None], spell: Callable[[float], str]
        ) -> _Column:
            return title, [Cell() if value is None else Cell(spell(value)) for value in values]

        columns = [
            column("runs", [row.runs for row in rows], str),
            main,
            column("length", [row.length_ratio for row in rows], "{:.3f}".format),
            column(f"gain ({main[0]})", [row.gain for row in rows], "{:+.2f}".format),
            column(f"p ({main[0]})", [row.p_value for row in rows], format_p),
            *others,
        ]
        filled = [(title, cells) for title, cells in columns if any(map(any, cells))]
        return Table([row.system for row in rows], filled, self.notes, self.scores.signatures)


@dataclass(frozen=True, repr=False)
class Comparison:
    """A row per system. Several `corpora` have a column each, and one for each of `metrics`."""

    corpora: Sequence[Corpus]
    more_notes: Sequence[str] = ()
    metrics: Sequence[str] = ()

    @property
    def rows(self) -> list[Row]:
        """The rows of each corpus in turn."""
        return [row for corpus in self.corpora for row in corpus.rows]

    @property
    def notes(self) -> list[str]:
        """How to read the scores."""
        return list(self._table.notes)

    @property
    def signatures(self) -> list[str]:
        """sacreBLEU's account of each metric's settings."""
        return list(self._table.signatures)

    def table(self, style: str = "text") -> str:
        """The rows as "text" or "markdown", or as "latex" with the notes and signatures."""
        require_choice("style", style, "text", "markdown", "latex")
        return getattr(self._table, style)()

    def write(self, stem: Path | str) -> None:
        """Write STEM.txt, STEM.md and STEM.tex."""
        texts = str(self), self._repr_markdown_(), latex.document(self.table("latex"))
        for path, text in zip(table_files(stem), texts, strict=True):
            write_lines(path, [text])

    def page(self, sentences: int = 20) -> Page:
        """Where the systems fail and differ, with so many `sentences` in each list."""
        from adnn_torch.display.comparison_page import comparison_page

        require("sentences", sentences, Annotated[int, Meta(ge=1)])
        return comparison_page(self._table, self.corpora, sentences)

    def __repr__(self) -> str:
        parts = self.table(), "\n".join(self.notes), "\n".join(self.signatures)
        return "\n\n".join(filter(None, parts))

    def _repr_markdown_(self) -> str:
        below = map(markdown, [*self.notes, *self.signatures])
        return "\n\n".join([self.table("markdown"), *below])

    @property
    def _table(self) -> Table:
        table = self.corpora[0].table if len(self.corpora) == 1 else self._across_corpora()
        return Table(table.names, table.columns, [*table.notes, *self.more_notes], table.signatures)

    def _across_corpora(self) -> Table:
        names = list(dict.fromkeys(row.system for row in self.rows))
        counts = ({row.runs for row in self.rows if row.system == name} for name in names)
        runs = [Cell("–".join(map(str, sorted({min(n), max(n)})))) for n in counts]
        columns, signatures = [("runs", runs)], []
        for corpus in self.corpora:
            rows, (main, *others) = {row.system: row for row in corpus.rows}, corpus.scores.scorers
            for scorer in main, *(other for other in others if other.name in self.metrics):
                cells = {n: _score(row, scorer.name, scorer is main) for n, row in rows.items()}
                title = f"{corpus.name}\n{scorer.title}"
                columns.append((title, [cells.get(name, Cell("–")) for name in names]))
                signatures.append((corpus.name, f"{scorer.title}: {scorer.signature}"))
        notes = [*self._once([(c.name, note) for c in self.corpora for note in c.notes])]
        if any(row.p_value is not None for row in self.rows):
            notes.insert(
                0, f"* Differs from {names[0]} in that column's metric, with p < {_LEVEL}."
            )
        return Table(names, columns, notes, [*self._once(signatures)])

    def _once(self, said: Sequence[tuple[str, str]]) -> Iterator[str]:
        """Each text after the corpora of which it is `said`, unless those are all."""
        for text in dict.fromkeys(text for _, text in said):
            corpora = [corpus for corpus, its_text in said if its_text == text]
            yield text if len(corpora) == len(self.corpora) else f"({', '.join(corpora)}) {text}"


def table_files(stem: Path | str) -> list[Path]:
    """The files that `Comparison.write` writes. `stem` may be the name of one of them."""
    suffixes = ".txt", ".md", ".tex"
    stem = Path(stem).with_suffix("") if Path(stem).suffix in suffixes else stem
    return [Path(f"{stem}{suffix}") for suffix in suffixes]


def _score(row: Row, metric: str, starred: bool = False) -> Cell:
    mean, space, spread = mean_and_spread(row.scores[metric]).partition(" ")
    is_significant = starred and row.p_value is not None and row.p_value < _LEVEL
    return Cell(mean, space + spread + "*" * is_significant)
