"""Writing a translation of raw text in its source's `Form`, by the links between their words.

Each pair of marks goes around the stretch with the most links into its span and the fewest out of
it, among what its parent and its siblings leave free. So the result is well nested.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate
from unicodedata import normalize

from adnn_torch.text import markup
from adnn_torch.text.capitals import clause_starts, in_style
from adnn_torch.text.language import language_of
from adnn_torch.text.markup import Span
from adnn_torch.text.source import Form, Term
from adnn_torch.text.tokenizer import Tokenizer
from adnn_torch.text.tokenizing import casing, spacing
from adnn_torch.text.tokenizing.scanner import (
    SIGN,
    TAG,
    Token,
    as_token,
    is_verbatim,
    number_value,
    spelled,
)

Links = Sequence[Collection[int]]  # for each word of a translation, the source words that it has
_SIGN_WEIGHT, _UNLINKED_WEIGHT = 0.1, -0.01  # beside 1 for a word that is linked into a span


@dataclass(frozen=True)
class Piece:
    """The text of one of a translation's words, at its `place` among them; or a mark, without."""

    text: str
    spaced: bool
    place: int | None = None

    @property
    def token(self) -> Token:
        return Token(self.text, as_token(self.text).kind, self.spaced)


def restored_pieces(
    words: Sequence[str],
    form: Form,
    terms: Sequence[Term],
    links: Callable[[], Links],
    tokenizer: Tokenizer,
) -> list[Piece]:
    """The translation `words` with its source's marks, and with whole addresses and `terms`."""
    links = cache(links)
    pieces = [
        Piece(text, spaced, n) for n, text, spaced in spacing.unmarked(words, tokenizer.spaces)
    ]
    pieces = _without_stray_subwords(pieces, words, terms, links)
    if not (form.spans or any(piece.text.strip() in markup.SIGNS for piece in pieces)):
        return pieces
    pairs, strays = markup.sign_pairs([piece.token for piece in pieces])
    pairs = [pair for pair in pairs if markup.kind_of(pieces[pair[0]].text) not in form.unpaired]
    strays = [n for n in strays if markup.kind_of(pieces[n].text) not in form.unpaired]
    pairs = [pair for pair in pairs if pieces[pair[0]].text not in tokenizer.letters]
    if not form.spans:
        return _without(pieces, strays)
    return _Projection(pieces, pairs, strays, links(), form.spans).pieces()


def restored_text(pieces: Sequence[Piece], form: Form, tokenizer: Tokenizer) -> str:
    """The sentence that `restored_pieces` spell, with the capitals of its source."""
    # Marks are left out of the scan, as they would be taken for parts of the words beside them.
    tokens, run = [], ""
    for piece in (*pieces, Piece("", False)):
        if piece.place is not None:
            run += f" {piece.text}" if piece.spaced else piece.text
            continue
        scanned = tokenizer.scanned(run)
        tokens += [token._replace(spaced=run[0] == " ") for token in scanned[:1]] + scanned[1:]
        kind = SIGN if piece.text.strip() in markup.SIGNS else TAG
        tokens.append(Token(piece.text, kind, piece.spaced))
        run = ""
    language, starts = language_of(tokenizer.language), []
    if tokenizer.case == "truecase" and form.style != "fragment":
        starts.append(casing.first_word(tokens))
    if form.capital_clauses and tokenizer.case != "lower":
        starts += clause_starts(tokens)
    for start in (start for start in starts if start is not None):
        tokens[start] = tokens[start]._replace(
            text=casing.capitalised(tokens[start].text, language)
        )
    return spelled(in_style(tokens, form.style, language))


def marked_words(pieces: Sequence[Piece], tokenizer: Tokenizer) -> list[tuple[str, int | None]]:
    """`restored_pieces` as a model's words, each with its place among the translation's own."""
    places = (piece.place for piece in pieces)
    words = spacing.marked([piece.token for piece in pieces], tokenizer.spaces)
    return [(word, None if word == spacing.SPACE else next(places)) for word in words]


def _without_stray_subwords(
    pieces: list[Piece], words: Sequence[str], terms: Sequence[Term], links: Callable[[], Links]
) -> list[Piece]:
    """A subword that clings to an address or a term goes, or stands alone if it has a source."""
    clinging = [
        n
        for n, piece in enumerate(pieces[1:], 1)
        if piece.place and spacing.continues_word(words[piece.place])
    ]
    if not clinging:
        return pieces
    ends = {piece.place for piece in pieces if is_verbatim(piece.text) and piece.text[0] != "<"}
    begins = set(ends)
    # A number may take a suffix, as in 1990s, but not a further digit.
    ends.update(
        pieces[n - 1].place
        for n in clinging
        if number_value(pieces[n - 1].text)
        and pieces[n].text[0].isdigit()
        and words[pieces[n - 1].place or 0][0] != spacing.JOINED
    )
    for form in (form for term in terms for form in term.translations):
        found = [n for n in range(len(words)) if tuple(words[n : n + len(form)]) == form]
        begins.update(found)
        ends.update(n + len(form) - 1 for n in found)
    result, dropped = list(pieces), []
    for n in clinging:
        if pieces[n - 1].place in ends or (
            pieces[n].place in begins and pieces[n - 1].text[-1].isalnum()
        ):
            if pieces[n].place in begins or links()[pieces[n].place or 0]:
                result[n] = replace(pieces[n], spaced=True)
            else:
                dropped.append(n)
                ends.add(pieces[n].place)
    return _without(result, dropped)


def _without(pieces: Sequence[Piece], dropped: Collection[int]) -> list[Piece]:
    """The other pieces. A space before one that is dropped passes to the next word."""
    kept: list[Piece] = []
    spaced = False
    for n, piece in enumerate(pieces):
        if n in dropped:
            spaced |= piece.spaced
        else:
            is_word = piece.text[0].isalnum() or as_token(piece.text).kind != SIGN
            kept.append(
                replace(piece, spaced=bool(kept) and (piece.spaced or (spaced and is_word)))
            )
            spaced = False
    return kept


@dataclass
class _Node:
    span: Span
    children: list[_Node] = field(default_factory=list)


class _Projection:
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
        for piece in _without(pieces, signs):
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
            return Span(unit_after(a), unit_after(b), *marks, kept=True)

        self._own = [own(a, b) for a, b in pairs if opens(a)]
        quotes = [n for n in sorted(signs) if markup.kind_of(pieces[n].text) != "bracket"]
        self._quotes = [pieces[n].text for n in quotes] if quotes and opens(quotes[0]) else []
        self._root = _tree(spans)

    def pieces(self) -> list[Piece]:
        """The units with all the marks. An opening mark takes over the space of what follows it."""
        result: list[Piece] = []
        openings: list[str] = []
        for item in self._nested(self._root, 0, len(self._units)):
            if isinstance(item, tuple) and item[1]:
                openings.append(item[0])
                continue
            first, *rest = self._units[item] if isinstance(item, int) else [Piece(item[0], False)]
            spaced = first.spaced or (bool(openings) and not isinstance(item, int))
            for opening in openings:
                result.append(Piece(opening, spaced and bool(result)))
                spaced = False
            result += [replace(first, spaced=spaced and bool(result)), *rest]
            openings = []
        return result + [Piece(opening, bool(result)) for opening in openings]

    def _nested(self, node: _Node, begin: int, end: int) -> Iterator[int | tuple[str, bool]]:
        """The units from `begin` up to `end`, and the marks in `node` as (text, opens)."""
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
            is_shown = span.begin < span.end or child.children or not (span.kept and all(span[2:4]))
            yield from [(span.opening, True)] * bool(span.opening and is_shown)
            yield from self._nested(child, span.begin, span.end)
            yield from [(span.closing, False)] * bool(span.closing and is_shown)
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
        if not span.kept:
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
    is_in_word = last[-1:].isalnum() and (
        text[0].isalnum() or (text[0] in "'’" and text[1:].isalpha())
    )
    return is_in_word and spacing.has_space(last, text, spacing.NOWHERE)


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
