"""Standalone HTML pages: one system's derivations, or where two systems differ most."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from html import escape
from pathlib import Path

import numpy as np

from adnn_torch.base.errors import InputError
from adnn_torch.base.files import write_lines
from adnn_torch.display.drawing import NO_MATHS, html_table
from adnn_torch.display.hypothesis import Hypothesis, hypotheses_of
from adnn_torch.interop.batches import in_batches
from adnn_torch.interop.input_format import source_reader
from adnn_torch.search.forced import PATIENCE, TooAmbiguousError, force
from adnn_torch.text.lattices.lattice import any_lattice
from adnn_torch.text.vocabulary import UNKNOWN
from adnn_torch.translator import Translator

_SENTENCES_PER_BATCH = 1000
_DECIDING_FEATURES = 5
_HEAD = (
    '<!DOCTYPE html><html><head><meta charset="utf-8"><title>Derivations</title>'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
    '</head><body style="font-family:sans-serif;margin:1.5em">'
)


@dataclass(frozen=True, repr=False)
class Page:
    """Shows itself in a notebook, and saves as one file."""

    body: str

    def save(self, path: Path | str) -> None:
        """Write the page as one HTML file, which needs nothing else."""
        write_lines(Path(path), [_HEAD, self.body, "</body></html>"])

    def _repr_html_(self) -> str:
        return self.body


def _best(translator: Translator, sentences: Sequence[Sequence[str]]) -> Iterator[Hypothesis]:
    for table in map(translator.table, in_batches(sentences, _SENTENCES_PER_BATCH)):
        yield from hypotheses_of(translator.decode(table, confidence=True), translator)


def _section(title: str, content: str) -> str:
    return f"<section {NO_MATHS}><h3>{escape(title)}</h3>{content}</section>"


def derivations_page(
    translator: Translator, lines: Sequence[str], input_format: str = "text"
) -> Page:
    """A picture of the best derivation of each line."""
    best = _best(translator, list(map(source_reader(translator, input_format), lines)))
    return Page(
        "\n".join(_section(f"{n}. {h.text}", h._repr_html_()) for n, h in enumerate(best, 1))
    )


def differences_page(systems: dict[str, Translator], lines: Sequence[str], most: int) -> Page:
    """The `most` sentences on which two systems' translations have the most different words."""
    inputs = [list(map(s.tokenizers.source.tokenize, lines)) for s in systems.values()]
    if any(map(any_lattice, inputs)):
        raise InputError("a page of differences takes sentences, and not lattices; give text.")
    outputs = map(_best, systems.values(), inputs)
    different = [
        (n, a, b) for n, (a, b) in enumerate(zip(*outputs, strict=True), 1) if a.words != b.words
    ]
    different.sort(key=lambda row: -_words_apart(row[1].words, row[2].words))
    sections = [f"<p>The translations of {len(different)} of {len(lines)} sentences differ.</p>"]
    for number, *pair in different[:most]:
        sources = (sentences[number - 1] for sentences in inputs)  # with their lines' markup
        sides = zip(systems.items(), sources, pair, pair[::-1], strict=True)
        columns = (
            f"<div><h4>{escape(name)}: {escape(own.text)}</h4>"
            f"{own._repr_html_()}{_why(system, source, own, other)}</div>"
            for (name, system), source, own, other in sides
        )
        content = f'<div style="display:flex;flex-wrap:wrap;gap:3em">{"".join(columns)}</div>'
        sections.append(_section(f"{number}. {lines[number - 1]}", content))
    return Page("\n".join(sections))


def _words_apart(a: Sequence[str], b: Sequence[str]) -> int:
    shared = sum(
        block.size for block in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    )
    return len(a) + len(b) - 2 * shared


def _why(system: Translator, source: Sequence[str], own: Hypothesis, other: Hypothesis) -> str:
    """By which features a system prefers its translation to the other."""
    try:
        rival = _contributions(system, source, other.words)
    except TooAmbiguousError:
        return "<p>The line is too repetitive to search for the other translation.</p>"
    if rival is None:
        return "<p>Its rules cannot produce the other translation.</p>"
    margins = {name: value - rival[name] for name, value in own.contributions.items()}
    deciding = sorted(margins.items(), key=lambda item: -abs(item[1]))[:_DECIDING_FEATURES]
    total = sum(margins.values())
    verdict = "" if total >= 0 else ", so the search missed it or a second pass overruled it"
    table = html_table(["feature", "margin"], deciding)
    return f"<p>Its margin over the other translation is {total:+.2f}{verdict}:</p>{table}"


def _contributions(
    system: Translator, source: Sequence[str], words: Sequence[str]
) -> dict[str, float] | None:
    """A beam's, or else those of the best derivation. None if the system cannot write `words`."""
    if (beam := system.beam) is None:
        forced = force(system, source, words, PATIENCE)
        return hypotheses_of(forced, system)[0].contributions if forced else None
    table = system.table([source])
    if UNKNOWN in (ids := table.target_vocabulary.encode([words])).values:
        return None
    first = system.first_pass(table, [beam.sharpness])
    values = beam.values(table, first, np.zeros(1, int), ids, beam.rescorers)[0]
    return dict(zip(beam.names, (values * beam.weights.cpu().numpy()).tolist(), strict=True))
