"""A forest as a chart in SVG: a box over each source span, with the likeliest rules for it.

A forest has thousands of arcs. Those that differ only in language-model states are shown as one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import NamedTuple

import numpy as np

from adnn_torch.display.drawing import NO_MATHS, text_width
from adnn_torch.grammar.table import RuleTable
from adnn_torch.search.forest import GLUE_RULE, Forests
from adnn_torch.text.vocabulary import X1, X2

Span = tuple[int, int]

_COLOUR = "#1f77b4"
_LINE, _GAP, _PADDING, _WORDS = 20, 22, 4, 44  # in pixels
_LEGEND = (
    "Each box lists target sides for the words below it, with their probabilities. A range such as "
    "[0:2] is the translation of those words. The best derivation's rules are in bold."
)


class _Use(NamedTuple):
    """A rule over a span, with its children over theirs."""

    span: Span
    children: list[Span]
    label: str
    probability: float
    is_best: bool


def draw_forest(forests: Forests, scores: np.ndarray, most: int) -> str:
    """The rules of one sentence's best derivation, and any others among the `most` likeliest."""
    source = _columns(forests.table)
    if not source:
        return "<p>(an empty line)</p>"
    boxes: dict[Span, list[_Use]] = defaultdict(list)
    for use in _likeliest(forests, scores, most):
        boxes[use.span].append(use)
    style = "overflow-x:auto;font:14px sans-serif"
    return f'<div {NO_MATHS} style="{style}">{_Chart(source, boxes).svg()}<p>{_LEGEND}</p></div>'


def _columns(table: RuleTable) -> list[str]:
    """The sentence's words, or for each node of a lattice the words that leave it."""
    if table.lattices is None:
        return table.source_vocabulary.decode(table.sentences[0])
    arcs = zip(table.lattices.nodes[:, 0], table.lattices.words[0], strict=True)
    return [" | ".join(word for _, word in own) for _, own in groupby(arcs, lambda arc: arc[0])]


def _likeliest(forests: Forests, scores: np.ndarray, most: int) -> Iterator[_Use]:
    arcs = np.flatnonzero(forests.rules != GLUE_RULE)
    nodes = np.column_stack([forests.heads, forests.children])[arcs]
    keys = np.column_stack([forests.rules[arcs], forests.spans[nodes].reshape(-1, 6)])
    uses, use_of_arc = np.unique(keys, axis=0, return_inverse=True)
    probabilities = np.bincount(use_of_arc.ravel(), forests.marginals(scores)[1][arcs])

    best = forests.kbest(scores)
    best_rules = set(zip(best.uses.values.tolist(), *best.use_spans.T.tolist(), strict=True))
    best_spans = {(begin, end) for _, begin, end in best_rules}
    word = forests.table.target_vocabulary.word
    for rank, use in enumerate(np.argsort(-probabilities, kind="stable")):
        rule, *ends = uses[use].tolist()
        span, *children = (s for s in zip(ends[::2], ends[1::2], strict=True) if s[0] < s[1])
        is_best = (rule, *span) in best_rules and best_spans.issuperset(children)
        if is_best or (rank < most and probabilities[use] > 0):
            target = (
                "[{}:{}]".format(*children[symbol - X1]) if symbol in (X1, X2) else word(symbol)
                for symbol in forests.table.rules.targets[rule].tolist()
            )
            label = f"{probabilities[use]:.2f} {' '.join(target) or '∅'}"
            yield _Use(span, children, label, probabilities[use], is_best)


class _Chart:
    """Boxes are stacked on the words, the narrowest first, so children stand below their heads."""

    def __init__(self, source: list[str], boxes: dict[Span, list[_Use]]) -> None:
        self.source, self.boxes = source, boxes
        widths = np.array([text_width(word) for word in source], float)
        heights = np.full(len(source), _WORDS - _GAP)  # of what stands on each word so far
        tops = {}
        for span in sorted(boxes, key=lambda span: (span[1] - span[0], span)):
            words = slice(*span)
            needed = max(text_width(use.label) for use in boxes[span]) + 2 * _PADDING
            widths[words] += max(0, needed - widths[words].sum()) / len(widths[words])
            heights[words] = tops[span] = heights[words].max() + _GAP + self._height(span)
        self.x = np.append(0, widths.cumsum())  # [words + 1]: the edges of their columns
        self.height = int(heights.max()) + _GAP
        self.y = {span: self.height - top for span, top in tops.items()}

    def svg(self) -> str:
        shapes = [*self._lines(), *(shape for span in self.boxes for shape in self._box(span))]
        for position, word in enumerate(self.source):
            x = self._centre((position, position + 1))
            shapes.append(_text(word, x, self.height - 22, 'font-size="15"'))
            shapes.append(_text(str(position), x, self.height - 6, 'font-size="11" fill="#777"'))
        size = f'width="{self.x[-1]:.0f}" height="{self.height}"'
        style = 'text-anchor="middle" font-family="sans-serif" font-size="14"'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>{"".join(shapes)}</svg>'

    def _lines(self) -> Iterator[str]:
        """From each box to its children's, as thick as the rules that join them are likely."""
        for span, uses in self.boxes.items():
            shares: dict[Span, float] = defaultdict(float)
            for use in uses:
                for child in filter(self.boxes.__contains__, use.children):
                    shares[child] += use.probability
            bottom = self.y[span] + self._height(span)
            for child, share in shares.items():
                path = (
                    f"M{self._centre(span):.0f} {bottom}L{self._centre(child):.0f} {self.y[child]}"
                )
                yield f'<path d="{path}" stroke="#999" stroke-width="{0.5 + 4 * share:.1f}"/>'

    def _box(self, span: Span) -> Iterator[str]:
        left, right, top = self.x[span[0]] + _PADDING, self.x[span[1]] - _PADDING, self.y[span]
        across = f'x="{left:.0f}" width="{right - left:.0f}"'
        size = f'{across} y="{top}" height="{self._height(span)}"'
        yield f'<rect {size} fill="white" stroke="{_COLOUR}"/>'
        for use in self.boxes[span]:
            shade = f'fill="{_COLOUR}" fill-opacity="{0.6 * use.probability:.2f}"'
            yield f'<rect {across} y="{top}" height="{_LINE}" {shade}/>'
            weight = "bold" if use.is_best else "normal"
            yield _text(use.label, self._centre(span), top + 15, f'font-weight="{weight}"')
            top += _LINE

    def _height(self, span: Span) -> int:
        return _LINE * len(self.boxes[span])

    def _centre(self, span: Span) -> float:
        return (self.x[span[0]] + self.x[span[1]]) / 2


def _text(text: str, x: float, y: float, style: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'
