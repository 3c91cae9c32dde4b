"""Finding a line's paired marks: tags, Markdown's emphasis and links, brackets and quotation marks.

Tags and Markdown are taken out before translation, so that they cost the sentence nothing. Brackets
and quotation marks stay in, as the corpus says how to write them. `projection.py` puts each pair
around the words that translate what it held.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

import regex

from adnn_torch.text.tokenizing.scanner import (
    ADDRESS_OR_PLACEHOLDER,
    HTML_BLOCK,
    SIGN,
    TAG_PATTERN,
    Token,
)
from adnn_torch.text.tokenizing.spacing import would_fuse

SignKind = Literal["bracket", "quotation mark"]

_BRACKETS = dict(zip("([{（［｛【〔〈《", ")]}）］｝】〕〉》", strict=True))
_CLOSING_BRACKETS = set(_BRACKETS.values())
_QUOTES = {'"': '"', "“": '”"', "„": '“”"', "”": "”", "«": "»", "»": "«»", "‹": "›", "›": "‹"}
_QUOTES |= {"「": "」", "『": "』"}
_SINGLE_QUOTES = {"'": "'", "‘": "’", "‚": "‘’"}  # one that has no partner is an apostrophe
_CLOSERS_OF = _BRACKETS | _QUOTES | _SINGLE_QUOTES
_CLOSERS = set("".join(_CLOSERS_OF.values()))
_APOSTROPHES = {*_SINGLE_QUOTES, "’"}
SIGNS = frozenset({*_CLOSERS_OF, *_CLOSERS})

_MARKUP_CHARACTERS = frozenset("<*_~`[")
_EMPHASIS = r"\*{1,3}|_{1,3}|~~|`"
_MARKUP = (
    rf"(?P<tag>{TAG_PATTERN})|(?P<link>!?\[(?=[^\[\]]++\]\([^()\s]++\)))|(?P<url>\]\([^()\s]++\))"
    rf"|(?:__[a-z]++__|{ADDRESS_OR_PLACEHOLDER})(*SKIP)(*FAIL)"
    rf"|(?<![\w*~`])(?P<opens>{_EMPHASIS})(?=[^\s*_~`]|_\w)"
    rf"|(?<=[^\s*~`])(?P<closes>{_EMPHASIS})(?![\p{{L}}\p{{N}}*_~`])"
)
_TAG_NAME = regex.compile(r"</?([^ />]+)")
_PARTING_TAG = regex.compile(rf"(?i)</?(?:{HTML_BLOCK}|su[bp])[ >]")  # 10<sup>3</sup> is not 103


class Span(NamedTuple):
    """A pair of marks around the words from `begin` up to `end`.

    A mark is empty if the pair goes on beyond the sentence on that side. The marks of a span that
    is `kept` are words of the sentence too, just outside it.
    """

    begin: int
    end: int
    opening: str
    closing: str
    kept: bool = False
    clings: tuple[bool, bool] = (False, False)  # whether each mark touches a word outside the pair

    @property
    def kind(self) -> SignKind:
        """What the marks of a span that is `kept` are."""
        return kind_of(self.opening or self.closing)


class _Mark(NamedTuple):
    sentence: int
    start: int
    stop: int
    text: str


def without_markup(sentences: Sequence[str]) -> list[tuple[str, list[Span]]]:
    """Each sentence of a line without its paired tags and Markdown, and the spans that those had.

    The spans count characters other than white space. An outer one comes before those inside it.
    """
    if not any(map(_MARKUP_CHARACTERS.intersection, sentences)):
        return [(sentence, []) for sentence in sentences]
    pairs, results = sorted(_markup_pairs(sentences)), []
    for number, sentence in enumerate(sentences):
        marks = sorted(mark for pair in pairs for mark in pair if mark.sentence == number)
        plain, places, parting = _unmarked(sentence, marks)
        spans = [
            Span(
                places.get(opening, 0),
                places.get(closing, visible_length(plain)),
                opening.text if opening in places else "",
                closing.text if closing in places else "",
                clings=(opening in parting, closing in parting),
            )
            for opening, closing in pairs
            if opening in places or closing in places
        ]
        results.append((plain, spans))
    return results


def _unmarked(sentence: str, marks: Sequence[_Mark]) -> tuple[str, dict[_Mark, int], set[_Mark]]:
    """The text without `marks`, their places in it, and those for which it has a space instead."""
    starts = [*(mark.start for mark in marks), len(sentence)]
    plain, places, parting, touching = sentence[: starts[0]], {}, set(), []
    for mark, stop in zip(marks, starts[1:], strict=True):
        places[mark] = visible_length(plain)
        if _PARTING_TAG.match(mark.text):
            touching.append(mark)
        if text := sentence[mark.stop : stop]:
            if touching and would_fuse(plain, text.lstrip("+-−")):
                plain += " "
                parting.update(touching)
            plain, touching = plain + text, []
    return plain, places, parting


def visible_length(text: str) -> int:
    return len("".join(text.split()))


def _markup_pairs(sentences: Sequence[str]) -> Iterator[tuple[_Mark, _Mark]]:
    """The well-nested pairs. Any other tag is a word that translations keep, as in <br/>."""
    unclosed: list[tuple[str, _Mark]] = []  # each with the name that would close it
    for number, sentence in enumerate(sentences):
        for found in _compiled_markup().finditer(sentence):
            mark, kind = _Mark(number, found.start(), found.end(), found[0]), found.lastgroup
            name = _TAG_NAME.match(mark.text)[1].lower() if kind == "tag" else mark.text
            name = "[" if kind in ("link", "url") else name
            if kind in ("closes", "url") or mark.text.startswith("</"):
                if places := [n for n, (other, _) in enumerate(unclosed) if other == name]:
                    yield unclosed[places[-1]][1], mark
                    del unclosed[places[-1] :]
            elif not mark.text.endswith("/>"):
                unclosed.append((name, mark))


@cache
def _compiled_markup() -> regex.Pattern:
    return regex.compile(_MARKUP, regex.V1)


def sign_pairs(tokens: Sequence[Token]) -> tuple[list[tuple[int, int]], list[int]]:
    """The places of the well-nested pairs of brackets and quotation marks, and of stray ones."""
    pairs, strays = [], []
    unclosed: list[int] = []
    for place, token in enumerate(tokens):
        if (sign := token.text.strip()) not in SIGNS:
            continue
        opens, closes = sign in _CLOSERS_OF, sign in _CLOSERS
        if opens and closes:  # the spacing may tell which
            is_free = token.spaced or not place
            following = tokens[place + 1] if place + 1 < len(tokens) else None
            opens = following is not None and (is_free or not following.spaced)
            opens &= is_free or sign not in _APOSTROPHES or tokens[place - 1].kind == SIGN
            closes = not (is_free and following and not following.spaced)
        partners = [n for n in unclosed if closes and sign in _CLOSERS_OF[tokens[n].text.strip()]]
        if partners:
            pairs.append((partners[-1], place))
            strays += unclosed[unclosed.index(partners[-1]) + 1 :]
            del unclosed[unclosed.index(partners[-1]) :]
        else:
            (unclosed if opens else strays).append(place)
    unpaired = sorted(n for n in strays + unclosed if tokens[n].text not in _APOSTROPHES)
    return sorted(pairs), unpaired


def clinging(tokens: Sequence[Token], opening: int, closing: int) -> tuple[bool, bool]:
    """Whether each sign of a pair touches a word outside it, as both do in f(x)y."""
    before, after = tokens[:opening][-1:], tokens[closing + 1 :][:1]
    return (
        not tokens[opening].spaced
        and any(would_fuse(t.text, "a") or t.text in _CLOSING_BRACKETS for t in before),
        any(not t.spaced and would_fuse("a", t.text) for t in after),
    )


def kind_of(sign: str) -> SignKind:
    """What one of `SIGNS` is."""
    return "bracket" if bracket_side(sign.strip()) else "quotation mark"


def bracket_side(sign: str) -> str | None:
    """Whether a bracket "opens" or "closes"; None for any other text."""
    return "opens" if sign in _BRACKETS else "closes" if sign in _CLOSING_BRACKETS else None


def closing_for(opening: str) -> str:
    """The usual partner of an opening sign, with the no-break space that French gives both."""
    sign = opening.strip()
    return opening.removeprefix(sign) + _CLOSERS_OF[sign][0] if sign in _CLOSERS_OF else ""
