"""Putting a source's pairs of marks around the words that translate what they held.

Each pair goes around the stretch with the most links into its span and the fewest out of it, among
what its parent and its siblings leave free. So the result is well nested.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple
from unicodedata import normalize

from adnn_torch.text import markup
from adnn_torch.text.markup import Span
from adnn_torch.text.pieces import Links, Piece, without
from adnn_torch.text.tokenizing import spacing

_SIGN_WEIGHT, _UNLINKED_WEIGHT = 0.1, -0.01  # beside 1 for a word that is linked into a span


class _Mark(NamedTuple):
    text: str
    opens: bool
    clings: bool  # to the word outside its pair


@dataclass
class _Node:
    span: Span
    children: list[_Node] = field(default_factory=list)


class Projection:
    """Puts `spans` around the *units* of a translation: its whole words and signs.

    The model's own brackets and quotation marks, in `pairs` and `strays`, are taken out first. A
    pair goes back where it was if no other place has better links.
    """

    def __init__(
        self,
        pieces: list[Piece],
        pairs: list[tuple[int, int]],
        strays: list[int],
        links: Links,
        spans: Sequence[Span],
    ) -> None:
        signs = {*strays, *(place for pair in pairs for place in pair)}
        if any(span.kept and span.opening in "'‘‚" for span in spans if span.opening):
            signs |= {n for n, piece in enumerate(pieces) if piece.text in ("'", "‘", "’", "‚")}
        self._units: list[list[Piece]] = []
        for piece in without(pieces, signs):
            last = self._units[-1][-1].text if self._units else ""
            if not piece.spaced and _continues(last, piece.text):
                self._units[-1].append(piece)
            else:
                self._units.append([piece])
        self._links = [{f for p in unit for f in links[p.place or 0]} for unit in self._units]
        self._is_word = [any(map(str.isalnum, unit[0].text)) for unit in self._units]

        def unit_after(place: int) -> int:
            return sum((unit[0].place or 0) < (pieces[place].place or 0) for unit in self._units)

        def opens(place: int) -> bool:
            """Some languages open with ”, but elsewhere it is a closing mark that has strayed."""
            clings = place + 1 < len(pieces) and not pieces[place + 1].spaced
            return pieces[place].text != "”" or (clings and (pieces[place].spaced or not place))

        def own(a: int, b: int) -> Span:
            space = " " * (pieces[a + 1].spaced and pieces[b].spaced)  # as in « oui »
            marks = pieces[a].text + space, space + pieces[b].text
            clings = markup.clinging([piece.token for piece in pieces], a, b)
            return Span(unit_after(a), unit_after(b), *marks, kept=True, clings=clings)

        self._own = [own(a, b) for a, b in pairs if opens(a)]
        quotes = [n for n in sorted(signs) if markup.kind_of(pieces[n].text) != "bracket"]
        self._quotes = [pieces[n].text for n in quotes] if quotes and opens(quotes[0]) else []
        self._root = _tree(spans)

    def pieces(self) -> list[Piece]:
        """The units with all the marks. An opening mark takes over the space of what follows it."""
        result: list[Piece] = []
        openings: list[_Mark] = []
        closing: _Mark | None = None  # the last item, if it is a closing mark
        for item in self._nested(self._root, 0, len(self._units)):
            if isinstance(item, _Mark) and item.opens:
                openings.append(item)
                continue
            if isinstance(item, _Mark):
                first, rest, spaced = Piece(item.text, False), [], bool(openings)
            else:
                first, *rest = self._units[item]
                follows_sign = closing is not None and closing.text in markup.SIGNS
                spaced = first.spaced or (not item and follows_sign and self._is_word[item])
            spaced &= not any(mark and mark.clings for mark in (closing, *openings))
            for opening in openings:
                result.append(Piece(opening.text, spaced and bool(result)))
                spaced = False
            result += [replace(first, spaced=spaced and bool(result)), *rest]
            openings, closing = [], item if isinstance(item, _Mark) else None
        return result + [Piece(opening.text, bool(result)) for opening in openings]

    def _nested(self, node: _Node, begin: int, end: int) -> Iterator[int | _Mark]:
        """The units from `begin` up to `end`, and the marks in `node`."""
        placed: list[tuple[Span, _Node]] = []
        # One that goes on beyond the sentence must have its edge. Then the longest choose first.
        for child in sorted(
            node.children, key=lambda c: (all(c.span[2:4]), c.span.begin - c.span.end)
        ):
            placed.append((self._placed(child.span, node.span, begin, end, placed), child))
        for span, child in sorted(
            placed, key=lambda p: (bool(p[0].opening), p[0][:2], not p[0].closing)
        ):
            yield from range(begin, span.begin)
            has_lost_its_words = span.begin == span.end and child.span.begin < child.span.end
            is_shown = child.children or not (has_lost_its_words and span.kept and all(span[2:4]))
            if span.opening and is_shown:
                yield _Mark(span.opening, True, span.clings[0])
            yield from self._nested(child, span.begin, span.end)
            if span.closing and is_shown:
                yield _Mark(span.closing, False, span.clings[1])
            begin = span.end
        yield from range(begin, end)

    def _placed(
        self, span: Span, parent: Span, begin: int, end: int, siblings: Sequence[tuple[Span, _Node]]
    ) -> Span:
        """The span's place among the units from `begin` up to `end`, and its marks there."""
        sources = self._linked_stretch(span, begin, end)
        gains = [self._gain(unit, sources) for unit in range(len(self._units))]
        totals = list(accumulate(gains, initial=0.0))
        opens_parent, closes_parent = (
            span.begin <= parent.begin + span.kept,
            span.end >= parent.end - span.kept,
        )

        def is_free(a: int, b: int) -> bool:
            fits = (
                begin <= a <= b <= end
                and (span.opening or a == begin)
                and (span.closing or b == end)
            )
            return bool(fits) and all(b <= s.begin or s.end <= a for s, _ in siblings)

        def merit(a: int, b: int) -> float:
            """An edge that the span shares with its parent attracts the unlinked words there."""
            at_edges = (opens_parent and a == begin) + (closes_parent and b == end)
            return (
                totals[b]
                - totals[a]
                + (0.05 * at_edges + 0.02 if a < b else 0)
                - 1e-4 * abs(a - expected)
            )

        before = [
            u + 1 for u, links in enumerate(self._links) if span.begin - 1 - span.kept in links
        ]
        expected = before[-1] if before else end if span.begin > parent.begin + span.kept else begin
        useful = [u for u in range(begin, end) if gains[u] > 0]
        edges = [begin, end, expected, *(edge for s, _ in siblings for edge in s[:2])]
        starts, stops = {*useful, *edges}, {*(u + 1 for u in useful), expected + 1, *edges}
        options = sorted((a, b) for a in starts for b in stops if is_free(a, b))
        if span.begin == span.end:
            options = [(a, b) for a, b in options if a == b] or options
        best = max(options, key=lambda option: merit(*option))
        if opens_parent and closes_parent and is_free(begin, end):
            best = begin, end
        if not span.kept or (span.begin == span.end and all(span[2:4])):
            return span._replace(begin=best[0], end=best[1])
        for own in self._own if span.opening and span.closing else ():
            as_good = totals[own.end] - totals[own.begin] > totals[best[1]] - totals[best[0]] - 0.5
            if _may_stand_for(own, span) and is_free(*own[:2]) and as_good:
                self._own.remove(own)
                return own
        return Span(*best, *self._marks(span), kept=True)

    def _marks(self, span: Span) -> tuple[str, str]:
        """The quotation marks that the model wrote, if it wrote any, or else the source's."""
        if span.kind == "bracket" or not self._quotes:
            return span.opening, span.closing
        if not span.opening:
            return "", self._quotes[-1]
        closing = markup.closing_for(self._quotes[0])
        return (self._quotes[0], span.closing and closing) if closing else span[2:4]

    def _linked_stretch(self, span: Span, begin: int, end: int) -> range:
        """The span's source words. If none has a translation, the next one that has stands in.

        An article or a preposition often becomes a part of the next word.
        """
        own = range(span.begin, span.end)
        linked = {f for unit in range(begin, end) if self._is_word[unit] for f in self._links[unit]}
        if not (own and linked) or linked.intersection(own):
            return own
        nearest = min((f for f in linked if f >= span.end), default=max(linked))
        return range(min(span.begin, nearest), max(span.end, nearest + 1))

    def _gain(self, unit: int, sources: range) -> float:
        if not (links := self._links[unit]):
            return _UNLINKED_WEIGHT
        weight = 1.0 if self._is_word[unit] else _SIGN_WEIGHT
        return weight if any(f in sources for f in links) else -weight


def _may_stand_for(own: Span, span: Span) -> bool:
    """Languages differ in their quotation marks, and only in the width of their brackets."""
    is_same = normalize("NFKC", own.opening.strip()) == normalize("NFKC", span.opening)
    return own.kind == span.kind and (is_same or span.kind != "bracket")


def _continues(last: str, text: str) -> bool:
    """Whether `text` goes on with the word that `last` began. Unspaced scripts have none."""
    is_suffix = text[0] in "'’" and text[1:].isalpha()
    return spacing.would_fuse(last, text[1:] if is_suffix else text)


def _tree(spans: Sequence[Span]) -> _Node:
    """The root holds the whole sentence. `spans` are in pre-order."""
    path = [_Node(Span(0, max(span.end for span in spans) + 2, "", ""))]
    for span in spans:
        while span.end > path[-1].span.end or (
            span.begin >= path[-1].span.end > path[-1].span.begin
        ):
            path.pop()
        path[-1].children.append(node := _Node(span))
        path.append(node)
    return path[0]
