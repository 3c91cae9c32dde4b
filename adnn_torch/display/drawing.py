"""A derivation as a bilingual tree in SVG, after Figure 1 of Liu et al., with its rules' scores."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import accumulate

from adnn_torch.search.derivation import Node, alignment_of

# Stops a notebook from reading dollar signs in the user's words as mathematics.
NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'

_COLOURS = ("#1f77b4", "#d95f02", "#1b9e77", "#c0307f", "#7570b3", "#9a7500", "#008b9a", "#a6452d")
_LEVEL, _MIDDLE, _MARGIN, _TEXT = 36, 44, 18, 20  # heights, in pixels
_CELL = "padding:2px 10px;text-align:"
_SHADED_WORD = "display:inline-block;padding:2px 4px;margin:1px 0;text-align:center;background:"


def html_table(
    header: Sequence[str], rows: Iterable[Sequence[str | float]], colours: Sequence[str] = ()
) -> str:
    """Every cell is escaped. Numbers are right-aligned."""
    rows = list(rows)
    sides = ["left" if isinstance(cell, str) else "right" for cell in (rows[0] if rows else header)]

    def line(tag: str, cells: Sequence[str | float], style: str) -> str:
        texts = (escape(cell) if isinstance(cell, str) else f"{cell:+.2f}" for cell in cells)
        inner = (
            f'<{tag} style="{_CELL}{side}">{text}</{tag}>'
            for side, text in zip(sides, texts, strict=True)
        )
        return f'<tr style="{style}">{"".join(inner)}</tr>'

    body = (line("td", row, f"color:{colours[n]}" if colours else "") for n, row in enumerate(rows))
    head = line("th", header, "border-bottom:1px solid #999")
    return f'<table {NO_MATHS} style="border-collapse:collapse">{head}{"".join(body)}</table>'


def shaded(words: Sequence[str], confidence: Sequence[float]) -> str:
    """Each word above its confidence, on a ground that is redder the lower that is."""
    boxes = (
        f'<span style="{_SHADED_WORD}rgba(230,60,30,{0.7 * (1 - probability):.2f})">'
        f"{escape(word)}<br><small>{probability:.0%}</small></span>"
        for word, probability in zip(words, confidence, strict=True)
    )
    return f'<p title="the posterior probability of each word">{" ".join(boxes)}</p>'


def draw(
    source: Sequence[str], pieces: Sequence[Node], confidence: Sequence[float] | None = None
) -> str:
    """The source tree above its words, the target tree below its own, and a table of the rules.

    With a `confidence` for each target word, the translation comes first, shaded by it.
    """
    nodes = [node for piece in pieces for node in piece.walk()]
    if not nodes:
        return "<p>(an empty line)</p>"
    picture = _Picture(source, pieces, nodes)
    rows: list[list[str | float]] = [
        [f"r{n}", node.rule, *node.scores.values()] for n, node in enumerate(nodes, 1)
    ]
    table = html_table(["", "rule", *nodes[0].scores], rows, list(picture.colours.values()))
    style = "overflow-x:auto;font:14px sans-serif"
    words = "" if confidence is None else shaded(picture.target, confidence)
    return f'<div {NO_MATHS} style="{style}">{words}{picture.svg()}{table}</div>'


class _Picture:
    def __init__(
        self, source: Sequence[str], pieces: Sequence[Node], nodes: Sequence[Node]
    ) -> None:
        self.pieces, self.numbers = pieces, {node: n for n, node in enumerate(nodes, 1)}
        self.colours = {node: _COLOURS[n % len(_COLOURS)] for n, node in enumerate(nodes)}
        self.target = [str(node.target[i]) for piece in pieces for node, i in piece.leaves()]
        widths = [[text_width(word) for word in words] for words in (source, self.target)]
        self.width = max(map(sum, widths)) + 2 * _MARGIN
        self.source_x, self.target_x = (_centres(row, self.width) for row in widths)
        self.source_y = _MARGIN + _LEVEL * max(map(_height, pieces)) + _TEXT / 2
        self.target_y = self.source_y + _TEXT + _MIDDLE
        self.lines: list[str] = []
        self.labels: list[str] = []

    def svg(self) -> str:
        for f, e in alignment_of(self.pieces):
            top, bottom = self.source_y + _TEXT / 2, self.target_y - _TEXT / 2
            self._line((self.source_x[f], top), (self.target_x[e], bottom), "#999")
        for side, places, y, up in (
            ("source", self.source_x, self.source_y, -1),
            ("target", self.target_x, self.target_y, 1),
        ):
            remaining = iter(places)
            for piece in self.pieces:
                self._tree(piece, side, remaining, y, up)
        size = f'width="{self.width:.0f}" height="{self.source_y + self.target_y:.0f}"'
        style = 'text-anchor="middle" font-family="sans-serif" font-size="15"'
        shapes = "".join(self.lines + self.labels)
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>{shapes}</svg>'

    def _tree(
        self, node: Node, side: str, places: Iterator[float], y: float, up: int
    ) -> tuple[float, float]:
        """Draws a node and all below it, and returns where it stands."""
        colour, below = self.colours[node], []
        for symbol in getattr(node, side):
            if isinstance(symbol, Node):
                below.append(self._tree(symbol, side, places, y, up))
            else:
                below.append((next(places), y + up * _TEXT / 2))
                self._text(symbol, below[-1][0], y + 5, f'fill="{colour}"')
        x = (below[0][0] + below[-1][0]) / 2 if below else _MARGIN
        point = x, y + up * (_TEXT / 2 + _LEVEL * _height(node))
        for end in below:
            self._line(point, end, colour)
        self.labels.append(f'<circle cx="{x:.0f}" cy="{point[1]:.0f}" r="12" fill="{colour}"/>')
        self._text(f"r{self.numbers[node]}", x, point[1] + 4, 'font-size="11" fill="white"')
        return point

    def _text(self, text: str, x: float, y: float, style: str) -> None:
        self.labels.append(f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>')

    def _line(self, start: tuple[float, float], end: tuple[float, float], colour: str) -> None:
        path = "M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*start, *end)
        self.lines.append(f'<path d="{path}" stroke="{colour}"/>')


def _height(node: Node) -> int:
    return 1 + max(map(_height, node.children), default=0)


def text_width(text: str) -> float:
    """The pixels to leave for it, with a margin."""
    return max(30, 14 + sum(15 if unicodedata.east_asian_width(c) in "WF" else 8.5 for c in text))


def _centres(widths: Sequence[float], total: float) -> list[float]:
    start = (total - sum(widths)) / 2
    return [start + end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]
